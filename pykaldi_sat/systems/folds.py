"""Trials among background speakers, for calibration. Each fold is scored by models that were trained without it."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.scoring.conditions import Calibration, Trials, train_calibration
from pykaldi_sat.store.roster import enrolled_as
from pykaldi_sat.systems.fold_sides import AS_RECORDED, FoldSide
from pykaldi_sat.systems.profiles import PROFILE, needs_wide_band
from pykaldi_sat.systems.sides import frames_in
from pykaldi_sat.systems.system import System

NUM_FOLDS = 2
FEWEST_SPEAKERS = 4 * NUM_FOLDS
_MOST_PEOPLE, _MOST_SESSIONS = 50, 4  # in a fold, and of one person: trials grow with the square
_SHORT_SECONDS, _SHORT_MODELS = 5, 0.15  # enrolments are seldom shorter, so only this share of such sides are models
_MOST_TRIALS = 6000  # of each kind and class in a fold
_TESTS_A_BATCH = 256
_KINDS = {"as recorded": 0.38, "one side simulated": 0.35, "two channels": 0.05, "one channel": 0.22}  # their weights
_MARGIN_WITHOUT_CHANNELS = 0.1  # a calibration that heard no other channels trusts only sides that are typical


@dataclass(frozen=True)
class FoldTrials:
    trials: Trials
    is_target: np.ndarray  # (N,)
    kinds: np.ndarray  # (N,) places in _KINDS


def speakers_to_hold_out(data: DataDir) -> dict[str, Unit]:
    """Only speakers with several sessions give targets, so only they are held out. Copies are not sessions."""
    originals = data.optional_map("utt2uniq")
    speakers = {}
    for name, unit in data.units("speaker").items():
        recorded = {originals.get(keys[0], keys[0]): session for session, keys in reversed(unit.sessions.items())}
        sessions = {session: unit.sessions[session] for session in sorted(recorded.values())[:_MOST_SESSIONS]}
        if data.people[name] == name and len(sessions) > 1:
            speakers[name] = Unit(name, sessions)
    return speakers


def deal_folds(data: DataDir) -> list[list[Unit]]:
    """The speakers of each fold."""
    speakers = speakers_to_hold_out(data)
    require(
        len(speakers) >= FEWEST_SPEAKERS,
        f"calibration needs {FEWEST_SPEAKERS} speakers with two sessions, and {data.path} has {len(speakers)};"
        " add some",
    )
    shuffled = sorted(speakers, key=lambda name: (zlib.crc32(to_bytes(name)), name))[: NUM_FOLDS * _MOST_PEOPLE]
    order = sorted(shuffled, key=lambda name: data.sexes.get(name, ""))  # dealt out in turn, so sexes are balanced
    return [[speakers[name] for name in order[fold::NUM_FOLDS]] for fold in range(NUM_FOLDS)]


def score_fold(system: System, data: DataDir, heard: Sequence[FoldSide]) -> FoldTrials:
    """A seeded choice of the same-sex trials across sessions. The `system` has a profiler and no calibration."""
    rng = np.random.default_rng(0)
    models = [own for own in heard if own.seconds >= _SHORT_SECONDS or rng.random() < _SHORT_MODELS]
    tests = [own for own in heard if len(own.sessions) == 1]
    require(models, f"{data.path} has too little speech to calibrate on; check the audio and the VAD")

    def meet(members_of: Callable[[FoldSide], Collection[str]]) -> np.ndarray:
        """(M, T): whether the two sides have a member in common."""
        members = list({member for own in heard for member in members_of(own)})
        left, right = (
            np.array([[member in own for member in members] for own in map(members_of, role)], np.float32)
            for role in (models, tests)
        )
        return left @ right.T > 0

    is_target = meet(lambda own: [own.speaker])
    is_trial = meet(lambda own: data.sexes.get(own.speaker, "mf")) & ~meet(lambda own: own.sessions)
    simulated = np.add.outer(*([int(own.channels != {AS_RECORDED}) for own in role] for role in (models, tests)))
    kinds = np.where(meet(lambda own: own.channels - {AS_RECORDED}), len(_KINDS) - 1, simulated)
    cells = np.where(is_trial, 2 * kinds + is_target, -1)
    chosen = [rng.permutation(np.flatnonzero(cells == cell))[:_MOST_TRIALS] for cell in range(2 * len(_KINDS))]
    rows, columns = np.divmod(np.concatenate(chosen), len(tests))
    return FoldTrials(
        _scored(system, data, models, tests, rows, columns), is_target[rows, columns], kinds[rows, columns]
    )


def _scored(
    system: System,
    data: DataDir,
    models: Sequence[FoldSide],
    tests: Sequence[FoldSide],
    rows: np.ndarray,
    columns: np.ndarray,
) -> Trials:
    assert system.profiler
    roster = [enrolled_as(data, own.speaker, frames_in(own.side)) for own in models]
    enrolled, sides = system.enrol([own.side for own in models], roster), [own.side for own in tests]
    batches = (
        system.score(enrolled, sides[start : start + _TESTS_A_BATCH]) for start in range(0, len(sides), _TESTS_A_BATCH)
    )
    evidence = np.concatenate([system.evidence(own.normalised, own.raw).astype(np.float32) for own in batches], axis=2)
    profiles = np.stack([enrolled.table[PROFILE][rows], system.profiler.of_sides(sides)[columns]], axis=1)
    return Trials(evidence[:, rows, columns].T.astype(float), profiles)


def calibrate(system: System, folds: Sequence[FoldTrials], prior: float) -> Calibration:
    """Each kind of trial weighs the same among targets as among nontargets, so that its kind is no evidence."""
    trials = Trials(*map(np.concatenate, zip(*(vars(own.trials).values() for own in folds), strict=True)))
    is_target, kinds = np.concatenate([own.is_target for own in folds]), np.concatenate([own.kinds for own in folds])
    cells = 2 * kinds + is_target
    shares, is_shared = np.array([*_KINDS.values()])[kinds] / np.bincount(cells)[cells], kinds == len(_KINDS) - 1
    margin = 0 if kinds.any() else _MARGIN_WITHOUT_CHANNELS
    return train_calibration(
        trials, is_target, is_shared, shares, np.tile(needs_wide_band(system.analyses), 2), prior, margin
    )

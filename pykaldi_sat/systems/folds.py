"""Trials among background speakers, for calibration. Each fold is scored by models that were trained without it."""

import logging
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.launcher import Launcher
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.scoring.condition_training import train_calibration
from pykaldi_sat.scoring.conditions import Calibration, Trials
from pykaldi_sat.systems.fold_scoring import Hearing, compare_speakers, enrol_speakers
from pykaldi_sat.systems.fold_sides import AS_RECORDED, FoldSide
from pykaldi_sat.systems.profiles import needs_wide_band
from pykaldi_sat.systems.system import System

log = logging.getLogger(__name__)

NUM_FOLDS = 2
FEWEST_SPEAKERS = 4 * NUM_FOLDS
_MOST_PEOPLE, _MOST_SESSIONS = 50, 4  # in a fold, and of one person: trials grow with the square
_LONG_SECONDS, _LONG_SHARE = 20, 0.1  # two sides this long seldom meet by chance, so they get a share of each kind
_POOLED_SHARE = 0.2  # of the models have several sessions. By chance they would meet few targets, and score too low
_MOST_TRIALS = 6000, 1500  # of each cell in a fold: the usual one of a kind, and those with long sides or pooled models
_KINDS = {"as recorded": 0.38, "one side simulated": 0.35, "two channels": 0.05, "one channel": 0.22}  # their weights
_CELLS = len(_KINDS), 2, 2, 2  # a trial's kind, and whether both sides are long, the model pooled, and it a target
_MARGIN_WITHOUT_CHANNELS = 0.1  # a calibration that heard no other channels trusts only sides that are typical


@dataclass(frozen=True)
class FoldTrials:
    trials: Trials
    cells: np.ndarray  # (N,) flat places in _CELLS
    shared_channels: int  # that two speakers passed through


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


def score_fold(
    system: System, data: DataDir, hear: Hearing, name: str, scratch: Path, launcher: Launcher
) -> FoldTrials:
    """A seeded choice of the same-sex trials across sessions. The `system` has a profiler and no calibration."""
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch.absolute()) as directory:
        task = partial(enrol_speakers, system, data, hear, Path(directory))
        speakers = sorted(launcher.stream(f"{name}.enrol", task), key=lambda own: own.name)  # as one job would
        models = [side for own in speakers for side in own.models]
        tests = [side for own in speakers for side in own.tests]
        require(models, f"{data.path} has too little speech to calibrate on; check the audio and the VAD")
        rows, columns, cells = _chosen_trials(data, models, tests)
        places, parts = zip(
            *launcher.stream(f"{name}.score", partial(compare_speakers, system, speakers, rows, columns)), strict=True
        )
    users = Counter(channel for own in speakers for channel in {name for side in own.tests for name in side.channels})
    shared = sum(count > 1 for channel, count in users.items() if channel != AS_RECORDED)
    return FoldTrials(Trials.joined(parts)[np.concatenate(places).argsort()], cells, shared)


def _chosen_trials(data: DataDir, models: Sequence[FoldSide], tests: Sequence[FoldSide]) -> tuple[np.ndarray, ...]:
    """For each trial: its place among the models and among the tests, and its cell."""

    def meet(members_of: Callable[[FoldSide], Collection[str]]) -> np.ndarray:
        """(M, T): whether the two sides have a member in common."""
        members = list({member for own in (*models, *tests) for member in members_of(own)})
        left, right = (
            np.array([[member in own for member in members] for own in map(members_of, role)], np.float32)
            for role in (models, tests)
        )
        return left @ right.T > 0

    is_target = meet(lambda own: [own.speaker])
    is_trial = meet(lambda own: data.sexes.get(own.speaker, "mf")) & ~meet(lambda own: own.sessions)
    is_simulated = (np.array([own.channels != {AS_RECORDED} for own in role], np.int8) for role in (models, tests))
    kinds = np.where(meet(lambda own: own.channels - {AS_RECORDED}), len(_KINDS) - 1, np.add.outer(*is_simulated))
    is_long = meet(lambda own: ["long"] * (own.seconds >= _LONG_SECONDS))
    is_pooled = np.array([[len(own.sessions) > 1] for own in models])
    cells = np.where(is_trial, 8 * kinds + np.int8(4) * is_long + np.int8(2) * is_pooled + is_target, -1)
    rng = np.random.default_rng(0)
    chosen = [
        rng.permutation(np.flatnonzero(cells == cell))[: _MOST_TRIALS[long or pooled]].copy()
        for cell, (_, long, pooled, _) in enumerate(np.ndindex(_CELLS))
    ]
    rows, columns = np.divmod(np.concatenate(chosen), len(tests))
    return rows, columns, cells[rows, columns]


def calibrate(analyses: Mapping[str, Analysis], folds: Sequence[FoldTrials], prior: float) -> Calibration:
    """Each cell weighs the same among targets as among nontargets, so that the sort of a trial is no evidence."""
    trials, cells = Trials.joined([own.trials for own in folds]), np.concatenate([own.cells for own in folds])
    log.info("calibrating on %d trials", len(cells))
    kinds, is_long, is_pooled, is_target = np.unravel_index(cells, _CELLS)
    shares = np.array([*_KINDS.values()])[kinds] * np.where(is_long, _LONG_SHARE, 1 - _LONG_SHARE)
    shares *= np.where(is_pooled, _POOLED_SHARE, 1 - _POOLED_SHARE)
    return train_calibration(
        trials,
        is_target == 1,
        kinds == len(_KINDS) - 1,
        shares / np.bincount(cells)[cells],
        needs_wide_band(analyses),
        sum(own.shared_channels for own in folds),
        prior,
        0 if kinds.any() else _MARGIN_WITHOUT_CHANNELS,
    )

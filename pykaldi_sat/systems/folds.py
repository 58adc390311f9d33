"""Trials among background speakers, for calibration. Each fold is scored by models that were trained without it.

Pieces are cut by frames, voiced or not, so every component hears the same stretches.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pykaldi_sat.corpus.copies import Piece, cut, frames_in
from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.corpus.speech_reader import read_speech
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.launcher import Launcher
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.store.roster import enrolled_as
from pykaldi_sat.store.speakers import Recording, Side
from pykaldi_sat.systems import sides
from pykaldi_sat.systems.system import System

NUM_FOLDS = 2
FEWEST_SPEAKERS = 4 * NUM_FOLDS
_ENROLMENTS = {10: 1, 20: 1, 60: 1}  # seconds: pieces from each session
_TESTS = {1: 3, 2: 2, 10: 1, 20: 1, 60: 1}
_MULTI_SESSION_SECONDS = 20
_MOST_PEOPLE, _MOST_SESSIONS = 50, 4  # in a fold, and of one person: trials grow with the square


@dataclass(frozen=True)
class FoldTrials:
    scores: np.ndarray  # (N, components)
    is_target: np.ndarray  # (N,)
    frames: np.ndarray  # (N, 2) of the model and the test


@dataclass(frozen=True)
class _Side:
    is_model: bool
    speaker: str
    sessions: frozenset[str]
    side: Side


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
    system: System, features: Mapping[str, DataDir], held_out: Sequence[Unit], launcher: Launcher, name: str
) -> FoldTrials:
    """Same-sex trials across sessions. `features` is the background data with each component's features."""
    data = next(iter(features.values()))
    heard = [own for own in launcher.stream(name, partial(_hear, system, features, held_out)) if own.side]
    models, tests = ([own for own in heard if own.is_model == role] for role in (True, False))
    require(models and tests, f"{data.path} has too little speech to calibrate on; check the audio and the VAD")
    model_frames, test_frames = (np.array([sides.frames_in(own.side) for own in role]) for role in (models, tests))
    roster = [enrolled_as(data, own.speaker, frames) for own, frames in zip(models, model_frames, strict=True)]
    scores = system.score(system.enrol([own.side for own in models], roster), [own.side for own in tests]).normalised

    def is_trial(model: _Side, test: _Side) -> bool:
        sexes = {data.sexes.get(model.speaker), data.sexes.get(test.speaker)}
        return sexes != {"m", "f"} and model.sessions.isdisjoint(test.sessions)

    rows, columns = np.nonzero([[is_trial(model, test) for test in tests] for model in models])
    claimed, speaking = (np.array([own.speaker for own in role]) for role in (models, tests))
    frames = np.column_stack([model_frames[rows], test_frames[columns]])
    return FoldTrials(scores[:, rows, columns].T, claimed[rows] == speaking[columns], frames)


def _hear(system: System, features: Mapping[str, DataDir], held_out: Sequence[Unit], shard: Shard) -> Iterator[_Side]:
    units = shard.of(held_out)
    keys, second = [key for unit in units for key in unit.utterances], frames_in(next(iter(features.values())), 1)
    readers = {
        name: read_speech(data, keys, {name: system.analyses[name]}, {name: system.components[name].scorer.spec}, True)
        for name, data in features.items()
    }
    for unit in with_progress(units):
        pooled = {}
        for session, utterances in unit.sessions.items():
            speeches = {key: {name: next(own)[1][name] for name, own in readers.items()} for key in utterances}
            for is_model, lengths in ((True, _ENROLMENTS), (False, _TESTS)):
                for seconds, recordings in _stretches(system, speeches, lengths, second):
                    yield _Side(is_model, unit.speaker, frozenset([session]), [recordings] if recordings else [])
                    if is_model and recordings and seconds <= _MULTI_SESSION_SECONDS:
                        pooled[session] = recordings
        for left_out in pooled if len(pooled) > 2 else ():
            others = {session: own for session, own in pooled.items() if session != left_out}
            yield _Side(True, unit.speaker, frozenset(others), list(others.values()))


def _stretches(
    system: System, speeches: Mapping[str, Mapping[str, Speech]], lengths: Mapping[int, int], second: int
) -> Iterator[tuple[int, list[Recording]]]:
    """Stretches of one session, spread evenly, each with its nominal seconds."""
    all_frames = {key: np.ones(len(next(iter(own.values())).voiced), bool) for key, own in speeches.items()}
    for seconds, number in lengths.items():
        found = list(cut(all_frames.__getitem__, list(speeches), [seconds * second]))
        for index in np.unique((np.arange(number) + 0.5) * len(found) // number)[: len(found)].astype(int):
            pieces = (
                ("", {name: _part(speech, piece) for name, speech in speeches[piece.utterance].items()})
                for piece in found[index][0]
            )
            yield seconds, [recording for recording in system.hear(pieces) if recording.frames]
        if not found or found[0][1] < seconds * second:  # longer ones would be the same
            return


def _part(speech: Speech, piece: Piece) -> Speech:
    """Front ends may differ in their frame rate."""
    rows = slice(*(frame * len(speech.voiced) // piece.length for frame in (piece.first, piece.end)))
    return replace(speech, features=speech.features[rows], voiced=speech.voiced[rows])

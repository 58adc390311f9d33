"""Trials among background speakers, for calibration. Each fold is a protocol whose training data lacks its speakers.

Pieces are cut by frames, voiced or not, so every front end with the same framing gives the same trials.
"""

import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.copies import Piece, copy_data, cut, frames_in, write_pieces
from pykaldi_sat.corpus.frames import VadReader
from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.text import to_bytes, write_lines

log = logging.getLogger(__name__)

NUM_FOLDS = 2
_ENROLMENTS = {10: 1, 20: 1, 60: 1}  # seconds: pieces from each session
_TESTS = {1: 3, 2: 2, 10: 1, 20: 1, 60: 1}
_MULTI_SESSION_SECONDS = 20
_MOST_PEOPLE, _MOST_SESSIONS = 50, 4  # in a fold, and of one person: trials grow with the square


@dataclass(frozen=True)
class Side:
    """A model or a test."""

    speaker: str
    sessions: Mapping[str, Sequence[Piece]]


def write_folds(data: DataDir, directory: Path) -> None:
    """Only speakers with several sessions give targets, so only they are held out, each with all their copies."""
    originals = data.optional_map("utt2uniq")
    speakers = {}
    for name, unit in data.units("speaker").items():
        recorded = {originals.get(keys[0], keys[0]): session for session, keys in reversed(unit.sessions.items())}
        sessions = {session: unit.sessions[session] for session in sorted(recorded.values())[:_MOST_SESSIONS]}
        if data.people[name] == name and len(sessions) > 1:
            speakers[name] = Unit(name, sessions)
    require(
        len(speakers) >= 4 * NUM_FOLDS,
        f"calibration needs {4 * NUM_FOLDS} speakers with two sessions, and {data.path} has {len(speakers)}; add some",
    )
    shuffled = sorted(speakers, key=lambda name: (zlib.crc32(to_bytes(name)), name))[: NUM_FOLDS * _MOST_PEOPLE]
    order = sorted(shuffled, key=lambda name: data.sexes.get(name, ""))  # dealt out in turn, so sexes are balanced
    for fold in range(NUM_FOLDS):
        _write_fold(data, directory / str(fold + 1), [speakers[name] for name in order[fold::NUM_FOLDS]])


def _write_fold(data: DataDir, directory: Path, held_out: Sequence[Unit]) -> None:
    apart, vad = {unit.speaker for unit in held_out}, VadReader(data)
    kept = [key for key, speaker in data.utt2spk.items() if data.people[speaker] not in apart]
    copy_data(data, directory / "data" / "train", kept)
    all_frames = cache(lambda key: np.ones(len(vad.voiced(key)), bool))
    second = frames_in(data, 1)

    def stretches(utterances: Sequence[str], lengths: Mapping[int, int]) -> Iterator[tuple[str, list[Piece]]]:
        for seconds, number in lengths.items():
            found = list(cut(all_frames, utterances, [seconds * second]))
            for index in np.unique((np.arange(number) + 0.5) * len(found) // number)[: len(found)].astype(int):
                yield f"{seconds}s{index}", found[index][0]
            if not found or found[0][1] < seconds * second:  # longer ones would be the same
                return

    models, tests = dict[str, Side](), dict[str, Side]()
    for unit in held_out:
        pooled: dict[str, list[Piece]] = {}
        for session, utterances in unit.sessions.items():
            for sides, lengths in ((models, _ENROLMENTS), (tests, _TESTS)):
                for name, pieces in stretches(utterances, lengths):
                    sides[f"{session}-{name}"] = Side(unit.speaker, {session: pieces})
            for _, pieces in stretches(utterances, {_MULTI_SESSION_SECONDS: 1}):
                pooled[session] = pieces
        for left_out in pooled if len(pooled) > 2 else ():
            models[f"{left_out}-others"] = Side(unit.speaker, {s: own for s, own in pooled.items() if s != left_out})

    for name, sides in (("enroll", models), ("test", tests)):
        pieces_by_key = {
            f"{key}-{number}-{index:04d}": (piece, key, f"{key}-{number}")
            for key, side in sides.items()
            for number, own in enumerate(side.sessions.values())
            for index, piece in enumerate(own)
        }
        write_pieces(data, directory / "data" / name, pieces_by_key)
    trials = [
        f"{model} {test} {'target' if claimed.speaker == tested.speaker else 'nontarget'}"
        for model, claimed in models.items()
        for test, tested in tests.items()
        if data.sexes.get(claimed.speaker) == data.sexes.get(tested.speaker)
        and claimed.sessions.keys().isdisjoint(tested.sessions)
    ]
    write_lines(directory / "trials" / "fold", trials)
    write_lines(directory / "conditions", ["fold enroll test"])
    log.info("done %d trials among %d speakers", len(trials), len(held_out))

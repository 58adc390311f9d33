"""The jobs of a calibration fold. Its models and tests wait on disk, so a job holds only two speakers' at a time."""

import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.scoring.conditions import Trials
from pykaldi_sat.store.roster import enrolled_as
from pykaldi_sat.systems.fold_sides import FoldSide
from pykaldi_sat.systems.sides import frames_in
from pykaldi_sat.systems.system import System

Hearing = Callable[[Shard], Iterator[list[FoldSide]]]  # yields all the sides of each speaker

_SHORT_SECONDS, _SHORT_MODELS = 5, 0.15  # enrolments are seldom shorter, so only this share of such sides are models


@dataclass(frozen=True)
class FoldSpeaker:
    name: str
    models: list[FoldSide]  # without their statistics
    tests: list[FoldSide]  # the same
    models_file: Path
    probes_file: Path


def enrol_speakers(
    system: System, data: DataDir, hear: Hearing, directory: Path, shard: Shard
) -> Iterator[FoldSpeaker]:
    """Writes the models and the probes of each speaker who has speech into `directory`."""
    for number, sides in enumerate(filter(None, hear(shard))):
        name = sides[0].speaker
        rng = np.random.default_rng(zlib.crc32(to_bytes(name)))
        models = [own for own in sides if own.seconds >= _SHORT_SECONDS or rng.random() < _SHORT_MODELS]
        tests = [own for own in sides if len(own.sessions) == 1]
        roster = [enrolled_as(data, name, frames_in(own.side)) for own in models]
        stem = directory / f"{shard.job}.{number}"
        yield FoldSpeaker(
            name,
            [replace(own, side=[]) for own in models],
            [replace(own, side=[]) for own in tests],
            _written(Path(f"{stem}.models"), system.enrol([own.side for own in models], roster)),
            _written(Path(f"{stem}.probes"), system.probes([own.side for own in tests])),
        )


def compare_speakers(
    system: System, speakers: Sequence[FoldSpeaker], rows: np.ndarray, columns: np.ndarray, shard: Shard
) -> Iterator[tuple[np.ndarray, Trials]]:
    """The numbers of some trials, and what calibration needs of them.

    Trial n has the model `rows[n]` and the test `columns[n]`, counted through all the `speakers`.
    """
    claimed, rows = _owners([len(own.models) for own in speakers], rows)
    tested, columns = _owners([len(own.tests) for own in speakers], columns)
    for second in with_progress(shard.of(np.unique(tested).tolist())):
        probes = _read(speakers[second].probes_file)
        for first in np.unique(claimed[tested == second]):
            wanted = np.flatnonzero((claimed == first) & (tested == second))
            trials, _ = system.compare(_read(speakers[first].models_file), probes)
            yield wanted, trials[rows[wanted] * len(probes.frames) + columns[wanted]]


def _owners(counts: Sequence[int], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `places` in lists of these `counts` end to end: the list of each, and its place there."""
    ends = np.cumsum(counts)
    owners = ends.searchsorted(places, side="right")
    return owners, places - (ends - counts)[owners]


def _written(path: Path, content: object) -> Path:
    with open_output(path) as stream:
        pickle.dump(content, stream, pickle.HIGHEST_PROTOCOL)
    return path


def _read(path: Path) -> Any:
    with path.open("rb") as stream:
        return pickle.load(stream)

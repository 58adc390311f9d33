"""The jobs of a calibration fold. Its models and tests wait on disk, so a job holds only a few speakers' at a time."""

import math
import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.scoring.conditions import Trials
from pykaldi_sat.store.roster import Enrolled, enrolled_as
from pykaldi_sat.store.speakers import Models
from pykaldi_sat.systems.fold_sides import FoldSide
from pykaldi_sat.systems.sides import frames_in
from pykaldi_sat.systems.system import System

Hearing = Callable[[Shard], Iterator[list[FoldSide]]]  # yields all the sides of each speaker

_SHORT_SECONDS, _SHORT_MODELS = 5, 0.15  # enrolments are seldom shorter, so only this share of such sides are models
_MODELS_A_BATCH = 128


@dataclass(frozen=True)
class FoldSpeaker:
    name: str
    models: list[FoldSide]  # without their statistics
    tests: list[FoldSide]  # the same
    roster: list[Enrolled]  # of the models
    models_file: Path  # their table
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
        models_file, probes_file = (directory / f"{shard.job}.{number}.{own}" for own in ("npy", "probes"))
        with open_output(models_file) as stream:
            np.save(stream, system.enrol([own.side for own in models], roster).table)
        with open_output(probes_file) as stream:
            pickle.dump(system.probes([own.side for own in tests]), stream, pickle.HIGHEST_PROTOCOL)
        yield FoldSpeaker(
            name,
            [replace(own, side=[]) for own in models],
            [replace(own, side=[]) for own in tests],
            roster,
            models_file,
            probes_file,
        )


def compare_speakers(
    system: System, speakers: Sequence[FoldSpeaker], rows: np.ndarray, columns: np.ndarray, shard: Shard
) -> Iterator[tuple[np.ndarray, Trials]]:
    """The numbers of some trials, and what calibration needs of them.

    Trial n has the model `rows[n]` and the test `columns[n]`, counted through all the `speakers`.
    """
    tested, columns = _owners([len(own.tests) for own in speakers], columns)
    for number in with_progress(shard.of(np.unique(tested).tolist())):
        with speakers[number].probes_file.open("rb") as stream:
            probes = pickle.load(stream)
        own = np.flatnonzero(tested == number)
        needed = np.unique(rows[own])
        for batch in np.array_split(needed, math.ceil(len(needed) / _MODELS_A_BATCH)):
            wanted = own[np.isin(rows[own], batch)]
            trials, _ = system.compare(_models(speakers, batch), probes)
            yield wanted, trials[batch.searchsorted(rows[wanted]) * len(probes.frames) + columns[wanted]]


def _models(speakers: Sequence[FoldSpeaker], rows: np.ndarray) -> Models:
    """Reads only these rising `rows`, counted through all the `speakers`."""
    owners, places = _owners([len(own.models) for own in speakers], rows)
    tables = {owner: np.load(speakers[owner].models_file, "r") for owner in set(owners.tolist())}
    chosen = list(zip(owners.tolist(), places.tolist(), strict=True))
    table = np.concatenate([tables[owner][place : place + 1] for owner, place in chosen])
    return Models([speakers[owner].roster[place] for owner, place in chosen], table)


def _owners(counts: Sequence[int], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `places` in lists of these `counts` end to end: the list of each, and its place there."""
    ends = np.cumsum(counts)
    owners = ends.searchsorted(places, side="right")
    return owners, places - (ends - counts)[owners]

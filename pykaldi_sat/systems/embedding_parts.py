"""Recordings and background sessions as parts (N, 1 + D): the seconds of each, and its vector."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.frames import FeatureReader, FeatureSpec, Speech, VadReader
from pykaldi_sat.corpus.vectors import FRAME_SECONDS, VectorReader, vector_table_of
from pykaldi_sat.embedding.network import CHUNK_FRAMES, Network, with_short_pauses
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.tables import read_table, write_table
from pykaldi_sat.systems.family import Background

_SESSION_FRAMES = 2 * CHUNK_FRAMES  # of each background session: two chunks show the variation within it
_MOST_SESSIONS = 16  # of one background speaker, simulated copies included


def parts_of(speech: Speech, network: Network | None) -> np.ndarray:
    """Of a recording that has speech. Without a `network`, its features are a ready vector."""
    if network:
        return _embedded(with_short_pauses(speech.features, speech.voiced), network)
    return np.r_[np.count_nonzero(speech.voiced) * FRAME_SECONDS, speech.features[0]][None]


def background_parts(background: Background, network: Network | None, hours: float) -> dict[str, np.ndarray]:
    """By session. A network hears at most `hours`, and only once for a system and the folds of its calibration."""
    data, settings = background.data, (network and network.checksum, hours)
    archive = background.scratch("vectors", settings) / "parts.ark"
    with Step("embed", archive.parent, background.jobs, [data.path, settings], [archive]) as step:
        if not step.is_done:
            task = partial(_ready_sessions, data.path)
            if network:
                task = partial(_embedded_sessions, data.path, _chosen_sessions(data, hours), network)
            with write_table(f"ark:{archive}") as write:
                for name, parts in step.stream("embed", task):
                    write(name, parts)
    return dict(sorted(read_table(f"ark:{archive}"), key=lambda item: item[0]))


def _embedded(frames: np.ndarray, network: Network) -> np.ndarray:
    vectors, counts = network.embed(frames)
    return np.column_stack([counts * FRAME_SECONDS, vectors])


def _chosen_sessions(data: DataDir, hours: float) -> list[tuple[str, Unit]]:
    """Those of a seeded choice of two speakers or more. Only a speaker's sessions together show how sessions differ."""
    by_speaker, draw = defaultdict(list), random.Random(0)
    for name, unit in data.units("session").items():
        by_speaker[unit.speaker].append((name, unit))
    speakers = draw.sample(list(by_speaker.values()), len(by_speaker))
    sessions = [session for own in speakers for session in draw.sample(own, min(len(own), _MOST_SESSIONS))]
    return sessions[: max(round(hours * 3600 / (_SESSION_FRAMES * FRAME_SECONDS)), 2 * _MOST_SESSIONS)]


def _embedded_sessions(
    path: Path, sessions: Sequence[tuple[str, Unit]], network: Network, shard: Shard
) -> Iterator[tuple[str, np.ndarray]]:
    """The start of each."""
    data = DataDir(path)
    features, vad = FeatureReader(data, FeatureSpec.of(data, Processing())), VadReader(data)
    for name, unit in with_progress(shard.of(sessions)):
        parts, wanted = [], _SESSION_FRAMES
        for key in unit.utterances:
            frames = with_short_pauses(features.raw(key), vad.voiced(key))[:wanted]
            if len(frames):
                parts.append(_embedded(frames, network))
            if (wanted := wanted - len(frames)) < CHUNK_FRAMES / 2:
                break
        if parts:
            yield name, np.concatenate(parts)


def _ready_sessions(path: Path, shard: Shard) -> Iterator[tuple[str, np.ndarray]]:
    data = DataDir(path)
    reader = VectorReader(data, vector_table_of(data))
    reader.warn_of_missing(data.utterances)
    for name, unit in shard.of(list(data.units("session").items())):
        if parts := [parts_of(own, None) for own in map(reader.speech, unit.utterances) if own.voiced.any()]:
            yield name, np.concatenate(parts)

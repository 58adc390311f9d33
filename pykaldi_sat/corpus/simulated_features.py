"""Background data with simulated copies, as features for several components from one pass over the audio.

No audio is stored. A copy is one short stretch of its session, since models learn from many channels, not long ones.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis, analyse
from pykaldi_sat.corpus.augmentation import Sources, copy_name, joined_audio, spread, write_labels
from pykaldi_sat.corpus.features import AudioReader
from pykaldi_sat.corpus.front_ends import describe, record_beside
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, merge_parts, with_progress
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.tables import write_table
from pykaldi_sat.kaldi.text import to_bytes, write_json, write_lines, write_map

_COPY_SECONDS, _SESSION_SECONDS = 8, 60
_COPIES = "copy2utt"
_TABLES = ("feats", "vad")


def write_simulated_features(
    data: DataDir, analyses: Mapping[str, Analysis], copies: int, sources: Sources, directory: Path, jobs: Jobs
) -> None:
    """Makes `directory/NAME` for each of the `analyses`: all of `data`, and `copies` of each session."""
    inputs = [data.path, data.tables("wav.scp"), data.session_names, analyses, copies, sources, sources.files()]
    outputs = [directory / name / f"{table}.scp" for name in analyses for table in _TABLES]
    with Step("simulate", directory, jobs, inputs, outputs) as step:
        if step.is_done:
            return
        step.run("features", partial(_write_shard, data, analyses, copies, sources, directory))
        firsts = [unit.utterances[0] for unit in data.units("session").values()]
        origins = {copy_name(key, number): (key, number) for key in firsts for number in range(1, copies + 1)}
        for name, analysis in analyses.items():
            assert analysis.cepstra
            write_labels(data, directory / name, origins)
            write_lines(directory / name / "frame_shift", [f"{analysis.cepstra.frame_shift / 1000:g}"])
            write_map(directory / name / _COPIES, {key: original for key, (original, _) in origins.items()})
            for table in _TABLES:
                merge_parts(directory / name / f"{table}.scp", directory / name / table, jobs.nj)


def simulated_utterances(data: DataDir) -> set[str]:
    """The copies in a directory that `write_simulated_features` made. Any other has none."""
    return set(data.optional_map(_COPIES))


def _write_shard(
    data: DataDir, analyses: Mapping[str, Analysis], copies: int, sources: Sources, directory: Path, shard: Shard
) -> None:
    with ExitStack() as tables:
        writers = {}
        for name, analysis in analyses.items():
            assert analysis.cepstra
            for table, record in zip(_TABLES, (describe(analysis.cepstra), asdict(analysis.vad)), strict=True):
                write_json(record_beside(directory / name / f"{table}.{shard.job}.ark"), record)
                writers[name, table] = tables.enter_context(write_table(shard.table(directory / name, table)))
        rate = max(own.rate for own in analyses.values())
        for key, (samples, own_rate, where) in signals_with_copies(data, copies, sources, rate, shard):
            for name, speech in analyse(samples, own_rate, analyses, where, zlib.crc32(to_bytes(key))).items():
                writers[name, "feats"](key, speech.features)
                writers[name, "vad"](key, speech.voiced)


def signals_with_copies(
    data: DataDir, copies: int, sources: Sources, rate: int, shard: Shard
) -> Iterator[tuple[str, tuple[np.ndarray, int, str]]]:
    reader, simulator = AudioReader(data), sources.simulator(data, rate)
    for session, unit in with_progress(shard.of(list(data.units("session").items()))):
        signals = [reader.read(key) for key in unit.utterances]
        yield from zip(unit.utterances, signals, strict=True)
        samples = joined_audio(iter(signals), rate, _SESSION_SECONDS)
        for number in range(copies):
            rng, stretch = (
                sources.generator(session, number),
                spread(len(samples), _COPY_SECONDS * rate, number, copies),
            )
            copy = simulator.draw(rng).apply(samples[stretch], rng)
            yield copy_name(unit.utterances[0], number + 1), (copy, rate, signals[0][2])

"""Directories of JFA speaker models, and speaker factors in the form of Kaldi's i-vectors."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jfa.model import Jfa, SpeakerFactors
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, batched, into_part, merge_parts
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import read_table, write_table
from pykaldi_sat.kaldi.text import to_bytes, write_map
from pykaldi_sat.store.jfa_dir import SPEAKERS_KIND, JfaDir, model_files
from pykaldi_sat.store.model_dir import own_table
from pykaldi_sat.store.roster import Enrolment, write_roster
from pykaldi_sat.systems.statistics import Alignment, StatsSource

log = logging.getLogger(__name__)

_MODELS_A_BATCH = 256


@dataclass(frozen=True)
class Statistics:
    """Where the statistics of a data directory come from."""

    stats_dir: Annotated[Path | None, "the data's statistics, if already accumulated"] = None
    alignment: Alignment = Alignment()

    def source(self, model: JfaDir, data: DataDir) -> StatsSource:
        return StatsSource(model, data, self.stats_dir, self.alignment)


def enroll_jfa(
    jfa_dir: Path, data_path: Path, directory: Path, enrolment: Enrolment, statistics: Statistics, jobs: Jobs
) -> None:
    """Writes models.scp and factors.scp, beside a copy of the JFA model."""
    inputs = [*model_files(jfa_dir), data_path, enrolment, statistics]
    outputs = [directory / name for name in ("models.scp", "factors.scp", "speakers")]
    with Step("enroll_jfa", directory, jobs, inputs, outputs) as step:
        if step.is_done:
            return
        for path in directory.glob("models.[0-9]*.ark"):
            path.unlink()
        model, data = JfaDir.read(jfa_dir), enrolment.open(data_path)
        source, units = statistics.source(model, data), data.units(enrolment.per)
        model.write(directory, SPEAKERS_KIND)
        frames = dict(step.stream("enroll", partial(_write_models, model.jfa, source, units, directory)))
        for table in ("models", "factors"):
            merge_parts(directory / f"{table}.scp", directory / table, jobs.nj)
        write_roster(directory / "speakers", data, units, frames)


def read_speakers(directory: Path, keys: Sequence[str], jfa: Jfa) -> Iterator[SpeakerFactors]:
    """In batches, so that only what scoring makes of them is held whole."""
    offsets, factors = own_table(directory, "models", Decoder.matrix), own_table(directory, "factors", Decoder.vector)
    for batch in batched(keys, lambda _: 1, _MODELS_A_BATCH):
        for key in batch:
            require(factors[key].shape == (jfa.speaker.rank,), f"{factors.name}: {key} does not fit V; enrol it again")
        matrices = [offsets[key] for key in batch]
        require(
            {m.shape for m in matrices} == {jfa.ubm.means.shape}, f"{offsets.name} does not fit the UBM; enrol again"
        )
        yield SpeakerFactors(np.array([factors[key] for key in batch], np.float32), np.array(matrices, np.float32))


def extract_speaker_factors(
    jfa_dir: Path, data_path: Path, directory: Path, statistics: Statistics, jobs: Jobs
) -> None:
    """Writes ivector.scp, spk_ivector.scp and num_utts.ark, as Kaldi's extract_ivectors.sh does."""
    outputs = [directory / name for name in ("ivector.scp", "spk_ivector.scp", "num_utts.ark")]
    with Step("extract_factors", directory, jobs, [*model_files(jfa_dir), data_path, statistics], outputs) as step:
        if step.is_done:
            return
        model, data = JfaDir.read(jfa_dir), DataDir(data_path, labelled=False)
        step.run("extract", partial(into_part, directory, "ivector", partial(write_factors, model, data, statistics)))
        merge_parts(directory / "ivector.scp", directory / "ivector", jobs.nj)
        _write_speaker_means(data, directory)


def _enrolled(
    jfa: Jfa, source: StatsSource, units: Mapping[str, Unit], shard: Shard
) -> Iterator[tuple[str, int, np.ndarray, np.ndarray]]:
    """This job's units one by one: key, frames, factors (R,) and offsets (C, D)."""
    keys = shard.of(list(units))
    pending = iter(keys)
    for sessions, sizes in source.batches([units[key] for key in keys]):
        speakers = jfa.enrol(sessions, sizes)
        for frames, factors, offsets in zip(sessions.frames(sizes), speakers.factors, speakers.offsets, strict=True):
            yield next(pending), round(frames), factors, offsets
    log.info("done %d models", len(keys))


def _write_models(
    jfa: Jfa, source: StatsSource, units: Mapping[str, Unit], directory: Path, shard: Shard
) -> Iterator[tuple[str, int]]:
    """Yields the voiced frames of each unit."""
    with (
        write_table(shard.table(directory, "models")) as write_offsets,
        write_table(shard.table(directory, "factors")) as write_factors,
    ):
        for key, frames, factors, offsets in _enrolled(jfa, source, units, shard):
            if frames:
                write_offsets(key, offsets)
                write_factors(key, factors)
            yield key, frames


def write_factors(model: JfaDir, data: DataDir, statistics: Statistics, wspecifier: str, shard: Shard) -> None:
    """One job's share of the utterances. One without speech is left out, as Kaldi leaves it."""
    require(model.jfa.speaker.rank, f"{model.path} has no speaker factors; train it with a --speaker-rank above 0")
    silent = []
    with write_table(wspecifier) as write:
        for key, frames, factors, _ in _enrolled(
            model.jfa, statistics.source(model, data), data.units("utterance"), shard
        ):
            if frames:
                write(key, factors)
            else:
                silent.append(key)
    if silent:
        log.warning("%d utterance(s) have no speech and get no vector, first %s", len(silent), silent[0])


def _normalised(vector: np.ndarray) -> np.ndarray:
    return vector * np.float32(np.sqrt(len(vector)) / (np.linalg.norm(vector) or 1))


def _write_speaker_means(data: DataDir, directory: Path) -> None:
    """Lengths are normalised before and after averaging, as Kaldi does."""
    vectors, stem = defaultdict(list), directory.absolute() / "spk_ivector"
    for key, vector in read_table(f"scp:{directory}/ivector.scp", Decoder.vector):
        vectors[data.utt2spk[key]].append(_normalised(vector))
    write_map(directory / "num_utts.ark", {speaker: len(own) for speaker, own in vectors.items()})
    with write_table(f"ark,scp:{stem}.ark,{stem}.scp") as write:
        for speaker in sorted(vectors, key=to_bytes):
            write(speaker, _normalised(np.mean(vectors[speaker], axis=0)))

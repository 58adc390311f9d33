"""Enrolling and scoring directories of JFA speaker models."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jfa.model import Speakers
from pykaldi_sat.kaldi.data_dir import DataDir, Per, Unit
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import Script, write_table
from pykaldi_sat.pipeline.jfa_dir import SPEAKERS_KIND, JfaDir, write_jfa
from pykaldi_sat.pipeline.jobs import Shard, with_progress
from pykaldi_sat.pipeline.model_dir import Info
from pykaldi_sat.pipeline.roster import write_roster
from pykaldi_sat.pipeline.statistics import Alignment, StatsSource, unit_batches
from pykaldi_sat.pipeline.trial_scoring import Block, ScoringPlan

_MODELS_A_PRODUCT = 1024


def enrolled(
    model: JfaDir, source: StatsSource, units: dict[str, Unit], shard: Shard
) -> Iterator[tuple[str, int, Speakers]]:
    """This job's units one by one: key, frames, and the factors (R,) and offsets (C, D) of each."""
    keys = shard.of(list(units))
    batches, pending = unit_batches(units[key] for key in keys), with_progress(keys)
    for sessions, sizes in source.read(batches):
        speakers = model.jfa.enrol(sessions, sizes)
        frames = np.add.reduceat(sessions.counts.sum(axis=1), sizes.cumsum() - sizes)
        for row, key in enumerate(islice(pending, len(sizes))):
            yield key, round(frames[row]), Speakers(speakers.factors[row], speakers.offsets[row])


def enrol_shard(model: JfaDir, data: DataDir, per: Per, source: StatsSource, directory: Path, shard: Shard) -> None:
    if shard.job == 1:
        model.copy_ubm_to(directory, SPEAKERS_KIND)
        write_jfa(directory / "final.jfa", model.jfa)
    units, num_frames = data.units(per), {}
    with write_table(shard.table(directory, "models")) as write:
        for key, num_frames[key], speaker in enrolled(model, source, units, shard):
            if num_frames[key]:
                write(key, speaker.offsets)
    write_roster(directory / f"speakers.{shard.job}", data, units, num_frames)


class JfaScorer:
    least_density = 1 / 16  # about where one product beats gathering each test's own models

    def __init__(
        self,
        plan: ScoringPlan,
        test_jfa: Path | None,
        stats_dir: Path | None,
        cohort_stats: Path | None,
        options: Alignment,
    ) -> None:
        own = JfaDir.read(plan.model_dir, kinds=(SPEAKERS_KIND,))
        self._model = JfaDir.read(test_jfa) if test_jfa else own
        own.info.check_same_ubm(self._model.info)
        self._stats_dirs, self._options = (stats_dir, cohort_stats), options
        shape = own.jfa.ubm.means.shape
        self._offsets = np.empty((len(plan.enrolled), shape[0] * shape[1]), np.float32)
        rows = iter(self._offsets)
        for directory, keys in plan.model_sources:
            own.info.check_same_ubm(Info.read(directory, SPEAKERS_KIND))
            table = Script(directory / "models.scp", Decoder.matrix)
            for key in keys:
                require(table[key].shape == shape, f"{table.name}: {key} does not fit the UBM; enrol it again")
                next(rows)[:] = table[key].ravel()

    def score(self, data: DataDir, blocks: Sequence[Block], is_cohort: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        source = StatsSource(self._model, data, self._stats_dirs[is_cohort], self._options)
        for block, (sessions, sizes) in zip(blocks, source.read([block.tests for block in blocks]), strict=True):
            vectors = self._model.jfa.test_vectors(sessions, sizes)
            parts = np.array_split(block.models, 1 + len(block.models) // _MODELS_A_PRODUCT)
            frames = np.add.reduceat(sessions.counts.sum(axis=1), sizes.cumsum() - sizes)
            yield np.vstack([self._offsets[part] @ vectors.T for part in parts]), frames

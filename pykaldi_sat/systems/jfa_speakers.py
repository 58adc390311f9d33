"""Enrolling and scoring directories of JFA speaker models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jfa.model import Jfa, Speakers
from pykaldi_sat.jfa.scoring import Method, scoring_of
from pykaldi_sat.jobs.shards import Shard, batched, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Per, Unit
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import Script, write_table
from pykaldi_sat.store.jfa_dir import SPEAKERS_KIND, JfaDir, write_jfa
from pykaldi_sat.store.model_dir import Info
from pykaldi_sat.store.roster import write_roster
from pykaldi_sat.systems.scoring_plan import ScoringPlan
from pykaldi_sat.systems.statistics import Alignment, StatsSource, unit_batches
from pykaldi_sat.systems.trial_scoring import Block

_MODELS_A_BATCH = 256


def enrolled(
    model: JfaDir, source: StatsSource, units: dict[str, Unit], shard: Shard
) -> Iterator[tuple[str, int, Speakers]]:
    """This job's units one by one: key, frames, and the factors (R,) and offsets (C, D) of each."""
    keys = shard.of(list(units))
    batches, pending = unit_batches(units[key] for key in keys), with_progress(keys)
    for sessions, sizes in source.read(batches):
        speakers = model.jfa.enrol(sessions, sizes)
        frames = sessions.frames(sizes)
        for row, key in enumerate(islice(pending, len(sizes))):
            yield key, round(frames[row]), Speakers(speakers.factors[row], speakers.offsets[row])


def enrol_shard(model: JfaDir, data: DataDir, per: Per, source: StatsSource, directory: Path, shard: Shard) -> None:
    if shard.job == 1:
        model.copy_ubm_to(directory, SPEAKERS_KIND)
        write_jfa(directory / "final.jfa", model.jfa)
    units, num_frames = data.units(per), {}
    with (
        write_table(shard.table(directory, "models")) as write,
        write_table(shard.table(directory, "factors")) as write_y,
    ):
        for key, num_frames[key], speaker in enrolled(model, source, units, shard):
            if num_frames[key]:
                write(key, speaker.offsets)
                write_y(key, speaker.factors)
    write_roster(directory / f"speakers.{shard.job}", data, units, num_frames)


def read_speakers(directory: Path, keys: Sequence[str], jfa: Jfa) -> Iterator[Speakers]:
    """In batches, so that only what scoring makes of them is held whole."""
    offsets, factors = (
        Script(directory / "models.scp", Decoder.matrix),
        Script(directory / "factors.scp", Decoder.vector),
    )
    for batch in batched(keys, lambda _: 1, _MODELS_A_BATCH):
        for key in batch:
            require(factors[key].shape == (jfa.speaker.rank,), f"{factors.name}: {key} does not fit V; enrol it again")
        matrices = [offsets[key] for key in batch]
        require(
            {m.shape for m in matrices} == {jfa.ubm.means.shape}, f"{offsets.name} does not fit the UBM; enrol again"
        )
        yield Speakers(np.array([factors[key] for key in batch], np.float32), np.array(matrices, np.float32))


@dataclass(frozen=True)
class JfaTests:
    scoring: Annotated[Method, "the paper's dot product, a cosine of factors, or a likelihood ratio"] = "dot"
    test_jfa: Annotated[Path | None, "the JFA model whose U compensates the tests, if not the speakers' own"] = None
    stats_dir: Annotated[Path | None, "the tests' statistics"] = None
    cohort_stats: Annotated[Path | None, "the cohort's statistics"] = None


class JfaScorer:
    least_density = 1 / 16  # about where one product beats gathering each test's own models

    def __init__(self, plan: ScoringPlan, side: JfaTests, alignment: Alignment) -> None:
        own = JfaDir.read(plan.model_dir, kinds=(SPEAKERS_KIND,))
        self._model = JfaDir.read(side.test_jfa) if side.test_jfa else own
        own.info.check_same_ubm(self._model.info)
        self._side, self._alignment, self._scoring = side, alignment, scoring_of(self._model.jfa, side.scoring)
        for directory, _ in plan.model_sources:
            own.info.check_same_ubm(Info.read(directory, SPEAKERS_KIND))
        batches = (
            batch for directory, keys in plan.model_sources for batch in read_speakers(directory, keys, self._model.jfa)
        )
        rows = chain.from_iterable(map(self._scoring.models, batches))
        first = next(rows)
        self._rows = np.fromiter(chain([first], rows), (np.float32, len(first)), len(plan.enrolled))

    def score(self, data: DataDir, blocks: Sequence[Block], is_cohort: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        stats_dir = self._side.cohort_stats if is_cohort else self._side.stats_dir
        source = StatsSource(self._model, data, stats_dir, self._alignment)
        for block, (sessions, sizes) in zip(blocks, source.read([block.tests for block in blocks]), strict=True):
            tests = self._scoring.tests(sessions, sizes)
            parts = np.array_split(block.models, 1 + len(block.models) // _MODELS_A_BATCH)
            yield np.vstack([self._scoring.scores(self._rows[part], tests) for part in parts]), sessions.frames(sizes)

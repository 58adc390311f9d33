"""Scoring a directory of JFA speaker models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.jfa.scoring import Method
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.store.jfa_dir import SPEAKERS_KIND, JfaDir, model_files
from pykaldi_sat.store.speakers import Recording, Side
from pykaldi_sat.systems.jfa import JfaScorer
from pykaldi_sat.systems.jfa_speakers import Statistics, read_speakers
from pykaldi_sat.systems.model_scoring import COMPONENT, ModelScoring
from pykaldi_sat.systems.sides import Source
from pykaldi_sat.systems.statistics import StatsSource


@dataclass(frozen=True)
class JfaScoring:
    scoring: Annotated[Method | None, "the paper's dot product, a cosine of factors, or a likelihood ratio"] = None
    test_jfa: Annotated[Path | None, "another JFA model, whose U compensates the tests"] = None
    statistics: Statistics = Statistics()
    cohort_stats: Annotated[Path | None, "the cohort's statistics, if already accumulated"] = None
    cohort_boundaries: Annotated[str | None, "the cohort's boundaries; unset, --boundaries"] = None
    cohort_posteriors: Annotated[str | None, "the cohort's posteriors; unset, --posteriors"] = None

    @property
    def of_cohort(self) -> Statistics:
        own = self.statistics.alignment
        boundaries, posteriors = self.cohort_boundaries or own.boundaries, self.cohort_posteriors or own.posteriors
        return Statistics(self.cohort_stats, replace(own, boundaries=boundaries, posteriors=posteriors))


def score_jfa(task: ModelScoring, settings: JfaScoring) -> None:
    with task.step(settings) as step:
        if step.is_done:
            return
        model = JfaDir.read(task.model_dir, kinds=(SPEAKERS_KIND,))
        test_model = JfaDir.read(settings.test_jfa) if settings.test_jfa else None
        scorer = JfaScorer(model, settings.scoring, test_model)

        def rows_of(keys: Sequence[str]) -> Iterator[np.ndarray]:
            return map(scorer.rows, read_speakers(task.model_dir, keys, model.jfa))

        def source_of(data: DataDir, is_cohort: bool) -> Source:
            statistics = settings.of_cohort if is_cohort else settings.statistics
            return partial(_sides, statistics.source(model, data))

        cohort_inputs = [*model_files(task.model_dir), scorer.method, settings.test_jfa, settings.of_cohort]
        task.score(step, scorer, rows_of, source_of, cohort_inputs)


def _sides(source: StatsSource, units: Sequence[Unit]) -> Iterator[Side]:
    sessions = (Recording("", round(matrix[:, 0].sum()), {COMPONENT: matrix}) for matrix in source.sessions(units))
    for unit in units:
        yield [[session] for session in islice(sessions, len(unit.sessions)) if session.frames]
    next(sessions, None)  # lets a pipe behind the source finish, and report a failure

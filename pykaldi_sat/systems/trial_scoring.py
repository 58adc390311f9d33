"""Scoring a trial list over parallel jobs, for any kind of model.

Jobs score dense blocks of models against tests, and the merge puts the scores in trial order and normalises them.
Both derive the same plan from the same files.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Protocol

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.tables import read_table, write_table
from pykaldi_sat.kaldi.text import write_map
from pykaldi_sat.kaldi.trials import write_scores
from pykaldi_sat.scoring.blocks import dense_blocks
from pykaldi_sat.scoring.normalisation import CohortScores, normalise
from pykaldi_sat.systems.scoring_plan import ScoringPlan

log = logging.getLogger(__name__)

NEUTRAL_SCORE = 0.0  # of a trial with no speech on one side: no evidence either way
FRAME_TABLES = ("model2num_frames", "test2num_frames")  # beside the scores, for calibration
_TESTS_A_BLOCK = 256


@dataclass(frozen=True)
class Block:
    models: np.ndarray  # indices into the models of `ScoringPlan.model_sources`
    tests: list[Unit]


class Scorer(Protocol):
    least_density: float

    def score(self, data: DataDir, blocks: Sequence[Block], is_cohort: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block, its scores (models, tests) and the frames (tests,) of each test."""


def score_shard(plan: ScoringPlan, scorer: Scorer, directory: Path, shard: Shard) -> None:
    """The only job writes the scores themselves. One of several writes its columns, for `merge_scores`."""
    columns = _scored_columns(plan, scorer, shard)
    if shard.num_jobs == 1:
        _write_results(plan, columns, directory)
        return
    with write_table(f"ark:{directory / f'scores.{shard.job}.ark'}") as write:
        for column, values in columns:
            write(column, values)


def merge_scores(plan: ScoringPlan, directory: Path, num_jobs: int) -> None:
    parts = (read_table(f"ark:{directory / f'scores.{job}.ark'}") for job in range(1, num_jobs + 1))
    _write_results(plan, chain.from_iterable(parts), directory)


def _scored_columns(plan: ScoringPlan, scorer: Scorer, shard: Shard) -> Iterator[tuple[str, np.ndarray]]:
    """For each column of this job's blocks, its number and a vector: its frames, then the scores that it wants."""
    sides = [(plan.data, plan.tests, plan.wanted_by_tests)]
    if wanted := plan.wanted_by_members():
        sides.append((plan.cohort, plan.member_sessions(), wanted))
    done, places = 0, np.zeros(len(plan.enrolled), int)
    for is_cohort, (data, units, wanted) in enumerate(sides):
        covering = dense_blocks(wanted, len(places), _TESTS_A_BLOCK, scorer.least_density)
        layout = shard.of([(rows, columns) for rows, columns in covering if len(rows)])
        blocks = [Block(rows, [units[column] for column in columns]) for rows, columns in layout]
        results = scorer.score(data, blocks, bool(is_cohort))
        for (rows, columns), (scores, frames) in zip(
            layout if is_cohort else with_progress(layout), results, strict=True
        ):
            places[rows] = 1 + np.arange(len(rows))
            for column, values in zip(columns, np.column_stack([frames, scores.T]).astype(np.float32), strict=True):
                yield (
                    str(is_cohort * len(plan.tests) + column),
                    np.concatenate([values[:1], values[places[wanted[column]]]]),
                )
            done += len(columns)
    log.info("done %d tests and cohort members, skipped 0", done)


def _write_results(plan: ScoringPlan, columns: Iterable[tuple[str, np.ndarray]], directory: Path) -> None:
    trials, num_tests, num_members = plan.trials, len(plan.tests), len(plan.members)
    wanted = plan.wanted_by_tests + plan.wanted_by_members()
    raw, test_frames = np.zeros(len(trials)), np.zeros(num_tests, int)
    of_tests, of_rows = (np.zeros((size, num_members), np.float32) for size in (num_tests, len(plan.enrolled)))
    pending = {str(column): column for column, rows in enumerate(wanted) if len(rows)}
    for key, values in columns:
        column = pending.pop(key, None)
        if column is None or len(values) != 1 + len(wanted[column]):
            raise InputError(f"{directory} was scored on other trials; score it again")
        if column >= num_tests:
            of_rows[wanted[column], column - num_tests] = values[1:]
            continue
        own = plan.trials_of_test[column]
        test_frames[column], raw[own] = values[0] + 0.5, values[1 : 1 + len(own)]
        if num_members:
            of_tests[column, wanted[column][len(own) :] - plan.num_models] = values[1 + len(own) :]
    require(not pending, f"{directory} lacks the scores of some jobs; score it again")

    scores = raw
    if plan.members:
        log.info("%s-norm with %d members%s", plan.options.norm, num_members, ", split by sex" * plan.by_sex)
        usable, models = plan.usable_members(), plan.num_models
        cohort = CohortScores(of_rows[:models], of_tests, of_rows[models:], usable[:models], usable[models:])
        scores = normalise(
            raw, plan.rows[trials.model_ids], trials.test_ids, cohort, plan.options.norm, plan.options.top
        )
    is_silent = ~plan.has_speech[trials.model_ids] | (test_frames == 0)[trials.test_ids]
    raw[is_silent] = scores[is_silent] = NEUTRAL_SCORE
    if is_silent.any():
        first = trials.name(int(np.argmax(is_silent)))
        log.warning(
            "%d trial(s) have no speech on one side and score %g, first %s", is_silent.sum(), NEUTRAL_SCORE, first
        )
    require(np.isfinite(scores).all(), f"some scores in {directory} are not finite; check the scale of the features")

    write_map(
        directory / FRAME_TABLES[0], {key: m.num_frames for key, m in zip(trials.models, plan.models, strict=True)}
    )
    write_map(directory / FRAME_TABLES[1], dict(zip(trials.tests, test_frames, strict=True)))
    if plan.members:
        write_scores(directory / "scores.raw", trials, raw)
    write_scores(directory / "scores", trials, scores)
    log.info("done %d trials, skipped 0", len(trials))

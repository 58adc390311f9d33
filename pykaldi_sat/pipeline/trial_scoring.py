"""Scoring a trial list over parallel jobs, for any kind of model.

Cohort members are further models and further tests. Jobs score dense blocks of models against tests, and the
merge puts the scores in trial order and normalises them. Both derive the same plan from the same files.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Protocol

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.data_dir import DataDir, Per, Unit
from pykaldi_sat.kaldi.tables import read_table, write_table
from pykaldi_sat.kaldi.text import write_map
from pykaldi_sat.kaldi.trials import read_trials, write_scores
from pykaldi_sat.pipeline.jobs import Shard, with_progress
from pykaldi_sat.pipeline.roster import UNKNOWN_SEX, Enrolled, read_roster
from pykaldi_sat.scoring.blocks import dense_blocks
from pykaldi_sat.scoring.normalisation import CohortScores, Norm, normalise

log = logging.getLogger(__name__)

NEUTRAL_SCORE = 0.0  # of a trial with no speech on one side: no evidence either way
FRAME_TABLES = ("model2num_frames", "test2num_frames")  # beside the scores, for calibration
_TESTS_A_BLOCK = 256


@dataclass(frozen=True)
class ScoringOptions:
    per: Annotated[Per, "what the second key of a trial names"] = "utterance"
    utt2session: Annotated[Path | None, "the test sessions, if not the data directory's"] = None
    norm: Annotated[Norm, "score normalisation"] = "none"
    cohort: Annotated[Path | None, "data directory whose sessions are the cohort"] = None
    cohort_models: Annotated[Path | None, "those sessions, enrolled one by one"] = None
    by_sex: Annotated[bool, "use only members of the model's sex, if every side gives it"] = True
    top: Annotated[int, "closest members that adaptive s-norm keeps"] = 100

    def __post_init__(self) -> None:
        require(self.norm == "none" or (self.cohort and self.cohort_models), f"--norm {self.norm} needs a --cohort")
        require(self.top >= 2, "--top must be at least 2")


@dataclass(frozen=True)
class Block:
    models: np.ndarray  # indices into the models of `ScoringPlan.model_sources`
    tests: list[Unit]


class Scorer(Protocol):
    least_density: float

    def score(self, data: DataDir, blocks: Sequence[Block], is_cohort: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block, its scores (models, tests) and the frames (tests,) of each test."""


class ScoringPlan:
    """Rows are the trials' models that have speech, then the cohort. Columns are the tests, then the cohort."""

    def __init__(self, model_dir: Path, data: Path, trials: Path, options: ScoringOptions) -> None:
        self.model_dir, self.options, self.trials = model_dir, options, read_trials(trials)
        self.data = DataDir(data, options.utt2session, labelled=options.per == "speaker")
        self.models = self._named(self.trials.models, read_roster(model_dir), "model", model_dir)
        self.tests = self._named(self.trials.tests, self.data.units(options.per), "test", data)
        self.has_speech = np.array([model.num_frames > 0 for model in self.models])
        require(self.has_speech.any(), f"no model of {trials} has speech; check the enrolment audio and its VAD")
        self.rows = self.has_speech.cumsum() - 1  # of each model
        self.model_sources = [
            (model_dir, [key for key, m in zip(self.trials.models, self.models, strict=True) if m.num_frames])
        ]

        self.members: dict[str, Enrolled] = {}
        if options.norm != "none" and options.cohort and options.cohort_models:
            self.cohort = DataDir(options.cohort, labelled=False)
            self.members = {
                key: member for key, member in read_roster(options.cohort_models).items() if member.num_frames
            }
            require(
                len(self.members) > 1,
                f"the cohort {options.cohort} has {len(self.members)} session(s) with speech; give more",
            )
            self.model_sources.append((options.cohort_models, list(self.members)))
        self.enrolled = [*(model for model in self.models if model.num_frames), *self.members.values()]
        self.num_models = len(self.enrolled) - len(self.members)
        sexes = np.array([row.sex for row in self.enrolled])
        self.by_sex = bool(options.by_sex and self.members and UNKNOWN_SEX not in sexes and self.data.sexes)
        self.sexes = (sexes == "f") & self.by_sex

        scored = np.flatnonzero(self.has_speech[self.trials.model_ids])
        scored = scored[np.argsort(self.trials.test_ids[scored], kind="stable")]
        sizes = np.bincount(self.trials.test_ids[scored], minlength=len(self.tests))
        self.trials_of_test = np.split(scored, sizes.cumsum()[:-1])

    def _named(self, keys: Sequence[str], known: dict, role: str, source: Path) -> list:
        if unknown := [key for key in keys if key not in known]:
            raise InputError(
                f"{self.trials.source} names {len(unknown)} {role}(s) that {source} lacks, first {unknown[0]};"
                " add them there or remove their trials"
            )
        return [known[key] for key in keys]

    @cached_property
    def wanted_by_tests(self) -> list[np.ndarray]:
        """For each test, the rows of its trials and then the members that normalising them takes."""
        members = self.num_models + np.arange(len(self.members) if self.options.norm != "z" else 0)
        wanted, member_sexes = [], self.sexes[members].astype(int)
        for trials in self.trials_of_test:
            rows = self.rows[self.trials.model_ids[trials]]
            if len(members):
                has_sex = np.bincount(self.sexes[rows], minlength=2) > 0
                rows = np.concatenate([rows, members[has_sex[member_sexes]]])
            wanted.append(rows.astype(np.int32))
        return wanted

    def wanted_by_members(self) -> list[np.ndarray]:
        if self.options.norm in ("none", "t"):
            return []
        sexes = self.sexes if self.options.norm == "zt" else self.sexes[: self.num_models]
        rows = [np.flatnonzero(sexes == sex) for sex in (False, True)]
        return [rows[sex] for sex in self.sexes[self.num_models :].tolist()]

    def usable_members(self) -> np.ndarray:
        """(rows, members): of the row's sex, and not its own speaker."""
        people = np.unique([row.person for row in self.enrolled], return_inverse=True)[1]
        members = slice(self.num_models, None)
        return (self.sexes[:, None] == self.sexes[members]) & (people[:, None] != people[members])


def score_shard(plan: ScoringPlan, scorer: Scorer, directory: Path, shard: Shard) -> None:
    """Writes a vector for each column of this job's blocks: its frames, then the scores that it wants.

    The only job also merges.
    """
    sides = [(plan.data, plan.tests, plan.wanted_by_tests)]
    if wanted := plan.wanted_by_members():
        sessions = plan.cohort.units("session")
        require(
            sessions.keys() >= plan.members.keys(),
            f"{plan.options.cohort_models} was not enrolled from {plan.cohort.path}",
        )
        sides.append((plan.cohort, [sessions[key] for key in plan.members], wanted))
    done, places = 0, np.zeros(len(plan.enrolled), int)
    with write_table(f"ark:{directory / f'scores.{shard.job}.ark'}") as write:
        for side, (data, units, wanted) in enumerate(sides):
            layout = shard.of(
                [b for b in dense_blocks(wanted, len(places), _TESTS_A_BLOCK, scorer.least_density) if len(b[0])]
            )
            results = scorer.score(
                data, [Block(rows, [units[c] for c in columns]) for rows, columns in layout], side == 1
            )
            for (rows, columns), (scores, frames) in zip(
                layout if side else with_progress(layout), results, strict=True
            ):
                places[rows] = np.arange(len(rows))
                for column, own, count in zip(columns, scores.T, frames, strict=True):
                    write(
                        str(side * len(plan.tests) + column),
                        np.concatenate([[count], own[places[wanted[column]]]], dtype=np.float32),
                    )
                done += len(columns)
    log.info("done %d tests and cohort members, skipped 0", done)
    if shard.num_jobs == 1:
        merge_scores(plan, directory, 1)


def merge_scores(plan: ScoringPlan, directory: Path, num_jobs: int) -> None:
    trials, num_tests, num_members = plan.trials, len(plan.tests), len(plan.members)
    wanted = plan.wanted_by_tests + plan.wanted_by_members()
    raw, test_frames = np.zeros(len(trials)), np.zeros(num_tests, int)
    of_tests, of_rows = (np.zeros((size, num_members), np.float32) for size in (num_tests, len(plan.enrolled)))
    pending = {str(column): column for column, rows in enumerate(wanted) if len(rows)}
    for job in range(1, num_jobs + 1):
        for key, values in read_table(f"ark:{directory / f'scores.{job}.ark'}"):
            if (column := pending.pop(key, None)) is None:
                continue
            require(len(values) == 1 + len(wanted[column]), f"{directory} was scored on other trials; score it again")
            if column >= num_tests:
                of_rows[wanted[column], column - num_tests] = values[1:]
                continue
            own = plan.trials_of_test[column]
            test_frames[column], raw[own] = round(values[0]), values[1 : 1 + len(own)]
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

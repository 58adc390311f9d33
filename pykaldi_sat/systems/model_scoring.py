"""Scoring the directories of speaker models that enroll_jfa.sh and train_compact_models.sh write."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.step import Step, from_the_start
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.scoring.normalisation import Norm
from pykaldi_sat.store.roster import UNKNOWN_SEX, Enrolled, read_roster
from pykaldi_sat.systems.cohort import Cohort
from pykaldi_sat.systems.family import Normalisation, Scorer
from pykaldi_sat.systems.sides import Source
from pykaldi_sat.systems.system import Component, System
from pykaldi_sat.systems.trial_scoring import TestSide, TrialList, score_outputs, score_trials

COMPONENT = "model"  # the name of the only one


@dataclass(frozen=True)
class CohortOptions:
    cohort: Annotated[Path | None, "data directory whose sessions normalise the scores"] = None
    norm: Annotated[Norm | None, "score normalisation; unset, zt if there is a cohort"] = None
    by_sex: Annotated[bool, "use only members of the model's sex, if every side gives it"] = Normalisation.by_sex
    top: Annotated[int, "closest members that adaptive s-norm keeps"] = Normalisation.top
    cohort_dir: Annotated[str, "where the enrolled cohort is kept, so that several calls can share it"] = ""

    def __post_init__(self) -> None:
        require(self.cohort or self.norm in (None, "none"), f"--norm {self.norm} needs a --cohort")


@dataclass(frozen=True)
class ModelScoring:
    """The arguments that both steps share."""

    model_dir: Path
    data: Path
    trials: Path
    directory: Path
    side: TestSide
    options: CohortOptions
    jobs: Jobs

    def step(self, settings: object) -> Step:
        inputs = [self.model_dir, self.data, self.trials, self.side, self.options, settings]
        return Step("score", self.directory, self.jobs, inputs, score_outputs(self.directory))

    def score(
        self,
        step: Step,
        scorer: Scorer,
        rows_of: Callable[[Sequence[str]], Iterator[np.ndarray]],
        source_of: Callable[[DataDir, bool], Source],
        cohort_inputs: Sequence[object],
    ) -> None:
        """`rows_of` gives the named models in batches, and `source_of` the sides of the tests or of the cohort."""
        enrolled = read_roster(self.model_dir)
        listed = TrialList(self.trials, enrolled, self.model_dir, self.data, self.side, self.directory)
        roster = [enrolled[key] for key in listed.models]
        cohort = self._cohort(scorer, source_of, cohort_inputs, roster, listed.data)
        system = System({COMPONENT: Component(scorer, cohort)})
        batches = rows_of([key for key in listed.models if enrolled[key].num_frames])
        models = system.models_from(({COMPONENT: rows} for rows in batches), roster)
        score_trials(system, models, [listed], source_of(listed.data, False), step)

    def _cohort(
        self,
        scorer: Scorer,
        source_of: Callable[[DataDir, bool], Source],
        inputs: Sequence[object],
        roster: Sequence[Enrolled],
        tests: DataDir,
    ) -> Cohort | None:
        options = self.options
        if not options.cohort or options.norm == "none":
            return None
        by_sex = options.by_sex and bool(tests.sexes) and any(own.sex != UNKNOWN_SEX for own in roster)
        settings = Normalisation(options.norm or Normalisation.norm, options.top, directions=0, by_sex=by_sex)
        directory = Path(options.cohort_dir or self.directory / "cohort")
        path, data = directory / "cohort.npz", DataDir(options.cohort, labelled=False)
        with Step("cohort", directory, from_the_start(self.jobs), [*inputs, options.cohort, settings], [path]) as step:
            if not step.is_done:
                Cohort.gather(settings, scorer, COMPONENT, data, source_of(data, True), step).save(path)
            return Cohort.load(path, settings)

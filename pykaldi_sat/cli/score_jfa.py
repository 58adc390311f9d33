"""Score trials with JFA speaker models."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.jfa_scoring import JfaScoring, score_jfa
from pykaldi_sat.systems.model_scoring import CohortOptions, ModelScoring
from pykaldi_sat.systems.trial_scoring import TestSide


def run(
    model_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *,
    side: TestSide,
    options: CohortOptions,
    settings: JfaScoring,
    jobs: Jobs,
) -> None:
    score_jfa(ModelScoring(model_dir, data, trials, score_dir, side, options, jobs), settings)

"""Score trials with compact speaker models against a pooled model (Matsui and Aikawa, eq. 7)."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.compact_scoring import score_compact
from pykaldi_sat.systems.model_scoring import CohortOptions, ModelScoring
from pykaldi_sat.systems.trial_scoring import TestSide


def run(
    model_dir: Path,
    pooled_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *,
    bias_prior: Annotated[Path | None, "compact models whose biases give a prior on the test's own"] = None,
    side: TestSide,
    options: CohortOptions,
    jobs: Jobs,
) -> None:
    score_compact(ModelScoring(model_dir, data, trials, score_dir, side, options, jobs), pooled_dir, bias_prior)

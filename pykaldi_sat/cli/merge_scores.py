"""Put the scoring jobs' results in trial order, and normalise them against the cohort."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.systems.scoring_plan import ScoringOptions, ScoringPlan
from pykaldi_sat.systems.trial_scoring import merge_scores


def run(
    model_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *,
    options: ScoringOptions,
    num_parts: Annotated[int, "jobs that scored"] = 1,
) -> None:
    merge_scores(ScoringPlan(model_dir, data, trials, options), score_dir, num_parts)

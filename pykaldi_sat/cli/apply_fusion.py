"""Write calibrated log likelihood ratios from score files, given in the order that the fusion was trained on."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.score_fusion import apply_score_fusion


def run(
    fusion_dir: Path,
    trials: Path,
    score_dir: Path,
    *scores: Path,
    check: Annotated[bool, "refuse scores of another system, normalisation or scale than in training"] = True,
    jobs: Jobs,
) -> None:
    apply_score_fusion(fusion_dir, trials, score_dir, scores, check, jobs)

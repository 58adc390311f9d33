"""Learn to turn the scores of one system or several into calibrated log likelihood ratios."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.score_fusion import FusionTraining, train_score_fusion


def run(trials: Path, fusion_dir: Path, *scores: Path, settings: FusionTraining, jobs: Jobs) -> None:
    train_score_fusion(trials, fusion_dir, scores, settings, jobs)

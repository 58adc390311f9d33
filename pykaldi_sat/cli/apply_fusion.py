"""Write calibrated log likelihood ratios from score files, given in the order that the fusion was trained on."""

from pathlib import Path

from pykaldi_sat.systems import score_fusion


def run(model: Path, trials: Path, scores_out: str, *scores: Path) -> None:
    score_fusion.apply(model, trials, scores, scores_out)

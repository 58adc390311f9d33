"""Write calibrated log likelihood ratios from score files, given in the order that the fusion was trained on."""

from pathlib import Path

from pykaldi_sat.pipeline import fusion


def run(model: Path, trials: Path, scores_out: str, *scores: Path) -> None:
    fusion.apply(model, trials, scores, scores_out)

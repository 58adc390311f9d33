"""Learn to turn the scores of one system or several into calibrated log likelihood ratios."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.systems import score_fusion


def run(
    model_out: Path,
    trials: Path,
    *scores: Path,
    prior: Annotated[float, "the target prior at which calibration matters most"] = 0.5,
    durations: Annotated[bool, "let the weights follow the durations, where they are known"] = True,
) -> None:
    score_fusion.train(trials, scores, model_out, prior, durations)

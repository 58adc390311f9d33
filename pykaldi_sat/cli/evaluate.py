"""Write metrics.json and det.png beside a score file."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.evaluation import evaluate


def run(trials: Path, score_dir: Path, *, plot: Annotated[bool, "draw the DET curve"] = True) -> None:
    evaluate(trials, score_dir, plot)

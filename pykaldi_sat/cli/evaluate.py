"""Write metrics.json and det.png beside a score file."""

from functools import partial
from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.evaluation import evaluate
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.step import Step


def run(trials: Path, score_dir: Path, *, plot: Annotated[bool, "draw the DET curve"] = True, jobs: Jobs) -> None:
    outputs = [score_dir / "metrics.json", score_dir / "det.png"]
    with Step("evaluate", score_dir, jobs, [trials, score_dir / "scores", plot], outputs) as step:
        if not step.is_done:
            step.once("evaluate", partial(evaluate, trials, score_dir, plot))

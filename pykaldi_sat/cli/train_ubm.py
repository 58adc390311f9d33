"""Train a diagonal UBM, and write it as Kaldi's final.dubm."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.training import Shape
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.background import FrameSource, Schedule, train_background


def run(
    data: Path,
    num_gauss: int,
    ubm_dir: Path,
    *,
    processing: Processing,
    schedule: Schedule,
    posteriors: Annotated[str | None, "rspecifier of frame posteriors, from a DNN say, to estimate it from"] = None,
    jobs: Jobs,
) -> None:
    train_background(data, ubm_dir, Shape(num_gauss), processing, schedule, FrameSource(posteriors=posteriors), jobs)

"""Train the pooled model that normalises the scores of compact models (Matsui and Aikawa, section 3)."""

from pathlib import Path

from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.training import Shape
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.background import POOLED_SCHEDULE, FrameSource, Schedule, train_background
from pykaldi_sat.systems.compact import POOLED_SHAPE
from pykaldi_sat.systems.compact_speakers import STATIC


def run(
    data: Path,
    pooled_dir: Path,
    *,
    source: FrameSource,
    shape: Shape = POOLED_SHAPE,
    processing: Processing = STATIC,
    schedule: Schedule = POOLED_SCHEDULE,
    jobs: Jobs,
) -> None:
    train_background(data, pooled_dir, shape, processing, schedule, source, jobs)

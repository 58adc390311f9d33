"""Train a compact model for each speaker, with a bias for each session (Matsui and Aikawa, eq. 3 to 6)."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.store.roster import Enrolment
from pykaldi_sat.systems.compact_speakers import CompactTraining, train_compact_models


def run(
    data: Path,
    model_dir: Path,
    *,
    enrolment: Enrolment,
    training: CompactTraining,
    like: Annotated[Path | None, "train as the models in this directory were, whatever else is set"] = None,
    jobs: Jobs,
) -> None:
    train_compact_models(data, model_dir, CompactTraining.of(like) if like else training, enrolment, jobs)

"""Write the arguments of each call of train_system.sh, enroll_system.sh and score_system.sh to EXP/shared/*.calls."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.experiment import Experiment
from pykaldi_sat.experiments.plan import write_plan


def run(
    protocol: Path,
    exp: Path,
    *,
    experiment: Experiment,
    trained: Annotated[bool, "the run skips training, so check the systems that are there"] = False,
) -> None:
    write_plan(experiment, protocol, exp, trained)

"""Copy a protocol's tables to EXP/data, and add the features that several systems can share."""

from pathlib import Path

from pykaldi_sat.experiments.experiment import Experiment
from pykaldi_sat.jobs.launcher import Jobs


def run(protocol: Path, exp: Path, *, experiment: Experiment, jobs: Jobs) -> None:
    experiment.prepare_features(protocol, exp, jobs)

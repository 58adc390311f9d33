"""Print the systems that a protocol's data allows. Warn of the others, and of evaluation speech that also trains."""

from pathlib import Path

from pykaldi_sat.experiments.checks import check_experiment
from pykaldi_sat.experiments.experiment import Experiment
from pykaldi_sat.kaldi.text import write_lines


def run(protocol: Path, exp: Path, *, experiment: Experiment) -> None:
    write_lines("-", [" ".join(check_experiment(experiment, protocol, exp))])

"""Check a protocol directory and print `condition enrolment-set test-set` for each condition."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.protocol import read_conditions
from pykaldi_sat.kaldi.text import write_lines


def run(protocol: Path, *, conditions: Annotated[str, "the ones wanted, separated by spaces; unset, all"] = "") -> None:
    write_lines("-", (f"{c.name} {c.enroll} {c.test}" for c in read_conditions(protocol, conditions.split())))

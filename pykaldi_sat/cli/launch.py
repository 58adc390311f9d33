"""Run jobs on this machine: the built-in stand-in for Kaldi's run.pl.

pykaldi-sat launch JOB=1:4 log/work.JOB.log bash work.sh JOB
"""

import re
from pathlib import Path

from pykaldi_sat.errors import InputError
from pykaldi_sat.jobs.launcher import launch


def run(jobs: str, log: Path, *command: str) -> None:
    if not (match := re.fullmatch(r"JOB=1:([1-9]\d*)", jobs)):
        raise InputError(f"expected JOB=1:N, found '{jobs}'")
    launch(int(match[1]), log, command)

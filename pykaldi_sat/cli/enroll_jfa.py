"""Estimate each speaker's offset V y + d z from one session or many."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.store.roster import Enrolment
from pykaldi_sat.systems.jfa_speakers import Statistics, enroll_jfa


def run(
    jfa_dir: Path, data: Path, model_dir: Path, *, enrolment: Enrolment, statistics: Statistics, jobs: Jobs
) -> None:
    enroll_jfa(jfa_dir, data, model_dir, enrolment, statistics, jobs)

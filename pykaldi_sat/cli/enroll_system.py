"""Add every session of a data directory to a speakers folder."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.store.roster import Enrolment
from pykaldi_sat.systems.enrolment import Hearing, enroll_system


def run(
    system_dir: Path,
    data: Path,
    speakers_dir: Path,
    *,
    enrolment: Enrolment,
    hearing: Hearing,
    replace: Annotated[bool, "first forget everyone who is in the folder"] = False,
    jobs: Jobs,
) -> None:
    enroll_system(system_dir, data, speakers_dir, enrolment, hearing, replace, jobs)

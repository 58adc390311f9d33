"""Score trials of the speakers in a speakers folder against a data directory."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.enrolment import Hearing, score_system
from pykaldi_sat.systems.trial_scoring import TestSide


def run(
    system_dir: Path,
    speakers_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *,
    side: TestSide,
    hearing: Hearing,
    jobs: Jobs,
) -> None:
    score_system(system_dir, speakers_dir, data, trials, score_dir, side, hearing, jobs)

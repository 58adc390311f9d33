"""Score trials of the speakers in a speakers folder against a data directory.

Each further <speakers-dir> <trials> <score-dir> scores another list on the same data, which is then heard only once.
"""

from itertools import batched
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.enrolment import Hearing, Request, score_system
from pykaldi_sat.systems.trial_scoring import TestSide


def run(
    system_dir: Path,
    speakers_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *more: Path,
    side: TestSide,
    hearing: Hearing,
    jobs: Jobs,
) -> None:
    require(len(more) % 3 == 0, "each further trial list takes <speakers-dir> <trials> <score-dir>; see --help")
    requests = [Request(*own) for own in batched((speakers_dir, trials, score_dir, *more), 3, strict=True)]
    score_system(system_dir, data, requests, side, hearing, jobs)

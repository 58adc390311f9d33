"""Write a copy of a data directory whose features have each session's bias taken away."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.compact_speakers import remove_session_bias


def run(
    model_dir: Path,
    data: Path,
    new_data: Path,
    *,
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None,
    jobs: Jobs,
) -> None:
    remove_session_bias(model_dir, data, new_data, utt2session, jobs)

"""Write a data directory that adds simulated copies of every session, each through a channel of its own."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.corpus.augmentation import Sources
from pykaldi_sat.corpus.simulated_audio import write_copies
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.data_dir import DataDir


def run(
    data: Path,
    new_data: Path,
    *,
    copies: Annotated[int, "of each session"] = 2,
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None,
    sources: Sources,
    jobs: Jobs,
) -> None:
    write_copies(DataDir(data, utt2session), new_data, copies, sources, jobs)

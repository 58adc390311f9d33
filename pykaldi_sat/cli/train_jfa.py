"""Train a JFA model: V, then U, then d if asked, then the within-session subspace U_W (Vogt et al.)."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.systems.jfa_training import JfaTraining, train_jfa


def run(
    ubm_dir: Path,
    data: Path,
    jfa_dir: Path,
    *,
    settings: JfaTraining,
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None,
    jobs: Jobs,
) -> None:
    train_jfa(ubm_dir, DataDir(data, utt2session), jfa_dir, settings, jobs)

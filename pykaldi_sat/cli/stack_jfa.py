"""Join the session subspaces of two JFA models that share the rest (Vogt et al., section 5)."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.jfa_training import stack_jfa


def run(jfa_dir: Path, other_jfa_dir: Path, stacked_dir: Path, *, jobs: Jobs) -> None:
    stack_jfa(jfa_dir, other_jfa_dir, stacked_dir, jobs)

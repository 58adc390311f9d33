"""Write a directory with each utterance's statistics in stats.scp, and a record of what they are of."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.systems.statistics import Alignment, accumulate_stats


def run(ubm_or_jfa_dir: Path, data: Path, stats_dir: Path, *, alignment: Alignment, jobs: Jobs) -> None:
    accumulate_stats(ubm_or_jfa_dir, DataDir(data, labelled=False), stats_dir, alignment, jobs)

"""Write the speaker factors y of each utterance and speaker, as vectors for Kaldi's LDA and PLDA."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.jfa_speakers import Statistics, extract_speaker_factors


def run(jfa_dir: Path, data: Path, factors_dir: Path, *, statistics: Statistics, jobs: Jobs) -> None:
    extract_speaker_factors(jfa_dir, data, factors_dir, statistics, jobs)

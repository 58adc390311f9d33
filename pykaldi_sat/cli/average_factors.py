"""Average each speaker's vectors, with lengths normalised before and after as in Kaldi's extract_ivectors.sh."""

from pathlib import Path

from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.systems.factors import write_speaker_means


def run(data: Path, factors_rspecifier: str, means_wspecifier: str, num_utts_out: Path) -> None:
    write_speaker_means(DataDir(data, labelled=False), factors_rspecifier, means_wspecifier, num_utts_out)

"""Write two protocol directories of trials among background speakers, each trained without its own speakers."""

from pathlib import Path

from pykaldi_sat.experiments.folds import write_folds
from pykaldi_sat.kaldi.data_dir import DataDir


def run(data: Path, folds_dir: Path) -> None:
    write_folds(DataDir(data), folds_dir)

"""Describe a model, archive, score file or directory that the toolkit wrote."""

from pathlib import Path

from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.store.description import describe


def run(path: Path) -> None:
    write_lines("-", describe(path))

"""Copy the tables of a data directory, sorted and without surplus keys. Archives and audio stay where they are."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.kaldi.data_dir import DataDir


def run(
    data: Path, new_data: Path, *, without: Annotated[str, "tables to leave out, separated by spaces"] = ""
) -> None:
    copy_data(DataDir(data, labelled=False), new_data, without=without.split())

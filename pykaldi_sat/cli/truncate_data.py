"""Keep the first so many seconds of active speech of each utterance, session or speaker. Keys stay the same."""

from pathlib import Path

from pykaldi_sat.corpus.copies import truncate_data
from pykaldi_sat.kaldi.data_dir import DataDir, Per


def run(data: Path, new_data: Path, seconds: float, *, per: Per = "utterance", utt2session: Path | None = None) -> None:
    truncate_data(DataDir(data, utt2session, labelled=False), new_data, seconds, per)

"""Print the seconds of speech to train a matched U on, or `full` if the data is as long as the training sessions."""

from pathlib import Path

from pykaldi_sat.experiments.choices import matched_length
from pykaldi_sat.kaldi.data_dir import Per


def run(train_data: Path, data: Path, *, per: Per = "session") -> None:
    print(matched_length(train_data, data, per) or "full")

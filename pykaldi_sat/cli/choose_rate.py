"""Print the sampling rate to compute features at: that of most of the data's recordings, but at most 16 kHz."""

from pathlib import Path

from pykaldi_sat.corpus.rates import working_rate


def run(data: Path) -> None:
    print(working_rate(data))

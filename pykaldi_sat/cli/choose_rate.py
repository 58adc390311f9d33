"""Print the sampling rate to compute features at: that of the data's first recording, but at most 16 kHz."""

from pathlib import Path

from pykaldi_sat.experiments.choices import working_rate


def run(data: Path) -> None:
    print(working_rate(data))

"""Say whether two audio files are of one speaker.

Prints "<score> same|different|unsure". A system that is not calibrated gives only the score.
"""

from pathlib import Path

from pykaldi_sat.api.system import System
from pykaldi_sat.cli._answers import Channel, answer
from pykaldi_sat.scoring.decisions import Stakes


def run(system: Path, enrolment_audio: Path, test_audio: Path, *, stakes: Stakes, channel: Channel = None) -> None:
    print(answer(System.load(system).verify(enrolment_audio, test_audio, stakes, channel)))

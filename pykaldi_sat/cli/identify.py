"""Rank the speakers of a speakers folder for one audio file.

Prints "<name> <score> same|different|unsure" lines, best first. A system that is not calibrated gives no decision.
"""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.api.system import System
from pykaldi_sat.cli._answers import Channel, answer
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.scoring.decisions import Stakes


def run(
    system: Path,
    speakers: Path,
    audio: Path,
    *,
    top: Annotated[int | None, "speakers to print; unset, all"] = None,
    stakes: Stakes,
    channel: Channel = None,
) -> None:
    matches = System.load(system).speakers(speakers).identify(audio, stakes, top, channel)
    write_lines("-", (f"{match.name} {answer(match)}" for match in matches))

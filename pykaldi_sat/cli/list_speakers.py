"""List the speakers of a speakers folder, with their sessions and voiced frames."""

from pathlib import Path

from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.store.speakers import SpeakersFolder


def run(speakers: Path) -> None:
    summary = SpeakersFolder(speakers).summary()
    write_lines("-", (f"{name} {sessions} {frames}" for name, (sessions, frames) in summary.items()))

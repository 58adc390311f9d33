"""Erase speakers from a speakers folder."""

from pathlib import Path

from pykaldi_sat.store.speakers import SpeakersFolder


def run(speakers: Path, *names: str) -> None:
    SpeakersFolder(speakers).remove(names)

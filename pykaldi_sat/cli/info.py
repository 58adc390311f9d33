"""Describe a system, a speakers folder, or any model, archive or score file."""

from pathlib import Path

from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.store import speakers
from pykaldi_sat.store.description import describe
from pykaldi_sat.store.system_folder import MANIFEST
from pykaldi_sat.systems.description import describe_speakers, describe_system


def run(path: Path) -> None:
    if (path / MANIFEST).exists():
        write_lines("-", describe_system(path))
    elif path.name == speakers.FILE or (path / speakers.FILE).exists():
        write_lines("-", describe_speakers(path if path.is_dir() else path.parent))
    else:
        write_lines("-", describe(path))

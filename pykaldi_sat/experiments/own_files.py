"""Reports in folders that users write to as well. A hidden record tells our files from theirs."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import read_json, write_json


class OwnFiles:
    def __init__(self, directory: Path) -> None:
        self._directory, self._record = directory, directory / ".reports.json"
        self._notes: dict[str, Any] = read_json(self._record) if self._record.exists() else {}

    def may_write(self, name: str) -> bool:
        """Whether the file is absent, or just as we wrote it."""
        path = self._directory / name
        return not path.exists() or _digest(path.read_bytes()) == self.notes(name).get("sha256")

    def notes(self, name: str) -> dict[str, Any]:
        """What was noted when the file was last written."""
        return self._notes.get(name, {})

    def write(self, name: str, content: bytes, notes: Mapping[str, Any] | None = None) -> None:
        with open_output(self._directory / name) as stream:
            stream.write(content)
        self._notes[name] = {**(notes or {}), "sha256": _digest(content)}
        write_json(self._record, self._notes)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

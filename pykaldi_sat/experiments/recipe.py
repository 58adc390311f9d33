"""Copying the shell recipe out of the package."""

import logging
import os
import sys
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.systems.definitions import recipe_root

log = logging.getLogger(__name__)

_PARTS = ("run.sh", "path.sh", "cmd.sh", "conf", "local", "steps")


def write_recipe(directory: Path) -> None:
    """Never overwrites: a file that differs from ours stops the copy before anything is written."""
    source = recipe_root()
    in_kaldi = (directory / "utils").exists() or (directory / "steps").is_symlink()
    places = {"steps": "sat", "conf": "sat/conf"} if in_kaldi else {part: part for part in _PARTS}
    files = {
        directory / place / path.relative_to(source / part): path.read_bytes()
        for part, place in places.items()
        for path in [source / part, *(source / part).rglob("[!.]*")]
        if path.is_file()
    }
    for path, content in files.items():
        require(
            not path.exists() or path.read_bytes() == content,
            f"{path} exists and differs from this release's; move it away, or choose another directory",
        )
    files[directory / places["steps"] / ".python"] = os.fsencode(sys.executable + "\n")  # the steps run this Python
    for path, content in files.items():
        with open_output(path) as stream:
            stream.write(content)
        if content.startswith(b"#!"):
            path.chmod(path.stat().st_mode | 0o111)
    log.info(
        "done %d files; %s", len(files), "call the steps as sat/*.sh" if in_kaldi else f"run ./run.sh in {directory}"
    )

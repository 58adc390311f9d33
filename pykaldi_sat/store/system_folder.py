"""A system folder: system.json, which lists the other files with their checksums, and no path to anywhere else."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pykaldi_sat import __version__
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.records import FORMAT_VERSION, check_version
from pykaldi_sat.kaldi.text import read_json, write_json

MANIFEST = "system.json"
_NO_BEARING_ON_SCORES = ("name", "written_by", "trained_on")


def read_manifest(folder: Path, verify: bool = True) -> dict[str, Any]:
    """The content of system.json, once every file that it lists is found whole, if `verify`."""
    require(
        (folder / MANIFEST).is_file(),
        f"{folder} has no {MANIFEST}; give a system folder, such as EXP/best/system or what train_system.sh wrote",
    )
    manifest = read_json(folder / MANIFEST)
    check_version(manifest.get("format_version"), folder / MANIFEST)
    for name, digest in manifest.get("files", {}).items() if verify else ():
        require(
            (folder / name).is_file() and _file_digest(folder / name) == digest,
            f"{folder / name} is missing, or not the file that the system was trained with; copy the folder again",
        )
    return manifest


def is_whole(folder: Path) -> bool:
    try:
        return bool(read_manifest(folder))
    except InputError:
        return False


def system_checksum(manifest: Mapping[str, Any]) -> str:
    """Of all that scores depend on, so that a speakers folder can tell its own system from another."""
    content = {name: value for name, value in manifest.items() if name not in _NO_BEARING_ON_SCORES}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


@contextmanager
def writing_system(folder: Path, content: Mapping[str, Any]) -> Iterator[Path]:
    """Gives a directory to write the files into. They replace those of an earlier system only once all are there."""
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.glob(".system.*.draft"):  # of a killed run
        shutil.rmtree(leftover)
    with tempfile.TemporaryDirectory(".draft", ".system.", folder) as name:
        draft = Path(name)
        yield draft
        paths = sorted(path for path in draft.rglob("*") if path.is_file())
        files = {str(path.relative_to(draft)): _file_digest(path) for path in paths}
        _remove_system(folder)
        for file in files:
            (folder / file).parent.mkdir(exist_ok=True)
            (draft / file).replace(folder / file)
    header = {"format_version": FORMAT_VERSION, "written_by": f"pykaldi-sat {__version__}"}
    write_json(folder / MANIFEST, {**header, **content, "files": files})


def _remove_system(folder: Path) -> None:
    """Whatever else the user keeps in the folder stays."""
    if (folder / MANIFEST).exists():
        listed = read_json(folder / MANIFEST).get("files", {})
        (folder / MANIFEST).unlink()
        for path in [path for path in folder.rglob("*") if str(path.relative_to(folder)) in listed]:
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()


def _file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]

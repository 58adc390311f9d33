"""Kaldi's extended file names: `-`, `command |`, `| command` and `file:offset`.

Only a `str` is read that way. A `Path` is always a file, whatever characters it holds.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import BufferedReader
from pathlib import Path
from typing import IO, cast

from pykaldi_sat.errors import InputError, require

_SHELL = ("bash", "-o", "pipefail", "-c")


def is_file_name(name: str) -> bool:
    return name != "-" and not name.endswith("|") and not name.startswith("|")


def split_offset(name: str) -> tuple[str, int]:
    path, _, offset = name.rpartition(":")
    return (path, int(offset)) if path and offset.isdecimal() else (name, 0)


def open_input(name: str | Path) -> AbstractContextManager[BufferedReader]:
    if isinstance(name, Path):
        return name.open("rb")
    if name == "-":
        return nullcontext(cast(BufferedReader, sys.stdin.buffer))
    if name.endswith("|"):
        return _read_pipe(name[:-1])
    path, offset = split_offset(name)
    stream = Path(path).open("rb")  # noqa: SIM115 (the caller closes it)
    if offset:
        stream.seek(offset)
    return stream


def open_output(name: str | Path) -> AbstractContextManager[IO[bytes]]:
    if name == "-":
        return nullcontext(sys.stdout.buffer)
    if isinstance(name, str) and name.startswith("|"):
        return _write_pipe(name[1:])
    path = Path(name)
    if path.exists() and not path.is_file():  # a device or a named pipe cannot be replaced
        return path.open("wb")
    return _write_whole(path)


@contextmanager
def _write_whole(path: Path) -> Iterator[IO[bytes]]:
    """The file appears under its name only once it is complete."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as stream:
            yield stream
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _read_pipe(command: str) -> Iterator[BufferedReader]:
    with subprocess.Popen([*_SHELL, command], stdout=subprocess.PIPE) as process:
        stream = cast(BufferedReader, process.stdout)
        try:
            yield stream
        except InputError:  # a failed command explains garbled output better than the garble does
            stream.close()
            _check_exit(process, command)
            raise
    _check_exit(process, command)


@contextmanager
def _write_pipe(command: str) -> Iterator[IO[bytes]]:
    process = subprocess.Popen([*_SHELL, command], stdin=subprocess.PIPE)
    try:
        with cast(IO[bytes], process.stdin) as stream:
            yield stream
    finally:
        _check_exit(process, command)


def _check_exit(process: subprocess.Popen, command: str) -> None:
    status = process.wait()
    # SIGPIPE only says that a reader (`head`, or we) had seen enough.
    require(
        status in (0, -signal.SIGPIPE, 128 + signal.SIGPIPE),
        f"the pipe '{command.strip()}' failed with status {status}; run it by hand to see why",
    )

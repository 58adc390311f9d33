"""Reading and writing ark and scp tables."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, FileIO
from pathlib import Path
from typing import Any

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.encoding import Decoder, Encoder, encoding, read_word
from pykaldi_sat.kaldi.specifiers import Rspecifier, Wspecifier, split_range
from pykaldi_sat.kaldi.streams import is_file_name, open_input, open_output, split_offset
from pykaldi_sat.kaldi.text import read_map, to_bytes, to_text

log = logging.getLogger(__name__)

Decode = Callable[[Decoder], Any]
Encode = Callable[[Encoder, Any], None]

_SURPLUS_ROWS = 3  # Kaldi lets a range overshoot, since segment times are rounded
_MOST_OPEN_FILES = 32
_BUFFER = 4096  # bytes; a larger one would mostly hold the neighbours of an object, which another job reads
_SPAN = re.compile(r"(\d+):(\d+)")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Script:
    """Random access to the objects of an scp file."""

    def __init__(self, name: str | Path, decode: Decode = Decoder.array) -> None:
        self.name, self._decode = str(name), decode
        self.entries = read_map(name)
        self._archives: dict[str, BufferedReader] = {}
        self._last: tuple[str, Any] = ("", None)  # neighbouring ranges often cut up one object

    def __getitem__(self, key: str) -> Any:
        if key not in self.entries:
            raise InputError(f"{self.name} has no entry for {key}; make it again for this data")
        location, span = split_range(self.entries[key])
        where = f"{self.name}: {key} ({self.entries[key]})"
        if self._last[0] != location:
            try:
                self._last = location, self._load(location, where)
            except OSError as error:
                raise InputError(f"{where}: {error.strerror}; correct the path, or make the file again") from None
        return self._last[1] if span is None else _cut(self._last[1], span, where)

    def _load(self, location: str, where: str) -> Any:
        if not is_file_name(location):
            with open_input(location) as stream:
                return self._decode(Decoder(stream, where))
        path, offset = split_offset(location)
        if path not in self._archives:
            if len(self._archives) == _MOST_OPEN_FILES:
                self.__del__()
            self._archives[path] = BufferedReader(FileIO(path), _BUFFER)  # kept open for later entries
        self._archives[path].seek(offset)
        return self._decode(Decoder(self._archives[path], where))

    def __del__(self) -> None:
        while self.__dict__.get("_archives"):
            self._archives.popitem()[1].close()


def _cut(values: np.ndarray, span: str, where: str) -> np.ndarray:
    parts = span.split(",")
    problem = f"{where}: the range does not fit an object of shape {np.shape(values)}; use [first:last] within it"
    require(len(parts) <= np.ndim(values), problem)
    slices = []
    for part, size, slack in zip(parts, values.shape, (_SURPLUS_ROWS, 0), strict=False):
        match = _SPAN.fullmatch(part)
        first, last = map(int, match.groups()) if match else (0, size - 1)
        require((match or part == ":") and first <= last < size + slack and first < size, problem)
        slices.append(slice(first, last + 1))
    return values[tuple(slices)]


def read_table(rspecifier: str, decode: Decode = Decoder.array) -> Iterator[tuple[str, Any]]:
    """Every entry in order. With the `p` option, unreadable entries are skipped with a warning."""
    source = Rspecifier.parse(rspecifier)
    if source.is_script:
        script = Script(source.name, decode)
        for key in script.entries:
            with tolerated(source.permissive):
                yield key, script[key]
    else:
        with tolerated(source.permissive):
            yield from _read_archive(source.name, decode)


@contextmanager
def tolerated(permissive: bool) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if not permissive:
            raise
        log.warning("skipped: %s", error)


def _read_archive(name: str, decode: Decode) -> Iterator[tuple[str, Any]]:
    seen = set()
    with open_input(name) as stream:
        if stream.peek(3).startswith(_BYTE_ORDER_MARK):
            stream.read(3)
        while key := to_text(read_word(stream)):
            require("\0" not in key, f"{name} is not an archive: binary data stands where a key belongs")
            require(key not in seen, f"{name}: the key {key} appears twice; keep one entry for it")
            seen.add(key)
            if stream.peek(1)[:1] in b" \t":
                stream.read(1)
            yield key, decode(Decoder(stream, f"{name}: {key}"))


class Lookup:
    """Entries of any table by key, once each. An archive is read no further than needed."""

    def __init__(self, rspecifier: str, decode: Decode, wanted: Collection[str] | None = None) -> None:
        self.name = rspecifier
        source = Rspecifier.parse(rspecifier)
        self._script = Script(source.name, decode) if source.is_script else None
        self._entries = read_table(rspecifier, decode)
        self._wanted = None if wanted is None else set(wanted)
        self._passed: dict[str, Any] = {}

    def pop(self, key: str) -> Any:
        """None if the table lacks the key."""
        if self._script:
            return self._script[key] if key in self._script.entries else None
        while key not in self._passed and (entry := next(self._entries, None)):
            if self._wanted is None or entry[0] in self._wanted:
                self._passed[entry[0]] = entry[1]
        return self._passed.pop(key, None)


@contextmanager
def write_table(wspecifier: str, encode: Encode = Encoder.array) -> Iterator[Callable[[str, Any], None]]:
    """Gives `write(key, value)`. Files appear when the block ends without error, the archive first."""
    target = Wspecifier.parse(wspecifier)
    if target.archive is None:
        yield _scatter(target, encode)
        return
    with ExitStack() as files:
        script = files.enter_context(open_output(target.script)) if target.script else None
        archive = files.enter_context(open_output(target.archive))
        path = Path(target.archive).absolute()

        def write(key: str, value: Any) -> None:
            word = to_bytes(key)
            require(word.split() == [word], f"'{key}' cannot be a key in {target.archive}; remove its white space")
            archive.write(word + b" ")
            if script:
                script.write(to_bytes(f"{key} {path}:{archive.tell()}\n"))
            encode(Encoder(archive, target.binary), value)
            if target.flush:
                archive.flush()

        yield write


def _scatter(target: Wspecifier, encode: Encode) -> Callable[[str, Any], None]:
    """`scp:FILE` writes each object to the place that FILE gives for its key."""
    places = read_map(str(target.script))

    def write(key: str, value: Any) -> None:
        if key in places:
            with encoding(places[key], target.binary) as encoder:
                encode(encoder, value)
        else:
            require(target.permissive, f"{target.script} does not say where to write {key}; add a line for it")

    return write

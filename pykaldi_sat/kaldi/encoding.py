"""Kaldi's binary and text encoding of tokens, integers, vectors and matrices.

The only module that imports kaldiio. It sees an object only after its type and size are checked, because
it would unpickle a `PKL` entry and return a cut one short.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import IO

import numpy as np

from pykaldi_sat.errors import InputError
from pykaldi_sat.kaldi.streams import open_input, open_output
from pykaldi_sat.kaldi.text import to_bytes, to_text

MAX_OBJECT_BYTES = 1 << 32
_READ_BYTES = 1 << 26  # a false size costs no more memory than this before the file runs out
_MAX_WORD_BYTES = 4096
_BINARY_MARK = b"\0B"
_PLAIN = {
    precision + shape: (np.dtype(dtype), struct.Struct(header))
    for precision, dtype in ((b"F", "<f4"), (b"D", "<f8"))
    for shape, header in ((b"V ", "<bi"), (b"M ", "<bibi"))
}
_COMPRESSED = {b"CM ": (8, 1), b"CM2 ": (0, 2), b"CM3 ": (0, 1)}  # bytes a column, bytes a value
_SPACE = re.compile(rb"\s")
_CLOSING_BRACKET = re.compile(rb"\]")


def read_word(stream: BufferedReader) -> bytes:
    """The next word, empty at the end of the stream. The white space after it is left."""
    while (ahead := stream.peek(1)[:1]).isspace():
        stream.read(1)
    return _read_until(stream, _SPACE, _MAX_WORD_BYTES) if ahead else b""


def _read_until(stream: BufferedReader, stop: re.Pattern[bytes], limit: int) -> bytes:
    pieces: list[bytes] = []
    while limit > 0 and (ahead := stream.peek(1)):
        match = stop.search(ahead)
        pieces.append(stream.read(match.start() if match else len(ahead)))
        if match:
            break
        limit -= len(ahead)
    return b"".join(pieces)


class Decoder:
    """Reads one object, binary or text as its first bytes say. `where` names it in errors."""

    def __init__(self, stream: BufferedReader, where: str) -> None:
        self.stream, self.where = stream, where
        self.binary = stream.peek(1)[:1] == b"\0"
        if self.binary and self.read(2) != _BINARY_MARK:
            raise self.error("is not a Kaldi object")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where} {problem}; write it again")

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_OBJECT_BYTES:
            raise self.error(f"claims {size} bytes, and the limit is {MAX_OBJECT_BYTES}")
        if size > _READ_BYTES:
            return b"".join([self.read(min(_READ_BYTES, size - done)) for done in range(0, size, _READ_BYTES)])
        data = self.stream.read(size)
        if len(data) < size:
            raise self.error("is cut short")
        return data

    def line(self) -> bytes:
        line = self.stream.readline()
        if not line.endswith(b"\n"):
            raise self.error("is cut short")
        return line

    def token(self) -> str:
        """The next token, empty at the end of the stream."""
        word = read_word(self.stream)
        self.stream.read(1)
        return to_text(word)

    def expect(self, *tokens: str) -> str:
        found = self.token()
        if found not in tokens:
            raise self.error(f"holds {found[:40]!r} where {' or '.join(tokens)} belongs" if found else "is cut short")
        return found

    def integer(self) -> int:
        if not self.binary:
            return int(self.numbers([read_word(self.stream)], np.int32)[0])
        width = abs(struct.unpack("b", self.read(1))[0])  # negative for an unsigned type
        if width not in (2, 4):
            raise self.error("does not hold an integer where one belongs")
        return int.from_bytes(self.read(width), "little", signed=True)

    def numbers(self, words: list, dtype: type) -> np.ndarray:
        try:
            return np.array(words, dtype=dtype)
        except ValueError, OverflowError:
            raise self.error("holds text that is not a number, or rows of unequal length") from None

    def array(self) -> np.ndarray:
        """A vector or a matrix."""
        if not self.binary:
            return self._text_array()
        tag = self.read(3)
        if tag in _PLAIN:
            dtype, layout = _PLAIN[tag]
            header = layout.unpack(self.read(layout.size))
            shape = header[1::2]
            if min(shape) < 0 or header[0] != 4 or header[-2] != 4:
                raise self.error("has a damaged header")
            count = shape[0] * shape[1] if len(shape) == 2 else shape[0]
            return np.frombuffer(self.read(count * dtype.itemsize), dtype).reshape(shape)
        if tag in (b"CM2", b"CM3"):
            tag += self.read(1)
        if tag in _COMPRESSED:
            return self._compressed_matrix(tag)
        raise self.error(f"is of type {to_text(tag)!r}, not a Kaldi matrix or vector")

    def _compressed_matrix(self, tag: bytes) -> np.ndarray:
        from kaldiio.matio import read_matrix_or_vector

        header = self.read(16)
        rows, columns = struct.unpack("<8xii", header)
        if min(rows, columns) < 0:
            raise self.error("has a damaged header")
        if rows * columns == 0:
            if self.stream.peek(1)[:1] == b"\0":  # Kaldi leaves four surplus bytes here
                self.read(4)
            return np.zeros((0, 0), np.float32)
        column_bytes, value_bytes = _COMPRESSED[tag]
        body = self.read(columns * (column_bytes + rows * value_bytes))
        return read_matrix_or_vector(BytesIO(_BINARY_MARK + tag + header + body))

    def _text_array(self) -> np.ndarray:
        while (first := self.read(1)).isspace():
            pass
        if first != b"[":
            found = to_text(first + self.stream.read(2))
            raise self.error(f"starts with {found!r} and is not a Kaldi matrix or vector (pickles are never read)")
        body = _read_until(self.stream, _CLOSING_BRACKET, MAX_OBJECT_BYTES)
        self.read(1)
        lines = body.replace(b";", b"\n").splitlines()
        if len(lines) <= 1:
            return self.numbers(body.split(), np.float64)
        rows = [words for words in map(bytes.split, lines) if words]
        return self.numbers(rows, np.float64) if rows else np.zeros((0, 0))

    def vector(self) -> np.ndarray:
        values = self.array()
        if values.ndim != 1:
            raise self.error("is a matrix where a vector belongs")
        return values

    def matrix(self) -> np.ndarray:
        values = self.array()
        if values.ndim == 2:
            return values
        if self.binary:
            raise self.error("is a vector where a matrix belongs")
        return values.reshape(min(1, values.size), values.size)  # in text, one row looks like a vector


class Encoder:
    """Writes one object."""

    def __init__(self, stream: IO[bytes], binary: bool = True) -> None:
        self.stream, self.binary = stream, binary
        if binary:
            stream.write(_BINARY_MARK)

    def token(self, token: str) -> None:
        self.stream.write(to_bytes(token + " "))

    def integer(self, value: int, layout: str = "i") -> None:
        """`layout` is a `struct` code; upper case is unsigned."""
        if self.binary:
            width = struct.calcsize(layout)
            self.stream.write(struct.pack("<b" + layout, -width if layout.isupper() else width, value))
        else:
            self.token(str(value))

    def array(self, values: np.ndarray) -> None:
        """float64 is stored in double precision, all else in single."""
        double = values.dtype == np.float64
        values = np.ascontiguousarray(values, "<f8" if double else "<f4")
        if values.ndim == 2 and values.size == 0:
            values = values.reshape(0, 0)  # Kaldi has no other empty matrix
        if self.binary:
            tag = ("D" if double else "F") + ("M " if values.ndim == 2 else "V ")
            self.stream.write(tag.encode() + b"".join(struct.pack("<bi", 4, size) for size in values.shape))
            self.stream.write(values.ravel().data)
            return
        indent = " " if values.ndim == 1 else "\n  "
        body = "".join(indent + " ".join(map(str, row)) for row in np.atleast_2d(values))
        self.stream.write(f" [{body} ]\n".encode())

    def compressed_matrix(self, values: np.ndarray) -> None:
        """Lossy, as Kaldi's `--compress=true`."""
        from kaldiio.matio import write_array

        if self.binary and values.size:
            encoded = BytesIO()
            write_array(encoded, values, compression_method=1)
            self.stream.write(encoded.getvalue().removeprefix(_BINARY_MARK))
        else:
            self.array(values)


@contextmanager
def decoding(name: str | Path) -> Iterator[Decoder]:
    with open_input(name) as stream:
        yield Decoder(stream, str(name))


@contextmanager
def encoding(name: str | Path, binary: bool = True) -> Iterator[Encoder]:
    with open_output(name) as stream:
        yield Encoder(stream, binary)

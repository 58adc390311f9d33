"""Text tables as people save them: any line ending, a byte-order mark, tabs, blank lines, any order.

Fields are split on ASCII white space only, as in Kaldi, so keys may hold any other character.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.streams import open_input, open_output

_CHUNK_CHARACTERS = 1 << 18
_CODEC = ("utf-8", "surrogateescape")  # any bytes survive


def to_bytes(text: str) -> bytes:
    return text.encode(*_CODEC)


def to_text(raw: bytes) -> str:
    return raw.decode(*_CODEC)


def split_fields(text: str) -> list[str]:
    return [to_text(field) for field in to_bytes(text).split()]


def read_line_chunks(name: str | Path) -> Iterator[tuple[int, list[bytes]]]:
    """Runs of lines, each with the number of its first."""
    number = 1
    with open_input(name) as stream:
        text = TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        while chunk := text.read(_CHUNK_CHARACTERS) + text.readline():
            require("\0" not in chunk, f"{name} is binary or UTF-16; save it as UTF-8 text")
            lines = to_bytes(chunk).splitlines()
            yield number, lines
            number += len(lines)
        text.detach()


def read_lines(name: str | Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, trimmed, with their numbers."""
    for first, lines in read_line_chunks(name):
        for number, line in enumerate(map(bytes.strip, lines), first):
            if line:
                yield number, line


def read_map(name: str | Path, one_word: bool = False) -> dict[str, str]:
    """`key value` lines, in file order. The value is the rest of the line."""
    table: dict[str, str] = {}
    for first, lines in read_line_chunks(name):
        for number, line in enumerate(lines, first):
            if not (fields := line.split(None, -1 if one_word else 1)):
                continue
            if len(fields) != 2:
                raise InputError(f"{name}:{number}: expected a key and one value, found '{to_text(line)[:80]}'")
            key = fields[0].decode(*_CODEC)
            if key in table:
                raise InputError(f"{name}:{number}: the key {key} appears twice; keep one line for it")
            table[key] = fields[1].rstrip().decode(*_CODEC)
    return table


def write_lines(name: str | Path, lines: Iterable[str]) -> None:
    with open_output(name) as stream:
        stream.writelines(to_bytes(line + "\n") for line in lines)


def write_map(name: str | Path, table: Mapping[str, object]) -> None:
    """Sorted as Kaldi requires: by the bytes of the key."""
    write_lines(name, (f"{key} {table[key]}" for key in sorted(table, key=to_bytes)))


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_lines(path, [json.dumps(content, indent=2)])


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}); run the step that wrote it again") from None

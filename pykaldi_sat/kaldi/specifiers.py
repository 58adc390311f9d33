"""The syntax of rspecifiers, wspecifiers and scp entries."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.streams import is_file_name, split_offset
from pykaldi_sat.kaldi.text import read_map

_READ_OPTIONS = {"b", "t", "o", "no", "p", "np", "s", "ns", "cs", "ncs", "bg"}
_WRITE_OPTIONS = {"b", "t", "f", "nf", "p"}
_RANGE = re.compile(r"(.+)\[([^\[\]]*)\]")


@dataclass(frozen=True)
class Rspecifier:
    name: str
    is_script: bool
    permissive: bool

    @classmethod
    def parse(cls, text: str) -> Rspecifier:
        head, _, name = text.partition(":")
        options = set(head.split(","))
        require(
            name and options - _READ_OPTIONS in ({"ark"}, {"scp"}),
            f"'{text}' is not an rspecifier; write ark:FILE or scp:FILE",
        )
        return cls(name.strip(), "scp" in options, "p" in options)


@dataclass(frozen=True)
class Wspecifier:
    archive: str | None  # None: the script says where each object goes
    script: str | None
    binary: bool = True
    flush: bool = False
    permissive: bool = False

    @classmethod
    def parse(cls, text: str) -> Wspecifier:
        head, _, names = text.partition(":")
        options = head.split(",")
        kinds = [option for option in options if option not in _WRITE_OPTIONS]
        require(
            names and kinds in (["ark"], ["scp"], ["ark", "scp"]),
            f"'{text}' is not a wspecifier; write ark:FILE, ark,t:FILE or ark,scp:ARK,SCP",
        )
        archive, script = (names, None) if kinds == ["ark"] else (None, names)
        if len(kinds) == 2:
            comma = names.index(".ark,") + 4 if ".ark," in names else names.find(",")  # folders may hold commas
            archive, script = names[:comma], names[comma + 1 :]
            require(comma > 0 and script and is_file_name(archive), f"'{text}' needs two files: ark,scp:ARK,SCP")
        return cls(archive, script, "t" not in options, "f" in options, "p" in options)


def split_range(entry: str) -> tuple[str, str | None]:
    """`a.ark:7[0:9]` gives `a.ark:7` and `0:9`."""
    match = entry.endswith("]") and _RANGE.fullmatch(entry)
    return (match[1], match[2]) if match else (entry, None)


def files_named_by(entries: Iterable[str]) -> list[Path]:
    """The files that extended file names lead to; of a pipe, the words that are files."""
    locations = {split_range(entry)[0] for entry in entries}
    words = (word for own in locations for word in ([own] if is_file_name(own) else _pipe_words(own)))
    names = {split_offset(word)[0] for word in words}
    return [Path(name) for name in sorted(names) if os.path.isfile(name)]  # noqa: PTH113 (a word may be too long for Path)


def files_named_in(script: str | Path) -> list[Path]:
    return files_named_by(read_map(script).values())


def _pipe_words(command: str) -> list[str]:
    quoted = [single or double for single, double in re.findall(r"""'([^']*)'|"([^"]*)\"""", command)]
    words = re.split(r"""[\s|'"=:]+""", command)
    return quoted + words + [name for word in words if glob.has_magic(word) for name in glob.glob(word)]  # noqa: PTH207

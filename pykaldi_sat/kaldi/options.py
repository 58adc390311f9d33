"""Kaldi's `--name=value` options, as the annotated fields of a dataclass or parameters of a function."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.text import read_lines, to_text

_QUOTED = re.compile(r"""^(["'])([^"']*)\1$""")  # as on a command line
_BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


@dataclass(frozen=True)
class Setting:
    name: str  # with underscores
    text: str
    where: str

    @classmethod
    def parse(cls, word: str, where: str) -> Setting:
        """As in Kaldi, `--name` alone means true, and `--name=` does not: that is what an unset variable gives."""
        name, equals, text = word.removeprefix("--").partition("=")
        return cls(name.strip().lower().replace("-", "_"), text if equals else "true", where)

    def value(self, annotation: Any) -> Any:
        return parse_value(self.text, annotation, f"{self.where}: {flag(self.name)}")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def format_value(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def read_option_file(path: Path) -> list[Setting]:
    settings = []
    for number, line in read_lines(path):
        if word := to_text(line).partition("#")[0].strip():
            require(
                word.startswith("--"),
                f"{path}:{number}: expected --name=value, found '{word[:60]}'; name=value is for --config",
            )
            name, equals, text = word.partition("=")
            require(len(name.split()) == 1, f"{path}:{number}: expected --name=value, found '{word[:60]}'")
            settings.append(Setting.parse(name + equals + _QUOTED.sub(r"\2", text.strip()), f"{path}:{number}"))
    return settings


def parse_value(text: str, annotation: Any, where: str) -> Any:
    """An empty text is None for an optional type, so that a script can pass on an unset variable."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return parse_value(text, arguments[0], where)
    if origin in (Union, UnionType):
        return parse_value(text, next(a for a in arguments if a is not NoneType), where) if text else None
    if origin is Literal:
        require(text in arguments, f"{where} must be one of {', '.join(arguments)}, not '{text}'")
        return text
    if annotation is bool:
        require(text.lower() in _BOOLEANS, f"{where} must be true or false, not '{text}'")
        return _BOOLEANS[text.lower()]
    require(text or annotation is not Path, f"{where} is empty; give a path")
    try:
        value = annotation(text)
    except ValueError:
        raise InputError(f"{where} must be a {'whole ' if annotation is int else ''}number, not '{text}'") from None
    require(annotation is not float or math.isfinite(value), f"{where} must be finite, not '{text}'")
    return value

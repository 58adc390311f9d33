"""Kaldi-style command lines from a function's signature.

Positional parameters are the arguments. Keyword parameters are options, and a dataclass gives one for each field.
"""

import inspect
import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal, get_args, get_origin

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.options import Setting, flag, format_value, parse_value, read_option_file

_JOB_IN_NAME = re.compile(r"\.JOB(?=(\.\w+)?($|,))")


def call(module: ModuleType, command: str, words: Sequence[str]) -> None:
    parameters = inspect.signature(module.run).parameters.values()
    positional = [p for p in parameters if p.kind != p.KEYWORD_ONLY]
    groups: dict[str, Any] = {p.name: p.annotation for p in parameters if is_dataclass(p.annotation)}
    options = {
        p.name: (p.annotation, p.default) for p in parameters if p.kind == p.KEYWORD_ONLY and p.name not in groups
    }
    options |= {field.name: (field.type, field.default) for group in groups.values() for field in fields(group)}

    settings, arguments = _split(words)
    if "help" in settings:
        print(_help(module, command, positional, options), end="")
        return
    if "job" in settings:  # only the last part of a file's name: the user's folders may be called JOB too
        job = f".{settings['job'].value(int)}"
        arguments = [_JOB_IN_NAME.sub(job, argument) for argument in arguments]
        settings = {name: Setting(name, _JOB_IN_NAME.sub(job, s.text), s.where) for name, s in settings.items()}
    for name, setting in settings.items():
        require(name in options, f"{setting.where}: there is no option {flag(name)}; see pykaldi-sat {command} --help")
    takes_many = bool(positional) and positional[-1].kind == inspect.Parameter.VAR_POSITIONAL
    if len(arguments) < len(positional) or (len(arguments) > len(positional) and not takes_many):
        raise InputError(f"expected {_usage(positional)}, found {len(arguments)} argument(s); see --help")

    values = {name: setting.value(options[name][0]) for name, setting in settings.items()}
    for name, group in groups.items():
        values[name] = group(
            **{field.name: values.pop(field.name) for field in fields(group) if field.name in settings}
        )
    takers = positional + positional[-1:] * (len(arguments) - len(positional))
    module.run(*(parse_value(a, p.annotation, f"<{p.name}>") for a, p in zip(arguments, takers, strict=True)), **values)


def _split(words: Sequence[str]) -> tuple[dict[str, Setting], list[str]]:
    """The command line wins over --config files, wherever it stands. After `--`, all words are arguments."""
    end = words.index("--") if "--" in words else len(words)
    given = [Setting.parse(word, "the command line") for word in words[:end] if word.startswith("--")]
    filed = [
        s for config in given if config.name == "config" and config.text for s in read_option_file(Path(config.text))
    ]
    settings = {setting.name: setting for setting in filed + given if setting.name != "config"}
    return settings, [word for word in words[:end] if not word.startswith("--")] + list(words[end + 1 :])


def _usage(positional: Sequence[inspect.Parameter]) -> str:
    return " ".join(f"<{p.name.replace('_', '-')}>" + "..." * (p.kind == p.VAR_POSITIONAL) for p in positional)


def _help(module: ModuleType, command: str, positional: Sequence[inspect.Parameter], options: dict[str, Any]) -> str:
    import argparse  # only --help needs it, and every job would pay for the import

    parser = argparse.ArgumentParser(
        usage=f"pykaldi-sat {command} [options] {_usage(positional)}",
        description=module.__doc__,
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=40),
        add_help=False,
    )
    parser.add_argument("--config=FILE", action="store_true", help="read options from a file, one --name=value a line")
    for name, (annotation, default) in options.items():
        kind, *notes = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
        notes += [" | ".join(get_args(kind))] if get_origin(kind) is Literal else []
        parser.add_argument(f"{flag(name)}={format_value(default)}", action="store_true", help=": ".join(notes))
    return parser.format_help()

"""Kaldi-style command lines from a function's signature.

Positional parameters are the arguments. Keyword parameters are options, and a group of settings gives one for each.
An option whose type is a tuple may be repeated. A last `*parameter` takes one argument or more, and `*more` any number.
"""

import inspect
import logging
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal, get_args, get_origin

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.groups import Field, flattened, updated
from pykaldi_sat.kaldi.assignments import read_assignments
from pykaldi_sat.kaldi.options import Setting, flag, format_value, parse_value, read_option_file

log = logging.getLogger(__name__)

_JOB_IN_NAME = re.compile(r"\.JOB(?=(\.\w+)?($|,))")
_FROM_SCRIPTS = ("shell_config", "conf_dir")  # the steps' own way to pass these; their --help leaves them out
_NEARLY_THE_SAME = 0.87  # a letter lost or two swapped, in a name of nine
_HELP_COLUMNS = 34, 120


def call(module: ModuleType, command: str, words: Sequence[str]) -> None:
    parameters = inspect.signature(module.run).parameters.values()
    positional = [p for p in parameters if p.kind != p.KEYWORD_ONLY]
    groups, options = {}, dict[str, Field]()
    for p in parameters:
        if is_dataclass(p.annotation):
            groups[p.name] = p.annotation() if p.default is p.empty else p.default  # type: ignore[operator]
            options |= flattened(groups[p.name])
        elif p.kind == p.KEYWORD_ONLY:
            options[p.name] = Field(p.annotation, p.default)

    settings, arguments = _split(words, options)
    if asked := [setting for setting in settings if setting.name == "help"]:
        is_script = asked[0].text == "script"
        head = "" if is_script else f"usage: pykaldi-sat {command} [options] {_usage(positional)}\n\n{module.__doc__}"
        print(f"{head.rstrip()}\n\n".lstrip() + _option_help(options, is_script))
        return
    settings, arguments = _for_job(settings, arguments)
    values = _values(settings, options)
    takes_many = bool(positional) and positional[-1].kind == inspect.Parameter.VAR_POSITIONAL
    fewest = sum(p.name != "more" for p in positional)
    if len(arguments) < fewest or (len(arguments) > len(positional) and not takes_many):
        raise InputError(f"expected {_usage(positional)}, found {len(arguments)} argument(s); see --help")

    takers = (positional + positional[-1:] * len(arguments))[: len(arguments)]
    module.run(
        *(parse_value(text, p.annotation, f"<{p.name}>") for text, p in zip(arguments, takers, strict=True)),
        **{p.name: values[p.name] for p in parameters if p.kind == p.KEYWORD_ONLY and p.name in values},
        **{name: updated(group, values) for name, group in groups.items()},
    )


def _split(words: Sequence[str], options: Mapping[str, Field]) -> tuple[list[Setting], list[str]]:
    """Settings from weakest to strongest: files, then the command line. After `--`, all words are arguments.

    Scripts may share a file of shell assignments, so there, names that are not options of this command are passed over.
    """
    end = words.index("--") if "--" in words else len(words)
    front = _joined(words[:end], options)
    given = [Setting.parse(word, "the command line") for word in front if word.startswith("--")]
    filed = []
    for setting in given:
        if setting.name == "config" and setting.text:
            filed += read_option_file(Path(setting.text))
        elif setting.name == "shell_config":
            assigned = read_assignments(Path(setting.text))
            filed += [own for own in assigned.values() if own.name in options]
            if "shell_config" not in options:  # a command that reads the file itself checks its names
                _warn_of_slips(assigned, options)
    kept = [own for own in filed + given if own.name in options or own.name not in ("config", "shell_config")]
    return kept, [word for word in front if not word.startswith("--")] + list(words[end + 1 :])


def _warn_of_slips(assigned: Mapping[str, Setting], options: Mapping[str, Field]) -> None:
    """A name that is nearly one of the options is hardly meant for another script."""
    for name in assigned.keys() - options.keys():
        for meant in get_close_matches(name, options.keys() - assigned.keys(), 1, _NEARLY_THE_SAME):
            log.warning("%s sets %s, which this step does not read; is it %s?", assigned[name].where, name, meant)


def _joined(words: Sequence[str], options: Mapping[str, Field]) -> list[str]:
    """Turns the scripts' `--name value` into `--name=value`, so that a cure in a message works in both."""
    joined, pending = [], list(words)
    while pending:
        word = pending.pop(0)
        name = Setting.parse(word, "").name
        if word.startswith("--") and "=" not in word and (name in options or name == "config"):
            is_switch = name in options and _kind(options[name].annotation) in (bool, bool | None)
            has_value = pending[:1] in (["true"], ["false"]) if is_switch else pending and pending[0][:2] != "--"
            require(has_value or is_switch, f"{word} needs a value")
            word += f"={pending.pop(0)}" if has_value else ""
        joined.append("--help" if word == "-h" else word)
    return joined


def _for_job(settings: list[Setting], arguments: list[str]) -> tuple[list[Setting], list[str]]:
    """Puts the job's number for JOB, but only in the last part of a file's name: folders may be called JOB too."""
    if not (jobs := [f".{setting.value(int)}" for setting in settings if setting.name == "job"]):
        return settings, arguments
    settings = [Setting(own.name, _JOB_IN_NAME.sub(jobs[-1], own.text), own.where) for own in settings]
    return settings, [_JOB_IN_NAME.sub(jobs[-1], argument) for argument in arguments]


def _values(settings: Sequence[Setting], options: Mapping[str, Field]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for setting in settings:
        require(setting.name in options, f"{setting.where}: there is no option {flag(setting.name)}; see --help")
        kind = _kind(options[setting.name].annotation)
        if get_origin(kind) is tuple:
            values[setting.name] = (*values.get(setting.name, ()), setting.value(get_args(kind)[0]))
        else:
            values[setting.name] = setting.value(kind)
    return values


def _kind(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _usage(positional: Sequence[inspect.Parameter]) -> str:
    words = (f"<{p.name.replace('_', '-')}>" + "..." * (p.kind == p.VAR_POSITIONAL) for p in positional)
    return " ".join(words).replace("<more>", "[more]")


def _option_help(options: Mapping[str, Field], is_script: bool) -> str:
    """Scripts take an option's value as the next word."""
    rows = []
    for name, (annotation, default) in options.items():
        kind, notes = _kind(annotation), list(get_args(annotation)[1:] if get_origin(annotation) is Annotated else ())
        choices = next((own for own in (kind, *get_args(kind)) if get_origin(own) is Literal), None)
        notes += [" | ".join(get_args(choices))] if choices else []
        text = "" if default == () else format_value(default)
        if not is_script:
            rows.append((f"{flag(name)}={text}", ": ".join(notes)))
        elif name not in _FROM_SCRIPTS:
            rows.append((f"{flag(name)} " + (text or '""'), ": ".join(notes)))
    if is_script:
        rows.append(("--config FILE", "read options from shell assignments, name=value"))
    else:
        rows.append(("--config=FILE", "read options from a file, one --name=value a line"))
    indent, width = _HELP_COLUMNS
    lines = (
        textwrap.fill(f"  {left:<{indent - 3}} {note}", width, subsequent_indent=" " * indent) for left, note in rows
    )
    return "\n".join(["options, with their defaults:", *lines])

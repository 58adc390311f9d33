"""`pykaldi-sat <command>`. Each public module here is one command, and its `run` function is its interface."""

import gc
import importlib.util
import logging
import os
import signal
import sys
import textwrap
from pathlib import Path

from pykaldi_sat import __version__
from pykaldi_sat.errors import EXPECTED, explain, require

log = logging.getLogger("pykaldi_sat")

_FOR_USERS = {
    "Use a trained system": ("verify", "enroll", "identify", "list-speakers", "remove-speakers", "info"),
    "Train and compare systems": ("init", "check", "settings", "report", "compare", "summarise", "label-scores"),
    "Prepare data": (
        "prepare-data",
        "prepare-folder",
        "prepare-librispeech",
        "prepare-channels",
        "copy-data",
        "cut-data",
        "truncate-data",
    ),
}
_NUMPY_EXTRAS = ("testing", "f2py", "ma", "polynomial")
_KEPT_BYTES = 24 << 20
_SHOWN = "PYKALDI_SAT_SHOW"  # scripts set it to `steps` or `warnings`; the rest of what is said is in the logs


def _commands() -> list[str]:
    return sorted(path.stem.replace("_", "-") for path in Path(__file__).parent.glob("[a-z]*.py"))


def _overview() -> str:
    import ast  # reading the docstrings is much faster than importing the modules

    lines, others = (
        ["usage: pykaldi-sat <command> [--help] [--config=FILE] [--name=value ...] <arguments>"],
        _commands(),
    )
    for title, commands in _FOR_USERS.items():
        lines += ["", f"{title}:"]
        for command in filter(_commands().__contains__, commands):
            source = Path(__file__).with_name(f"{command.replace('-', '_')}.py").read_bytes()
            lines.append(f"  {command:<21}{str(ast.get_docstring(ast.parse(source))).splitlines()[0]}")
            others.remove(command)
    rest = textwrap.fill(", ".join(others), 116, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join([*lines, "", "What the steps and the recipe call, and tools on Kaldi's tables:", rest])


def _log_to_terminal(command: str) -> None:
    handler, shown = logging.StreamHandler(), os.environ.get(_SHOWN)
    handler.setFormatter(logging.Formatter("%(levelname)s (%(command)s) %(message)s", defaults={"command": command}))
    if shown and command != "run-job":
        announcers = ("pykaldi_sat.jobs.step", "pykaldi_sat.jobs.locks") if shown == "steps" else ()
        handler.addFilter(lambda record: record.levelno > logging.INFO or record.name in announcers)
    said: set[str] = set()  # the parts of a system often have the same thing to say
    handler.addFilter(lambda record: not (record.getMessage() in said or said.add(record.getMessage())))  # type: ignore[func-returns-value]
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def _defer_numpy_extras() -> None:
    """SciPy imports every part of NumPy, and these take most of its time. They now load when first used."""
    import numpy as np

    for name in _NUMPY_EXTRAS:
        if f"numpy.{name}" not in sys.modules and (spec := importlib.util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(np)[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)


def _run(command: str, words: list[str]) -> None:
    if command in ("-h", "--help", "--version"):
        print(__version__ if command == "--version" else _overview())
        return
    require(command in _commands(), "there is no such command; see pykaldi-sat --help")
    from pykaldi_sat.cli._arguments import call

    _defer_numpy_extras()
    call(importlib.import_module(f"{__name__}.{command.replace('-', '_')}"), command, words)


def main(argv: list[str] | None = None) -> int:
    # Jobs run side by side, so each takes one thread. This must be said before NumPy loads.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, os.environ.get("OMP_NUM_THREADS", "1"))
    gc.set_threshold(100_000)  # tables make millions of small lists, none of them in a cycle
    bytes(_KEPT_BYTES)  # once glibc has freed a block this large, it keeps smaller ones instead of mapping them anew
    if argv is None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that jobs are stopped too
    command, *words = (sys.argv[1:] if argv is None else argv) or [""]
    if not command:
        print(_overview(), file=sys.stderr)
        return 1

    _log_to_terminal(command)
    try:
        _run(command, words)
        sys.stdout.flush()
    except BrokenPipeError:  # whoever reads our output, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except EXPECTED as error:
        log.error("%s", explain(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0

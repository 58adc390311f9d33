"""`pykaldi-sat <command>`. Each public module here is one command, and its `run` function is its interface."""

import gc
import importlib
import logging
import os
import sys
from pathlib import Path

from pykaldi_sat import __version__
from pykaldi_sat.errors import InputError, require

log = logging.getLogger("pykaldi_sat")


def _commands() -> list[str]:
    return sorted(path.stem.replace("_", "-") for path in Path(__file__).parent.glob("[a-z]*.py"))


def _overview() -> str:
    lines = ["usage: pykaldi-sat <command> [--help] [--config=FILE] [--name=value ...] <arguments>", ""]
    for command in _commands():
        module = importlib.import_module(f"{__name__}.{command.replace('-', '_')}")
        lines.append(f"  {command:<24}{str(module.__doc__).splitlines()[0]}")
    return "\n".join(lines)


def main(argv: list[str] | None = None) -> int:
    # Jobs run side by side, so each takes one thread. This must be said before NumPy loads.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, os.environ.get("OMP_NUM_THREADS", "1"))
    gc.set_threshold(100_000)  # tables make millions of small lists, none of them in a cycle
    command, *words = (sys.argv[1:] if argv is None else argv) or [""]
    if command in ("", "-h", "--help", "--version"):
        print(__version__ if command == "--version" else _overview(), file=sys.stdout if command else sys.stderr)
        return 0 if command else 1

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(levelname)s (%(command)s) %(message)s", defaults={"command": command}))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        require(command in _commands(), "there is no such command; see pykaldi-sat --help")
        from pykaldi_sat.cli._arguments import call

        call(importlib.import_module(f"{__name__}.{command.replace('-', '_')}"), command, words)
        sys.stdout.flush()
    except InputError as error:
        log.error("%s", error)
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        log.error("out of memory; use a smaller model, or give the job more")
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    return 1

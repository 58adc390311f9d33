"""Locks that the kernel holds, so that a killed process leaves none behind. On Linux they work over NFS too."""

import fcntl
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pykaldi_sat.errors import InputError

log = logging.getLogger(__name__)


def try_lock(descriptor: int) -> bool:
    """Locks an open file until its last descriptor is closed. False if someone else holds it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise InputError(
            f"this disk cannot lock files ({error.strerror}); mount it with flock, or use another"
        ) from None
    return True


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits until no other process holds the file `path`, and holds it for the block."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as stream:
        if not try_lock(stream.fileno()):
            log.info("waiting for another process that is writing to %s", path.parent)
            fcntl.flock(stream, fcntl.LOCK_EX)
        yield


@contextmanager
def shared(path: Path) -> Iterator[Callable[[], bool]]:
    """Holds the file `path` beside any others. It gives a function that tries to hold it alone, or else lets it go."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_SH)
        yield partial(try_lock, stream.fileno())

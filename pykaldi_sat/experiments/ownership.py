"""Which parts of an experiment's directory are the recipe's to overwrite."""

from collections.abc import Sequence
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.jobs.locks import try_lock
from pykaldi_sat.kaldi.text import read_lines, to_text, write_lines

_LEDGER = ".claimed"


def claim(exp: Path, folders: Sequence[str], inputs: Sequence[Path], lock: int) -> None:
    """Notes that these `folders` of `exp` are the recipe's, unless they hold the user's files or one of the `inputs`.

    `lock` is an open file in `exp`, which stays locked until the run and all that it started have ended.
    """
    require(try_lock(lock), f"another run is using {exp}; wait for it to end, or give another --exp")
    ledger = exp / _LEDGER
    ours = {to_text(line) for _, line in read_lines(ledger)} if ledger.exists() else set()
    for name in folders:
        folder = exp / name
        for path in inputs:
            require(
                not path.resolve().is_relative_to(folder.resolve()),
                f"{path} lies in {folder}, which this run would overwrite; give another --exp",
            )
        is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
        require(
            name in ours or is_free or _is_of_an_earlier_run(exp, name),
            f"{folder} was not made by the recipe, which would overwrite it; move it, or give another --exp",
        )
    write_lines(ledger, sorted(ours | set(folders)))


def _is_of_an_earlier_run(exp: Path, name: str) -> bool:
    """For a directory whose ledger is lost or that never had one.

    Steps leave marks that nobody else does. But users call steps too, and only the recipe makes the link `models`.
    """
    folder = exp / name
    if (folder / "models").is_symlink():
        return True
    if any((folder / own).exists() for own in ("system", "speakers")):
        return False
    marks = ["*/.copied"] if name.startswith("data/") else [".*.begun", "*/.*.begun", "*/*/.*.begun"]
    return any(any(folder.glob(mark)) for mark in marks)

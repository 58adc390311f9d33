"""Describe data directories or a protocol, what they share, and which systems they can train.

The first data directory is the background. It is an error if one of the named --systems cannot run.
"""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.errors import require
from pykaldi_sat.experiments.checks import check
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.systems.definitions import Catalogue


def run(
    *data: Path,
    systems: Annotated[str, "their names, separated by spaces; unset, all"] = "",
    thorough: Annotated[bool, "read all pipes, compressed audio and features, and not a sample"] = False,
    catalogue: Catalogue,
) -> None:
    text, lacks = check(data, systems.split(), catalogue, thorough)
    write_lines("-", [text, *[""] * bool(lacks), *(f"- {lack}" for lack in lacks)])
    require(not (systems and lacks), "".join(lacks[:1]))

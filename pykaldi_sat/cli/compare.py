"""Print each system's EER, and its difference from the first with a 95% interval from a bootstrap over speakers."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.comparison import compare


def run(
    protocol: Path, exp: Path, *systems: str, conditions: Annotated[str, "to average over; unset, all"] = ""
) -> None:
    print(compare(protocol, exp, systems, conditions.split()))

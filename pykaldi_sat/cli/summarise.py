"""Evaluate all systems of an experiment: write their metrics.json and det.png, and RESULTS.md. Print the EERs."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.summary import summarise
from pykaldi_sat.kaldi.text import write_lines


def run(
    protocol: Path,
    exp: Path,
    *,
    systems: Annotated[str, "those to print, of which the first is the baseline; unset, all"] = "",
    conditions: Annotated[str, "those to print; unset, all"] = "",
    report_dir: Annotated[Path | None, "also write CSV, LaTeX and plots of all systems here"] = None,
) -> None:
    write_lines("-", summarise(protocol, exp, systems.split(), conditions.split(), report_dir).splitlines())

"""Write REPORT.md and its figure from the runs of local/reproduce_matsui.sh."""

from pathlib import Path

from pykaldi_sat.experiments.matsui_report import MatsuiReport


def run(protocol: Path, exp: Path, *, variants: bool = True) -> None:
    MatsuiReport(exp).write((protocol / "synthetic").exists(), variants)

"""Write REPORT.md and its figures from the runs of local/reproduce_vogt.sh."""

from pathlib import Path

from pykaldi_sat.experiments.vogt_report import VogtReport


def run(protocol: Path, exp: Path, *, conditions: str = "", variants: bool = True) -> None:
    VogtReport(protocol, exp, conditions.split()).write((protocol / "synthetic").exists(), variants)

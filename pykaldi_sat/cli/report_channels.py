"""Write REPORT.md from a run of local/reproduce_*.sh --channels true. Each system is NAME, or NAME:BASELINE."""

from pathlib import Path

from pykaldi_sat.experiments.channel_report import write_channel_report


def run(protocol: Path, exp: Path, *systems: str) -> None:
    write_channel_report(protocol, exp, {name: base for name, _, base in (own.partition(":") for own in systems)})

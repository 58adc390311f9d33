"""Write RESULTS.md from the metrics of an experiment, and print its first table."""

from pathlib import Path

from pykaldi_sat.experiments.results import summarise


def run(protocol: Path, exp: Path, *, systems: str = "", conditions: str = "") -> None:
    print(summarise(protocol, exp, systems.split(), conditions.split()))

"""REPORT.md for either paper's systems on conditions in which the channel changes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pykaldi_sat.experiments.comparison import Comparison
from pykaldi_sat.experiments.results import INTERVAL_NOTE, SYNTHETIC_NOTE, table
from pykaldi_sat.experiments.summary import MEANS
from pykaldi_sat.kaldi.text import write_lines


def write_channel_report(protocol: Path, exp: Path, baselines: Mapping[str, str]) -> None:
    """`baselines` gives each system the one that it is measured against, or an empty name."""
    study = Comparison(protocol, exp)
    rows: dict[str, Sequence[str]] = {name: [name] for name in study.conditions}
    rows |= {label: names for label, names in MEANS.items() if set(names) <= set(study.conditions)}
    pairs = [(system, base) for system, base in baselines.items() if base]
    rates = ([label, *(study.figure(system, own) for system in baselines)] for label, own in rows.items())
    gaps = (
        [label, *((study.figure(system, own) - study.figure(base, own)).with_interval for system, base in pairs)]
        for label, own in rows.items()
    )
    sections = [
        "# When the channel changes",
        *[SYNTHETIC_NOTE] * (protocol / "synthetic").exists(),
        f"EER is in percent, with one threshold for all speakers. {INTERVAL_NOTE}",
        table(["condition", *baselines], rates),
        table(["condition", *(f"{system} - {base}" for system, base in pairs)], gaps),
    ]
    write_lines(exp / "REPORT.md", ["\n\n".join(sections)])

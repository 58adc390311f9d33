"""RESULTS.md, and the Markdown tables that all reports are made of."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from pykaldi_sat.experiments.comparison import Comparison
from pykaldi_sat.experiments.protocol import DURATION_CONDITIONS, read_conditions
from pykaldi_sat.kaldi.text import read_json, write_lines

SYNTHETIC_NOTE = (
    "The corpus is synthetic. These figures show that the recipe runs, and say nothing of accuracy on speech."
)
INTERVAL_NOTE = "Brackets hold the 95% interval of a difference, from a paired bootstrap over speakers."
_TABLES = (
    ("eer", "EER (%)", ".2f"),
    ("eer_per_speaker", "EER (%) with a threshold for each speaker", ".2f"),
    ("min_dcf_sre08", "Minimum DCF at the SRE 2006 and 2008 costs, not normalised", ".4f"),
    ("min_dcf", "Minimum DCF at a target prior of 0.01, normalised as in Kaldi", ".3f"),
    ("actual_dcf", "Actual DCF at the same prior; only calibrated scores can do well", ".3f"),
    ("cllr", "Cllr; only calibrated scores can do well", ".3f"),
    ("min_cllr", "Minimum Cllr", ".3f"),
)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned, so that it reads as well in a terminal. Names stay text, whatever Markdown they hold."""
    cells = [[re.sub(r"([\\|<*`]|\](?=\())", r"\\\1", str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def condition_groups(conditions: Sequence[str]) -> dict[str, list[str]]:
    """Each condition alone, and after each family that is complete, its mean."""
    groups = {name: [name] for name in conditions}
    families = {"duration mean": list(DURATION_CONDITIONS), "multi mean": ["multi1", "multi2", "multi3"]}
    return groups | {name: members for name, members in families.items() if set(members) <= groups.keys()}


def summarise(protocol: Path, exp: Path, systems: Sequence[str], wanted: Sequence[str]) -> str:
    """The file covers every system and condition in `exp` that is named. Returns its first section."""
    conditions = [condition.name for condition in read_conditions(protocol, wanted)]
    metrics = {(s, c): read_json(exp / s / c / "metrics.json") for s in systems for c in conditions}

    def cell(system: str, members: list[str], name: str, layout: str) -> str:
        values = [metrics[system, condition].get(name) for condition in members]
        return "-" if None in values else format(fmean(values), layout)  # type: ignore[arg-type]

    groups = condition_groups(conditions)
    sections = [
        f"## {title}\n\n"
        + table(["system", *groups], ([s, *(cell(s, own, name, layout) for own in groups.values())] for s in systems))
        for name, title, layout in _TABLES
    ]
    if (protocol / "session2book").exists() and all("eer" in own for own in metrics.values()):
        study = Comparison(protocol, exp, conditions)
        across = {(s, c): study.eer(s, c, "other book") for s in systems for c in conditions}
        rows = (
            [s, *(f"{fmean(across[s, c] for c in own):.2f}".replace("nan", "-") for own in groups.values())]
            for s in systems
        )
        sections.insert(1, "## EER (%) of the targets across books\n\n" + table(["system", *groups], rows))
    if (protocol / "synthetic").exists():
        sections[0] = f"{SYNTHETIC_NOTE}\n\n{sections[0]}"
    write_lines(exp / "RESULTS.md", ["\n\n".join(["# Results", *sections])])
    return sections[0]


def compare(protocol: Path, exp: Path, systems: Sequence[str], wanted: Sequence[str]) -> str:
    study = Comparison(protocol, exp, wanted)
    figures = [study.figure(system, list(study.conditions)) for system in systems]
    gaps = ["", *((figure - figures[0]).with_interval for figure in figures[1:])]
    return table(["system", "mean EER (%)", f"less that of {systems[0]}"], zip(systems, figures, gaps, strict=True))

"""The tables that all reports are made of. Names stay text in each form, whatever characters they hold."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

SYNTHETIC_NOTE = (
    "The corpus is synthetic. These figures show that the recipe runs, and say nothing of accuracy on speech."
)
INTERVAL_NOTE = "Brackets hold the 95% interval of a difference, from a paired bootstrap over speakers."
OVERLAP_NOTES = "shared/overlap.json"  # in an experiment: what the data check found of each evaluation set

_MARKDOWN_SPECIALS = re.compile(r"[\\|<*`~$]|\](?=[(\[])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_LATEX_SPECIALS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def markdown(text: object) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", " ".join(str(text).splitlines()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown, and aligned, so that it reads as well in a terminal."""
    cells = [list(map(markdown, row)) for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in cells)


def latex_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A `table` that needs no package."""

    def escaped(text: object) -> str:
        return re.sub("-(?=-)", "-{}", " ".join(str(text).split()).translate(_LATEX_SPECIALS))

    first, *others = (" & ".join(map(escaped, row)) + r" \\" for row in (header, *rows))
    opening = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{escaped(caption)}}}"]
    body = [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\hline", first, r"\hline", *others, r"\hline"]
    return "\n".join([*opening, *body, r"\end{tabular}", r"\end{table}"])


def csv_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A text that a spreadsheet would run as a formula gets a `'` in front."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]
        for row in (header, *rows)
    )
    return stream.getvalue().removesuffix("\n")

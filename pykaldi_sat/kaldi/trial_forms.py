"""The forms in which toolkits write trial lists and score files, and how a file's first lines tell them apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.text import to_text

Wanted = Literal["label", "score"]

LABELS = {
    **dict.fromkeys((b"target", b"tgt", b"1", b"true"), 1.0),
    **dict.fromkeys((b"nontarget", b"non-target", b"imp", b"impostor", b"0", b"false"), 0.0),
}
_WITH_BOTH = ("model test label score", "model test score label", "label model test score")
_FORMS = {
    "label": ("model test", "model test label", "label model test", *_WITH_BOTH),
    "score": ("model test score", "score model test", *_WITH_BOTH),
}
_HEADINGS = {
    **dict.fromkeys((b"modelid", b"model", b"enroll", b"enrol", b"enrollment", b"enrolment"), "model"),
    **dict.fromkeys((b"segmentid", b"segment", b"test"), "test"),
    **dict.fromkeys((b"targettype", b"label"), "label"),
    **dict.fromkeys((b"llr", b"score"), "score"),
    b"side": "side",
}


@dataclass(frozen=True)
class Form:
    columns: tuple[str, ...]  # model, test, label, score, side, or the heading of a column that we do not need
    separator: bytes | None = None  # unset, white space
    has_header: bool = False
    is_open: bool = False  # further columns may follow, as in the trials of Kaldi's sre08

    def __str__(self) -> str:
        return " ".join(self.columns).replace("label", "target|nontarget")

    def rows(self, lines: Sequence[bytes]) -> list[list[bytes]]:
        """The fields of each line that is not blank."""
        if self.separator is None:
            return list(filter(None, map(bytes.split, lines)))
        trimmed = filter(None, (line.rstrip(self.separator + b' \t"') for line in lines))
        return [[field.strip(b' \t"') for field in line.split(self.separator)] for line in trimmed]

    def allows(self, width: int) -> bool:
        """Whether a line may have this many fields. Under a header, the last cells may be empty."""
        is_table = self.has_header and self.separator is not None
        return self.is_open or width == len(self.columns) or (is_table and width < len(self.columns))


def find_form(path: Path, lines: Sequence[bytes], wanted: Wanted) -> Form:
    """The form of a trial list (`wanted` is "label") or of a score file, from its first lines, none of them blank."""
    first = lines[0].strip()
    if form := _header(path, lines[0], wanted):
        return form
    is_one_word = len(first.split()) == 1  # or else any comma is part of a key
    separator = next((mark for mark in (b";", b",") if is_one_word and mark in first), None)
    rows = Form((), separator).rows(lines) or [[first]]
    third = rows[0][2].lower() if len(rows[0]) > 2 else b""
    if wanted == "label" and third in (b"target", b"nontarget"):
        return Form(("model", "test", "label"), separator, is_open=True)
    forms = [Form(tuple(form.split()), separator) for form in _FORMS[wanted]]
    fitting = [form for form in forms if _fits(form, rows[0])]
    require(
        fitting,
        f"{path}:1: '{to_text(first)[:80]}' is in no known form; keep only the columns "
        f"'model test {'target|nontarget' if wanted == 'label' else 'score'}', or name them in a first line",
    )
    if fitting[0].columns == ("model", "test", "score"):  # Kaldi's form wins, since its keys may be numbers
        return fitting[0]
    # If none fits every line, reading names the line that is at fault.
    likely = fitting if len(fitting) == 1 else [form for form in fitting if all(_fits(form, row) for row in rows)]
    require(
        len(likely) < 2,
        f"{path} could be {' or '.join(repr(' '.join(form.columns)) for form in likely)}; "
        "put the right one of these above it as its first line",
    )
    return (likely or fitting)[0]


def _header(path: Path, line: bytes, wanted: Wanted) -> Form | None:
    """The form that a line names, if it is a header."""
    for separator in (b"\t", b";", b",", None):
        words = [word for row in Form((), separator).rows([line]) for word in row]
        named = [_HEADINGS.get(word.lower().replace(b"_", b""), to_text(word)) for word in words]
        if {"model", "test"} <= set(named) and not any(_is_label(word) or _is_score(word) for word in words):
            require(len(set(named)) == len(named), f"{path}: two columns of the header mean the same; remove one")
            require(
                wanted in named or (wanted == "label" and set(named) <= {"model", "test", "side", "score"}),
                f"{path}: no column of the header is the {wanted}; call it '{wanted}'",
            )
            return Form(tuple(named), separator, has_header=True)
    return None


def _is_label(word: bytes) -> bool:
    return word.lower() in LABELS


def _is_score(word: bytes) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _fits(form: Form, row: Sequence[bytes]) -> bool:
    checks: dict[str, Callable[[bytes], bool]] = {"label": _is_label, "score": _is_score}
    return len(row) == len(form.columns) and all(
        checks[name](word) for name, word in zip(form.columns, row, strict=True) if name in checks
    )

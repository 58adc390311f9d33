"""Trial lists and score files. We read every form of trial_forms.py, and write Kaldi's `model test score`."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from operator import itemgetter
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import read_line_chunks, to_bytes, to_text
from pykaldi_sat.kaldi.trial_forms import LABELS, Form, Wanted, find_form

log = logging.getLogger(__name__)

_SIDES = {b"a": b"", b"b": b"_B"}
_AUDIO_SUFFIX = re.compile(r"\.(wav|flac|m4a|mp3|ogg|opus|sph)$", re.IGNORECASE)
_LINES_A_WRITE = 1 << 14


@dataclass(frozen=True)
class Trials:
    """Keys are kept once and trials as indices, so that ten million fit in little memory."""

    source: Path
    models: list[str]
    tests: list[str]
    model_ids: np.ndarray  # (N,)
    test_ids: np.ndarray  # (N,)
    values: np.ndarray | None  # (N,) 1 for a target and 0 otherwise, or a score

    def __len__(self) -> int:
        return len(self.model_ids)

    def name(self, trial: int | np.integer) -> str:
        return f"{self.models[self.model_ids[trial]]} {self.tests[self.test_ids[trial]]}"

    @property
    def codes(self) -> np.ndarray:
        """One integer for each pair of keys."""
        return self.model_ids.astype(np.int64) * len(self.tests) + self.test_ids

    @property
    def is_target(self) -> np.ndarray:
        require(self.values is not None, f"{self.source} has no labels; add target or nontarget to each line")
        return np.asarray(self.values) == 1


def read_trials(path: Path) -> Trials:
    """A trial list in any known form. Its `values` are the labels, or None if it has none."""
    trials, columns = _read(path, "label")
    return replace(trials, values=columns.get("label"))


def read_score_file(path: Path) -> Trials:
    """A score file in any known form. Its `values` are the scores."""
    return _read_scored(path)[0]


def read_scores(path: Path, trials: Trials) -> np.ndarray:
    """(N,) the score of each trial, joined by key. Scores of other trials are ignored."""
    scored, labels = _read_scored(path)
    models = _positions(trials.models, scored.models)[trials.model_ids]
    tests = _positions(trials.tests, scored.tests)[trials.test_ids]
    wanted, codes = np.where((models < 0) | (tests < 0), -1, models * len(scored.tests) + tests), scored.codes
    found: slice | np.ndarray = slice(None)
    if not np.array_equal(wanted, codes):
        order = np.argsort(codes)
        found = order[np.searchsorted(codes[order], wanted).clip(max=len(codes) - 1)]
    if len(missing := np.flatnonzero(codes[found] != wanted)):
        raise InputError(
            f"{path} lacks {len(missing)} trial(s) of {trials.source}, first {trials.name(missing[0])}; score them all"
        )
    if labels is not None and trials.values is not None and (differs := labels[found] != trials.values).any():
        raise InputError(
            f"{path} and {trials.source} label {differs.sum()} trial(s) differently, first "
            f"{trials.name(int(differs.argmax()))}; correct either, or keep only 'model test score'"
        )
    return np.asarray(scored.values)[found]


def plain_key(key: str) -> str:
    """VoxCeleb's `a/b/c.wav` and SpeechBrain's `a/b/c` as Kaldi writes them: `a-b-c`."""
    return _AUDIO_SUFFIX.sub("", key).replace("/", "-")


def write_scores(name: str | Path, trials: Trials, scores: np.ndarray) -> None:
    models, tests = (np.array([to_bytes(key) for key in keys], object) for keys in (trials.models, trials.tests))
    with open_output(name) as stream:
        for start in range(0, len(trials), _LINES_A_WRITE):
            part = slice(start, start + _LINES_A_WRITE)
            model_ids, test_ids = trials.model_ids[part], trials.test_ids[part]
            columns = models[model_ids], tests[test_ids], scores[part]
            rows = np.column_stack(columns)
            stream.write(b"%s %s %.7g\n" * len(rows) % tuple(rows.ravel().tolist()))


def _positions(keys: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Where each key is in `among`, or -1. If none is there as it stands, plain keys are compared."""
    index = {key: position for position, key in enumerate(among)}
    if index.keys().isdisjoint(keys):
        plain, plain_index = list(map(plain_key, keys)), {plain_key(key): index[key] for key in among}
        if len(set(plain)) == len(keys) and len(plain_index) == len(among):
            keys, index = plain, plain_index
    return np.array([index.get(key, -1) for key in keys], np.int64)


def _read_scored(path: Path) -> tuple[Trials, np.ndarray | None]:
    """The scores, and the labels if the file has those too."""
    scored, columns = _read(path, "score")
    scores = columns["score"]
    if len(bad := np.flatnonzero(~np.isfinite(scores))):
        raise InputError(f"{path}: the score of {scored.name(bad[0])} is not finite; score it again")
    require(
        not (scores.any() and np.isin(scores, (0, 1)).all() and not scores.all()),
        f"{path} has only 0 and 1 for scores, as labels are; give the score file, or write decisions as -1 and 1",
    )
    return replace(scored, values=scores), columns.get("label")


def _read(path: Path, wanted: Wanted) -> tuple[Trials, dict[str, np.ndarray]]:
    """The pairs of keys, and the file's "label" and "score" columns, as far as it has them."""
    numbers = {side: defaultdict[bytes, int](count().__next__) for side in ("model", "test")}
    form, chunks = None, []
    for first, lines in read_line_chunks(path):
        if form is None:
            if not (filled := list(filter(bytes.strip, lines))):
                continue
            form = find_form(path, filled, wanted)
            if form.has_header:
                lines[lines.index(filled[0])] = b""
        try:
            chunks.append(_columns(form, lines, numbers))
        except LookupError, ValueError:
            for number, line in enumerate(lines, first):  # the slow way, to name the line
                try:
                    _columns(form, [line], numbers)
                except LookupError, ValueError:
                    raise InputError(f"{path}:{number}: expected '{form}', found '{to_text(line)[:80]}'") from None
    require(numbers["model"], f"{path} is empty; expected lines of 'model test {wanted}'")
    columns = {name: np.concatenate([chunk.pop(name) for chunk in chunks]) for name in list(chunks[0])}
    models, tests = ([to_text(key) for key in keys] for keys in numbers.values())
    trials = Trials(path, models, tests, columns.pop("model"), columns.pop("test"), None)
    return _without_repeats(trials, columns)


def _columns(form: Form, lines: Sequence[bytes], numbers: dict[str, defaultdict[bytes, int]]) -> dict[str, np.ndarray]:
    """Each column of the lines as an array, with keys as their `numbers`. Raises LookupError or ValueError."""
    rows = form.rows(lines)
    if not all(map(form.allows, set(map(len, rows)))):
        raise ValueError
    words: dict[str, Iterator[bytes]] = {name: map(itemgetter(n), rows) for n, name in enumerate(form.columns)}
    if "side" in words:  # NIST's second side of a call is another recording
        words["test"] = map(lambda key, side: key + _SIDES[side.lower()], words["test"], words["side"], strict=True)
    arrays: dict[str, np.ndarray]
    arrays = {side: np.fromiter(map(numbers[side].__getitem__, words[side]), np.int32, len(rows)) for side in numbers}
    if [keys.pop(b"") for keys in numbers.values() if b"" in keys]:  # an empty cell
        raise ValueError
    if "label" in words:
        arrays["label"] = np.fromiter(map(LABELS.__getitem__, map(bytes.lower, words["label"])), float, len(rows))
    if "score" in words:
        arrays["score"] = np.fromiter(map(float, words["score"]), float, len(rows))
    return arrays


def _without_repeats(trials: Trials, columns: dict[str, np.ndarray]) -> tuple[Trials, dict[str, np.ndarray]]:
    """Published lists repeat some lines, and so do the scores of them. Such a line counts once."""
    if np.diff(np.sort(trials.codes)).all():
        return trials, columns
    _, firsts, groups = np.unique(trials.codes, return_index=True, return_inverse=True)
    for name, values in columns.items():
        if (differs := ~np.isclose(values, values[firsts[groups]], equal_nan=True)).any():
            raise InputError(
                f"{trials.source}: {trials.name(int(differs.argmax()))} appears twice, with two {name}s; keep one line"
            )
    log.warning("%s repeats %d trial(s); each counts once", trials.source, len(trials) - len(firsts))
    kept = np.sort(firsts)
    trials = replace(trials, model_ids=trials.model_ids[kept], test_ids=trials.test_ids[kept])
    return trials, {name: values[kept] for name, values in columns.items()}

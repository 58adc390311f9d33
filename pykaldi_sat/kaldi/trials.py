"""Trial lists (`model test [target|nontarget] ...`) and score files (`model test score`)."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import read_line_chunks, to_bytes, to_text

_LABELS = {b"target": 1.0, b"nontarget": 0.0}
_LINES_A_WRITE = 1 << 14


@dataclass(frozen=True)
class Trials:
    """Keys are kept once and trials as indices, so that ten million fit in little memory."""

    source: Path
    models: list[str]
    tests: list[str]
    model_ids: np.ndarray  # (N,)
    test_ids: np.ndarray  # (N,)
    values: np.ndarray | None  # (N,) the third column: 1 for a target and 0 otherwise, or a score

    def __len__(self) -> int:
        return len(self.model_ids)

    def name(self, trial: int) -> str:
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
    return _read(path, lambda words: map(_LABELS.__getitem__, map(bytes.lower, words)), "target|nontarget")


def read_score_file(path: Path) -> Trials:
    scored = _read(path, lambda words: map(float, words), "score")
    require(scored.values is not None, f"{path} has no scores; expected 'model test score'")
    if len(bad := np.flatnonzero(~np.isfinite(np.asarray(scored.values)))):
        raise InputError(f"{path}: the score of {scored.name(bad[0])} is not finite; score it again")
    return scored


def read_scores(path: Path, trials: Trials) -> np.ndarray:
    """The score of each trial, joined by key. Scores of other trials are ignored."""
    scored = read_score_file(path)
    models = _positions(trials.models, scored.models)[trials.model_ids]
    tests = _positions(trials.tests, scored.tests)[trials.test_ids]
    wanted, codes = np.where((models < 0) | (tests < 0), -1, models * len(scored.tests) + tests), scored.codes
    if np.array_equal(wanted, codes):
        return np.asarray(scored.values)
    order = np.argsort(codes)
    found = order[np.searchsorted(codes[order], wanted).clip(max=len(codes) - 1)]
    if len(missing := np.flatnonzero(codes[found] != wanted)):
        raise InputError(
            f"{path} lacks {len(missing)} trial(s) of {trials.source}, first {trials.name(missing[0])}; score them all"
        )
    return np.asarray(scored.values)[found]


def write_scores(name: str | Path, trials: Trials, scores: np.ndarray) -> None:
    models, tests = (np.array([to_bytes(key) for key in keys], object) for keys in (trials.models, trials.tests))
    with open_output(name) as stream:
        for start in range(0, len(trials), _LINES_A_WRITE):
            part = slice(start, start + _LINES_A_WRITE)
            rows = np.column_stack([models[trials.model_ids[part]], tests[trials.test_ids[part]], scores[part]])
            stream.write(b"%s %s %.7g\n" * len(rows) % tuple(rows.ravel().tolist()))


def _positions(keys: Sequence[str], among: Sequence[str]) -> np.ndarray:
    index = {key: position for position, key in enumerate(among)}
    return np.array([index.get(key, -1) for key in keys], np.int64)


def _read(path: Path, convert: Callable[[Iterator[bytes]], Iterator[float]], third: str) -> Trials:
    indices = [defaultdict[bytes, int](count().__next__) for _ in range(2)]
    chunks: list[list[np.ndarray]] = []
    has_third = None

    def columns(rows: list[list[bytes]]) -> list[np.ndarray]:
        keys = [map(index.__getitem__, map(itemgetter(n), rows)) for n, index in enumerate(indices)]
        arrays = [np.fromiter(ids, np.int32, len(rows)) for ids in keys]
        if has_third:
            return [*arrays, np.fromiter(convert(map(itemgetter(2), rows)), np.float64, len(rows))]
        if max(map(len, rows)) > 2:
            raise ValueError
        return arrays

    for first, lines in read_line_chunks(path):
        if not (rows := list(filter(None, map(bytes.split, lines)))):
            continue
        has_third = len(rows[0]) > 2 if has_third is None else has_third
        try:
            chunks.append(columns(rows))
        except (LookupError, ValueError):
            for number, line in enumerate(lines, first):  # the slow way, to name the line
                try:
                    _ = line.split() and columns([line.split()])
                except (LookupError, ValueError):
                    form = f"model test {third}" if has_third else "model test"
                    raise InputError(f"{path}:{number}: expected '{form}', found '{to_text(line)[:80]}'") from None
    require(chunks, f"{path} is empty; expected lines of 'model test {third}'")
    model_ids, test_ids, *values = map(np.concatenate, zip(*chunks, strict=True))
    models, tests = ([to_text(key) for key in index] for index in indices)
    trials = Trials(path, models, tests, model_ids, test_ids, values[0] if values else None)
    codes = np.sort(trials.codes)
    if len(twice := codes[1:][codes[1:] == codes[:-1]]):
        raise InputError(
            f"{path}: {trials.name(int(np.argmax(trials.codes == twice[0])))} appears twice; keep one line"
        )
    return trials

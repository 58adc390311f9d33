"""Figures of the systems in an experiment, with intervals from a paired bootstrap over speakers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pykaldi_sat.errors import require
from pykaldi_sat.experiments.protocol import Condition, read_conditions
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import read_map
from pykaldi_sat.kaldi.trials import Trials, read_scores, read_trials
from pykaldi_sat.scoring.bootstrap import draw_speakers, interval, resampled_curves
from pykaldi_sat.scoring.metrics import SRE08, Detection, eers_by_model, equal_error_rate

Measure = Literal["eer", "eer_per_speaker", "min_dcf"]
Targets = Literal["all", "same book", "other book"]


@dataclass(frozen=True)
class Figure:
    value: float
    samples: np.ndarray  # (draws,)
    digits: int

    def __str__(self) -> str:
        return "-" if np.isnan(self.value) else f"{self.value:.{self.digits}f}"

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure(self.value - other.value, self.samples - other.samples, self.digits)

    @property
    def with_interval(self) -> str:
        if np.isnan(self.value):
            return "-"
        value, low, high = (f"{number:+.{self.digits}f}" for number in (self.value, *interval(self.samples)))
        return f"{value} [{low}, {high}]"

    @property
    def verdict(self) -> str:
        """On a claim that this difference is below zero."""
        low, high = interval(self.samples)
        return "holds" if high < 0 else "fails" if low > 0 else "not shown"


class Comparison:
    def __init__(self, protocol: Path, exp: Path, conditions: Sequence[str] = ()) -> None:
        self.protocol, self.exp = protocol, exp
        self.conditions = {condition.name: condition for condition in read_conditions(protocol, conditions)}
        self.trials = {name: read_trials(protocol / "trials" / name) for name in self.conditions}
        sets = {name for c in self.conditions.values() for name in (c.enroll, c.test)}
        self.data = {name: DataDir(protocol / "data" / name, labelled=False) for name in sets}
        self.books = read_map(protocol / "session2book") if (protocol / "session2book").exists() else {}
        self._scores: dict[tuple[str, str], np.ndarray] = {}
        self._figures: dict[tuple[str, str, Targets], dict[Measure, tuple[float, np.ndarray]]] = {}

    @cached_property
    def people(self) -> dict[tuple[str, str], int]:
        """A number for each (set, speaker label). Labels are one person if a recording or a target trial joins them."""
        nodes = defaultdict[tuple[str, str], int](count().__next__)
        recorded = [
            (nodes[name, speaker], nodes["", data.segments[key].recording])
            for name, data in sorted(self.data.items())
            for key, speaker in data.utt2spk.items()
        ]
        pairs = []
        for condition in self.conditions.values():
            trials = self.trials[condition.name]
            models, tests = (np.array([nodes[label] for label in side]) for side in self._labels(condition, trials))
            pairs.append(np.column_stack([models[trials.model_ids], tests[trials.test_ids], trials.is_target]))
        first, second, is_target = np.concatenate(pairs).T
        same = np.column_stack([first, second])[is_target == 1]
        for links in (np.vstack([same, recorded]), same):
            graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (len(nodes), len(nodes)))
            numbers = connected_components(graph, directed=False)[1]
            if not (numbers[first] == numbers[second])[is_target == 0].any():  # or else people share recordings
                break
        return {label: int(numbers[node]) for label, node in nodes.items()}

    def _labels(self, condition: Condition, trials: Trials) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
        speakers = self.data[condition.test].utt2spk
        require(
            speakers.keys() >= set(trials.tests), f"{trials.source} must name utterances as its tests to be compared"
        )
        return [(condition.enroll, key) for key in trials.models], [
            (condition.test, speakers[key]) for key in trials.tests
        ]

    @cached_property
    def _draws(self) -> np.ndarray:
        return draw_speakers(max(self.people.values()) + 1)

    def scores(self, system: str, condition: str) -> np.ndarray:
        if (system, condition) not in self._scores:
            self._scores[system, condition] = read_scores(
                self.exp / system / condition / "scores", self.trials[condition]
            )
        return self._scores[system, condition]

    def kept(self, name: str, targets: Targets) -> np.ndarray:
        """Every nontarget, and the targets whose test is (or is not) from a book that the model was enrolled on."""
        trials, condition = self.trials[name], self.conditions[name]
        kept = np.ones(len(trials), bool)
        if targets != "all":
            enrolled, sessions = defaultdict(set), self.data[condition.enroll].session_names
            for key, speaker in self.data[condition.enroll].utt2spk.items():
                enrolled[speaker].add(self.books.get(sessions[key], sessions[key]))
            sessions = self.data[condition.test].session_names
            for trial in np.flatnonzero(trials.is_target):
                book = self.books.get(sessions.get(test := trials.tests[trials.test_ids[trial]], test))
                kept[trial] = (book in enrolled[trials.models[trials.model_ids[trial]]]) == (targets == "same book")
        return kept

    def eer(self, system: str, name: str, targets: Targets) -> float:
        """In percent, without the cost of a bootstrap. NaN if there are no such targets."""
        kept = self.kept(name, targets)
        is_target = self.trials[name].is_target[kept]
        return 100 * Detection.of(self.scores(system, name)[kept], is_target).eer if is_target.any() else np.nan

    def _measure(self, system: str, name: str, targets: Targets) -> dict[Measure, tuple[float, np.ndarray]]:
        trials, kept = self.trials[name], self.kept(name, targets)
        scores, is_target, models = self.scores(system, name)[kept], trials.is_target[kept], trials.model_ids[kept]
        if not is_target.any():
            return defaultdict(lambda: (np.nan, np.full(len(self._draws), np.nan)))
        owners, speakers = (
            np.array([self.people[label] for label in side]) for side in self._labels(self.conditions[name], trials)
        )
        detection = Detection.of(scores, is_target)
        curves = resampled_curves(scores, is_target, owners[models], speakers[trials.test_ids[kept]], self._draws)
        # With a threshold for each speaker, the draws choose the customers, and their impostors stay.
        by_model = eers_by_model(scores, is_target, models)
        weights, rates = self._draws[:, owners[list(by_model)]] + 1e-6, 100 * np.array(list(by_model.values()))
        return {
            "eer": (100 * detection.eer, 100 * equal_error_rate(*curves)),
            "min_dcf": (detection.min_dcf(SRE08), SRE08.of(*curves).min(axis=1)),
            "eer_per_speaker": (float(rates.mean()), weights @ rates / weights.sum(axis=1)),
        }

    def figure(
        self, system: str, conditions: Sequence[str], measure: Measure = "eer", targets: Targets = "all"
    ) -> Figure:
        """The mean over the conditions."""
        for name in conditions:
            if (system, name, targets) not in self._figures:
                self._figures[system, name, targets] = self._measure(system, name, targets)
        values, samples = zip(*(self._figures[system, name, targets][measure] for name in conditions), strict=True)
        return Figure(float(np.mean(values)), np.mean(samples, axis=0), 4 if measure == "min_dcf" else 2)

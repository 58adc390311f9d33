"""Figures of the systems in an experiment, with intervals from a paired bootstrap over speakers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np

from pykaldi_sat.experiments.figures import MEASURES, Evaluator, Figure
from pykaldi_sat.experiments.people import connected
from pykaldi_sat.experiments.protocol import read_conditions
from pykaldi_sat.experiments.results import table
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import read_map
from pykaldi_sat.kaldi.trials import read_scores, read_trials
from pykaldi_sat.scoring.bootstrap import draw_speakers
from pykaldi_sat.scoring.metrics import Detection

Measure = Literal["eer", "eer_per_speaker", "min_dcf_sre08", "cllr", "sure_impostors"]
Targets = Literal["all", "same book", "other book"]


class Comparison:
    """The scores in `exp/<system>/<condition>/` on the named conditions of a protocol, or on all of them."""

    def __init__(self, protocol: Path, exp: Path, conditions: Sequence[str] = ()) -> None:
        self.protocol, self.exp = protocol, exp
        self.conditions = {condition.name: condition for condition in read_conditions(protocol, conditions)}
        self.trials = {name: read_trials(protocol / "trials" / name) for name in self.conditions}
        sets = {name for c in self.conditions.values() for name in (c.enroll, c.test)}
        self.data = {name: DataDir(protocol / "data" / name, labelled=False) for name in sets}
        self.books = read_map(protocol / "session2book") if (protocol / "session2book").exists() else {}
        self._scores: dict[tuple[str, str], np.ndarray] = {}
        self._figures: dict[tuple[str, str, Targets], dict[str, Figure]] = {}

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
        for name, trials in self.trials.items():
            if trials.values is not None:
                models, tests = (np.array([nodes[label] for label in side], np.int32) for side in self._labels(name))
                pairs.append((models[trials.model_ids], tests[trials.test_ids], trials.is_target))
        first, second, is_target = map(np.concatenate, zip(*pairs, strict=True))
        same = np.column_stack([first[is_target], second[is_target]])
        for links in (np.vstack([same, recorded]), same):
            numbers = connected(links[:, 0], links[:, 1], len(nodes))
            if not (numbers[first] == numbers[second])[~is_target].any():  # or else people share recordings
                break
        return {label: int(numbers[node]) for label, node in nodes.items()}

    def _labels(self, name: str) -> list[list[tuple[str, str]]]:
        """The (set, speaker label) of each model, and of each test. Either may be a speaker or an utterance."""
        condition, trials = self.conditions[name], self.trials[name]
        sides = []
        for data, keys in ((condition.enroll, trials.models), (condition.test, trials.tests)):
            speakers = self.data[data].utt2spk | {speaker: speaker for speaker in self.data[data].utt2spk.values()}
            sides.append([(data, speakers.get(key, key)) for key in keys])
        return sides

    @cached_property
    def _draws(self) -> np.ndarray:
        return draw_speakers(max(self.people.values()) + 1)

    def evaluator(self, name: str) -> Evaluator:
        """Of a labelled condition. All conditions share their draws, so that their figures can be averaged."""
        owners, speakers = (np.array([self.people[label] for label in side], np.int32) for side in self._labels(name))
        return Evaluator(self.trials[name], owners, speakers, self._draws)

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

    def _measure(self, system: str, name: str, targets: Targets) -> dict[str, Figure]:
        trials, kept = self.trials[name], self.kept(name, targets)
        is_target = trials.is_target[kept]
        if not is_target.any():
            return dict.fromkeys(MEASURES, Figure(np.nan, np.full(len(self._draws), np.nan), 2))
        trials = replace(trials, model_ids=trials.model_ids[kept], test_ids=trials.test_ids[kept], values=is_target)
        return replace(self.evaluator(name), trials=trials).measure(self.scores(system, name)[kept]).figures

    def figure(
        self, system: str, conditions: Sequence[str], measure: Measure = "eer", targets: Targets = "all"
    ) -> Figure:
        """The mean over the conditions."""
        for name in conditions:
            if (system, name, targets) not in self._figures:
                self._figures[system, name, targets] = self._measure(system, name, targets)
        return Figure.mean([self._figures[system, name, targets][measure] for name in conditions])


def compare(protocol: Path, exp: Path, systems: Sequence[str], wanted: Sequence[str]) -> str:
    """A table of each system's mean EER over the wanted conditions, and its difference from the first system's."""
    study = Comparison(protocol, exp, wanted)
    figures = [study.figure(system, list(study.conditions)) for system in systems]
    gaps = ["", *((figure - figures[0]).with_interval for figure in figures[1:])]
    return table(["system", "mean EER (%)", f"less that of {systems[0]}"], zip(systems, figures, gaps, strict=True))

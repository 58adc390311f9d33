"""Every figure of a system on one trial list, each with its values under a bootstrap over speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pykaldi_sat.experiments.evaluation import detection_of, metrics_of, operating_points
from pykaldi_sat.experiments.people import connected
from pykaldi_sat.kaldi.trials import Trials
from pykaldi_sat.scoring.bootstrap import Resampled, interval, resampled_curve
from pykaldi_sat.scoring.metrics import KALDI, SRE08, SURE, Costs, Detection, eers_by_model, top_choices

# The heading of each measure, and its digits after the point.
MEASURES = {
    "eer": ("EER (%)", 2),
    "min_dcf": ("min DCF", 3),
    "actual_dcf": ("actual DCF", 3),
    "cllr": ("Cllr", 3),
    "sure_impostors": (f"impostors above {SURE} (%)", 2),
    "eer_per_speaker": ("EER per speaker (%)", 2),
    "min_dcf_sre08": ("min DCF, SRE08", 4),
    "actual_dcf_sre08": ("actual DCF, SRE08", 4),
    "min_cllr": ("min Cllr", 3),
    "closed_set": ("closed-set identification (%)", 2),
    "open_set": ("open-set identification (%)", 2),
    "eer_threshold": ("threshold at the EER", 3),
    "min_dcf_threshold": ("threshold at min DCF", 3),
    "min_dcf_sre08_threshold": ("threshold at min DCF, SRE08", 3),
}
OPEN_SET_FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class Figure:
    """NaN stands for a value, or samples, that cannot be had."""

    value: float
    samples: np.ndarray  # (draws,)
    digits: int

    @classmethod
    def mean(cls, figures: Sequence[Figure]) -> Figure:
        values, samples = [figure.value for figure in figures], [figure.samples for figure in figures]
        return cls(float(np.mean(values)), np.mean(samples, axis=0), figures[0].digits)

    def __str__(self) -> str:
        return "-" if np.isnan(self.value) else f"{self.value:.{self.digits}f}"

    def __sub__(self, other: Figure) -> Figure:
        return Figure(self.value - other.value, self.samples - other.samples, self.digits)

    def bracketed(self, sign: str = "") -> str:
        """`value [low, high]`. With the sign "+", positive numbers show theirs."""
        if np.isnan(self.value):
            return "-"
        value, low, high = (f"{number:{sign}z.{self.digits}f}" for number in (self.value, *interval(self.samples)))
        return value if np.isnan(self.samples).any() else f"{value} [{low}, {high}]"

    @property
    def with_interval(self) -> str:
        """Of a difference."""
        return self.bracketed("+")

    @property
    def verdict(self) -> str:
        """On a claim that this difference is below zero."""
        low, high = interval(self.samples)
        return "holds" if high < 0 else "fails" if low > 0 else "not shown"


@dataclass(frozen=True)
class Result:
    detection: Detection
    metrics: dict[str, Any]  # as in metrics.json
    figures: dict[str, Figure]  # one for each of MEASURES


@dataclass(frozen=True)
class Evaluator:
    """Measures any number of systems on one labelled trial list, all under the same draws."""

    trials: Trials
    owners: np.ndarray  # (models,) the person behind each model, as a number
    speakers: np.ndarray  # (tests,) the same for each test
    draws: np.ndarray  # from draw_speakers
    costs: Costs = KALDI  # of min_dcf and actual_dcf

    @property
    def counts(self) -> dict[str, int]:
        targets = int(self.trials.is_target.sum())
        return {
            "speakers": len(np.union1d(self.owners, self.speakers)),
            "models": len(self.trials.models),
            "tests": len(self.trials.tests),
            "targets": targets,
            "nontargets": len(self.trials) - targets,
        }

    def measure(self, scores: np.ndarray) -> Result:
        """`scores` (N,) are in trial order."""
        detection, is_target = detection_of(self.trials, scores), self.trials.is_target
        model_eers = eers_by_model(scores, is_target, self.trials.model_ids)
        metrics = metrics_of(detection, model_eers, self.costs)
        samples = operating_points(resampled_curve(scores, is_target, *self._kinds), self.costs)
        samples |= self._calibration(scores[is_target], scores[~is_target])
        if model_eers:  # the draws choose the customers, and their impostors stay
            owners = self.owners[list(model_eers)]
            (samples["eer_per_speaker"],) = self._among(owners).means(100 * np.array(list(model_eers.values())))
        values = {name: value for name, value in metrics.items() if value is not None}
        if self._allows_identification:
            for name, (value, own) in self._identification(scores).items():
                values[name], samples[name] = value, own
        unknown = np.full(len(self.draws), np.nan)
        figures = {
            name: Figure(values.get(name, np.nan), samples.get(name, unknown), digits)
            for name, (_, digits) in MEASURES.items()
        }
        return Result(detection, metrics, figures)

    def _among(self, people: np.ndarray) -> Resampled:
        return Resampled(people, people, self.draws)

    @cached_property
    def _kinds(self) -> tuple[Resampled, Resampled]:
        """The targets and the nontargets."""
        trials, is_target = self.trials, self.trials.is_target
        claimed, speaking = self.owners[trials.model_ids], self.speakers[trials.test_ids]
        return self._among(claimed[is_target]), Resampled(claimed[~is_target], speaking[~is_target], self.draws)

    def _calibration(self, targets: np.ndarray, nontargets: np.ndarray) -> dict[str, np.ndarray]:
        """The draws of the measures that take scores as log likelihood ratios."""
        thresholds = self.costs.bayes_threshold, SRE08.bayes_threshold
        target_loss, *misses = self._kinds[0].means(np.logaddexp(0, -targets), *(targets < t for t in thresholds))
        nontarget_loss, sure, *false_alarms = self._kinds[1].means(
            np.logaddexp(0, nontargets), nontargets > SURE, *(nontargets >= t for t in thresholds)
        )
        return {
            "actual_dcf": self.costs.of(misses[0], false_alarms[0]) / self.costs.of_guessing,
            "actual_dcf_sre08": SRE08.of(misses[1], false_alarms[1]),
            "cllr": (target_loss + nontarget_loss) / np.log(4),
            "sure_impostors": 100 * sure,
        }

    @cached_property
    def _allows_identification(self) -> bool:
        """Whether each test meets every other person's model in its part of the list, such as one sex."""
        trials, size = self.trials, len(self.owners)
        parts = connected(trials.model_ids, size + trials.test_ids, size + len(self.speakers)).astype(np.int64)
        labels = np.unique((parts << 32) + np.r_[self.owners, self.speakers], return_inverse=True)[1]  # part and person
        in_part, own = (np.bincount(key[:size], minlength=len(parts))[key[size:]] for key in (parts, labels))
        met = np.bincount(trials.test_ids[~trials.is_target], minlength=len(self.speakers))
        return bool(met.all() and (met == in_part - own).all())

    def _identification(self, scores: np.ndarray) -> dict[str, tuple[float, np.ndarray]]:
        """Each rate with its draws. A test that has no target trial is a stranger, whom an open set must reject."""
        trials = self.trials
        top, is_right = top_choices(scores, trials.is_target, trials.test_ids)
        is_known = np.bincount(trials.test_ids, trials.is_target) > 0
        known = self._among(self.speakers[is_known])
        rates = {"closed_set": (100 * float(is_right[is_known].mean()), 100 * known.means(is_right[is_known])[0])}
        if not is_known.all():
            top[is_known & ~is_right] = top.min() - 1  # a wrong name is a miss at any threshold
            draws = resampled_curve(top, is_known, known, self._among(self.speakers[~is_known]))
            value, samples = (
                100 - 100 * curve.misses_at(OPEN_SET_FALSE_ALARMS)
                for curve in (Detection.of(top, is_known).curve, draws)
            )
            rates["open_set"] = float(value), samples
        return rates

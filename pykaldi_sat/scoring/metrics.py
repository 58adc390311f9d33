"""Error rates and costs of verification scores. Rates are fractions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Costs:
    target_prior: float
    miss: float = 1.0
    false_alarm: float = 1.0

    def of(self, misses: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
        return self.miss * self.target_prior * misses + self.false_alarm * (1 - self.target_prior) * false_alarms

    @property
    def of_guessing(self) -> float:
        """The cost of always deciding the cheaper way, by which Kaldi normalises."""
        return min(self.miss * self.target_prior, self.false_alarm * (1 - self.target_prior))

    @property
    def bayes_threshold(self) -> float:
        return float(np.log(self.false_alarm * (1 - self.target_prior) / (self.miss * self.target_prior)))


SRE08 = Costs(0.01, miss=10.0)  # also SRE 2006, which Vogt et al. report
KALDI = Costs(0.01)
SURE = 4.6  # odds of 100 to 1: at most 1% of impostors pass it if scores are true log likelihood ratios


def equal_error_rate(misses: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
    """Where the line between neighbouring operating points (..., points) has as many of each error."""
    gaps = misses - false_alarms
    after = np.argmax(gaps >= 0, axis=-1)[..., None]
    (low, high), (below, above) = (
        [np.take_along_axis(values, index, -1)[..., 0] for index in (after - 1, after)] for values in (misses, gaps)
    )
    return low + (high - low) * below / (below - above)


@dataclass(frozen=True)
class Curve:
    """One ROC, or one for each draw of a bootstrap.

    Point 0 accepts all. Point 2k + 1 accepts scores from `thresholds[k]` on, and point 2k + 2 those above it.
    """

    misses: np.ndarray  # (..., 2K)
    false_alarms: np.ndarray  # (..., 2K)
    thresholds: np.ndarray  # (K,) scores of targets, and last one above all scores

    @property
    def eer(self) -> np.ndarray:
        return equal_error_rate(self.misses, self.false_alarms)

    @property
    def eer_threshold(self) -> np.ndarray:
        return self.thresholds[(np.argmax(self.misses >= self.false_alarms, axis=-1) - 1) // 2]

    def cheapest(self, costs: Costs) -> tuple[np.ndarray, np.ndarray]:
        """The least cost, and the threshold that has it."""
        values = costs.of(self.misses[..., 1::2], self.false_alarms[..., 1::2])
        return values.min(axis=-1), self.thresholds[values.argmin(axis=-1)]

    def misses_at(self, false_alarm_rate: float) -> np.ndarray:
        """The fewest misses with no more false alarms than this."""
        return np.where(self.false_alarms <= false_alarm_rate + 1e-9, self.misses, 1).min(axis=-1)


@dataclass(frozen=True)
class Detection:
    targets: np.ndarray  # scores, sorted
    nontargets: np.ndarray  # scores, sorted

    @classmethod
    def of(cls, scores: np.ndarray, is_target: np.ndarray) -> Detection:
        return cls(np.sort(scores[is_target]), np.sort(scores[~is_target]))

    @cached_property
    def curve(self) -> Curve:
        """Every corner of the ROC, from accepting all to rejecting all."""
        thresholds = np.unique(self.targets)
        misses, rejected = (
            np.column_stack([side.searchsorted(thresholds, end) for end in ("left", "right")]).ravel() / len(side)
            for side in (self.targets, self.nontargets)
        )
        above_all = np.nextafter(float(max(self.targets[-1], self.nontargets[-1])), np.inf)
        return Curve(np.r_[0, misses, 1], np.r_[1, 1 - rejected, 0], np.r_[thresholds, above_all])

    @property
    def eer(self) -> float:
        return float(self.curve.eer)

    def min_dcf(self, costs: Costs) -> float:
        return float(self.curve.cheapest(costs)[0])

    def actual_dcf(self, costs: Costs) -> float:
        """With the scores taken as log likelihood ratios."""
        misses, rejected = (s.searchsorted(costs.bayes_threshold) / len(s) for s in (self.targets, self.nontargets))
        return float(costs.of(np.asarray(misses), np.asarray(1 - rejected)))

    @property
    def cllr(self) -> float:
        """In bits, with the scores taken as log likelihood ratios."""
        return float((np.logaddexp(0, -self.targets).mean() + np.logaddexp(0, self.nontargets).mean()) / np.log(4))

    @property
    def min_cllr(self) -> float:
        """Cllr after the best rising map of the scores: each side of the ROC's convex hull gets one ratio."""
        pools: list[tuple[float, float]] = []
        for targets, nontargets in zip(
            np.diff(self.curve.misses).tolist(), (-np.diff(self.curve.false_alarms)).tolist(), strict=True
        ):
            while pools and pools[-1][0] * nontargets >= targets * pools[-1][1]:
                earlier = pools.pop()
                targets, nontargets = targets + earlier[0], nontargets + earlier[1]
            pools.append((targets, nontargets))
        shares = np.array(pools)
        posteriors = shares / shares.sum(axis=1, keepdims=True)
        return float(-(shares * np.log2(np.where(shares > 0, posteriors, 1))).sum() / 2) + 0.0


def eers_by_model(scores: np.ndarray, is_target: np.ndarray, model_ids: np.ndarray) -> dict[int, float]:
    """With a threshold for each model, as Matsui and Aikawa set it. Models that lack either kind of trial have none."""
    order = np.argsort(model_ids, kind="stable")
    return {
        model: Detection.of(scores[own], is_target[own]).eer
        for model, own in enumerate(np.split(order, np.bincount(model_ids).cumsum()[:-1]))
        if 0 < np.count_nonzero(is_target[own]) < len(own)
    }


def top_choices(scores: np.ndarray, is_target: np.ndarray, test_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each test: its highest score, and whether a target has it. A tie with a nontarget is a wrong choice."""
    best = np.full((2, test_ids.max() + 1), -np.inf)
    np.maximum.at(best.ravel(), is_target * best.shape[1] + test_ids, scores)
    return best.max(axis=0), best[1] > best[0]

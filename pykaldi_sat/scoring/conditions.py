"""Calibration whose weights follow the conditions of a trial (after Ferrer, McLaren and Brümmer, arXiv:2102.01760).

    log likelihood ratio = trust(model) trust(test) ([1, scores] W [1, conditions]' + conditions B conditions')

The conditions are the lower and the higher of the two sides' qualities, and the distances between their signatures.
Trust is one while a side's qualities lie in the range that training saw, and falls towards zero outside it.

Shapes: N trials, S systems, Q qualities, C conditions.
"""

from dataclasses import dataclass

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.scoring.calibration import logistic_regression

GROWING = 2  # the first qualities are amounts of speech, of which more than was seen does no harm
_TRUST_WIDTH = 0.15  # trust is halved at this share of a quality's range outside it
_RIDGE, _BEND_RIDGE = 1.0, 10.0  # in target trials


@dataclass(frozen=True)
class Trials:
    scores: np.ndarray  # (N, S)
    qualities: np.ndarray  # (N, 2, Q) of the model and the test
    distances: np.ndarray  # (N, signatures)

    def __getitem__(self, chosen: np.ndarray) -> "Trials":
        return Trials(self.scores[chosen], self.qualities[chosen], self.distances[chosen])


@dataclass(frozen=True)
class Calibration:
    weights: np.ndarray  # (1 + S, 1 + C) W
    bends: np.ndarray  # (C, C) B
    quality_range: np.ndarray  # (2, Q) the least and the most in training
    distance_range: np.ndarray  # (2, signatures)
    scale: np.ndarray  # (2, C) the mean and the deviation of the conditions in training

    def apply(self, trials: Trials) -> np.ndarray:
        """(N,) log likelihood ratios"""
        conditions = self.conditions(trials)
        weights = self.weights[:, 0] + conditions @ self.weights[:, 1:].T
        ratios = (
            weights[:, 0] + np.vecdot(weights[:, 1:], trials.scores) + np.vecdot(conditions @ self.bends, conditions)
        )
        return ratios * self._trust(trials.qualities).prod(axis=1)

    def conditions(self, trials: Trials) -> np.ndarray:
        """(N, C) standardised, and never beyond what training saw."""
        qualities, distances = trials.qualities.clip(*self.quality_range), trials.distances.clip(*self.distance_range)
        return (_conditions(qualities, distances) - self.scale[0]) / self.scale[1]

    def _trust(self, qualities: np.ndarray) -> np.ndarray:
        least, most = self.quality_range
        outside = (qualities - qualities.clip(least, most)) / np.where(most > least, most - least, np.inf)
        outside[..., :GROWING] = np.minimum(outside[..., :GROWING], 0)
        return 1 / (1 + np.vecdot(outside, outside) / _TRUST_WIDTH**2)


def _conditions(qualities: np.ndarray, distances: np.ndarray) -> np.ndarray:
    model, test = qualities.swapaxes(0, 1)
    return np.hstack([np.minimum(model, test), np.maximum(model, test), distances])


def train_calibration(trials: Trials, is_target: np.ndarray, shares: np.ndarray, prior: float = 0.5) -> Calibration:
    """Minimises the cross entropy at the target `prior`. `shares` (N,) weigh the trials within each class."""
    require(0 < prior < 1, "--prior must lie between 0 and 1")
    require(0 < is_target.sum() < len(is_target), "calibration needs both target and nontarget trials; add some")
    raw = _conditions(trials.qualities, trials.distances)
    scale = np.array([raw.mean(axis=0), np.where(np.ptp(raw, axis=0) > 1e-6, raw.std(axis=0), 1)])
    conditions, ones = (raw - scale[0]) / scale[1], np.ones((len(raw), 1))
    centre, spread = trials.scores.mean(axis=0), trials.scores.std(axis=0) + 1e-9
    linear = np.hstack([ones, (trials.scores - centre) / spread])[:, :, None] * np.hstack([ones, conditions])[:, None]
    rows, columns = np.triu_indices(conditions.shape[1])
    design = np.hstack([linear.reshape(len(raw), -1), conditions[:, rows] * conditions[:, columns]])

    ridges = np.full(linear.shape[1:], _RIDGE)
    ridges[:, 0] /= 100  # a calibration that ignores the conditions needs few trials
    ridge = np.r_[ridges.ravel(), np.full(len(rows), _BEND_RIDGE)] / is_target.sum()
    shares = shares * np.where(is_target, prior / shares[is_target].sum(), (1 - prior) / shares[~is_target].sum())
    solution = logistic_regression(design, is_target, shares, np.log(prior / (1 - prior)), ridge)

    weights, bends = solution[: ridges.size].reshape(ridges.shape), np.zeros((conditions.shape[1],) * 2)
    weights[1:] /= spread[:, None]
    weights[0] -= centre @ weights[1:]
    bends[rows, columns] = solution[ridges.size :]
    return Calibration(
        weights, bends, _range(np.concatenate(trials.qualities.swapaxes(0, 1))), _range(trials.distances), scale
    )


def _range(values: np.ndarray) -> np.ndarray:
    return np.array([values.min(axis=0), values.max(axis=0)], float)

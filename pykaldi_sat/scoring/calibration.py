"""Calibration and fusion by logistic regression, with weights that follow the durations of the two sides.

Shapes: N trials, S systems.
"""

from dataclasses import dataclass

import numpy as np

from pykaldi_sat.errors import require

_NEWTON_STEPS = 100
_RIDGE = 0.01  # in trials; keeps weights finite when the scores separate the classes


@dataclass(frozen=True)
class Fusion:
    """log likelihood ratio = [1, scores] W [1, log enrolment frames, log test frames]'"""

    weights: np.ndarray  # (1 + S, 3), or (1 + S, 1) without durations
    frame_range: np.ndarray  # (2, 2) the least and most frames of each side in training; no weight is extrapolated

    @property
    def uses_durations(self) -> bool:
        return self.weights.shape[1] > 1

    def apply(self, scores: np.ndarray, frames: np.ndarray | None) -> np.ndarray:
        """`scores` is (N, S), and `frames` (N, 2)."""
        weights = self.weights_at(frames)
        return weights[:, 0] + np.vecdot(weights[:, 1:], scores)

    def weights_at(self, frames: np.ndarray | None) -> np.ndarray:
        """(N or 1, 1 + S): the offset and each system's weight for sides of `frames` (N, 2)."""
        is_fixed = frames is None or not self.uses_durations
        return _duration_terms(None if is_fixed else frames, self.frame_range, 1) @ self.weights.T


def _duration_terms(frames: np.ndarray | None, frame_range: np.ndarray, count: int) -> np.ndarray:
    if frames is None:
        return np.ones((count, 1))
    return np.column_stack([np.ones(len(frames)), np.log(frames.clip(*frame_range))])


def train_fusion(scores: np.ndarray, is_target: np.ndarray, frames: np.ndarray | None, prior: float = 0.5) -> Fusion:
    """Minimises the cross entropy at the target prior `prior`, which at 0.5 is Cllr."""
    require(0 < prior < 1, "--prior must lie between 0 and 1")
    require(0 < is_target.sum() < len(is_target), "calibration needs both target and nontarget trials; add some")
    frame_range = np.ones((2, 2)) if frames is None else np.array([frames.min(axis=0), frames.max(axis=0)], float)
    sides = [np.column_stack([np.ones(len(scores)), scores]), _duration_terms(frames, frame_range, len(scores))]
    # Standardised columns make the ridge mean the same for any scale of scores.
    left, right = map(standardiser, sides)
    design = ((sides[0] @ left)[:, :, None] * (sides[1] @ right)[:, None]).reshape(len(scores), -1)
    shares = np.where(is_target, prior / is_target.sum(), (1 - prior) / (~is_target).sum())
    ridge = _RIDGE / min(is_target.sum(), (~is_target).sum())
    weights = logistic_regression(design, is_target, shares, np.log(prior / (1 - prior)), ridge)
    return Fusion(left @ weights.reshape(len(left), -1) @ right.T, frame_range)


def standardiser(columns: np.ndarray, least_deviation: float = 0.0) -> np.ndarray:
    """The matrix that gives each column but the first, which is all ones, a mean of 0 and a deviation of 1."""
    deviations = np.r_[0, columns[:, 1:].std(axis=0).clip(min=least_deviation)]
    matrix = np.diag(1 / np.where(deviations > 1e-9 * abs(columns).max(axis=0), deviations, 1))
    matrix[0, 1:] = -columns.mean(axis=0)[1:] * matrix.diagonal()[1:]
    return matrix


def logistic_regression(
    design: np.ndarray, labels: np.ndarray, shares: np.ndarray, offset: float, ridge: float | np.ndarray
) -> np.ndarray:
    """The weights (K,) of a `design` (N, K), by Newton's method, halving any step that does not help.

    `shares` (N,) weigh the `labels`, `offset` is added to every logit, and `ridge` is one penalty, or each weight's.
    """
    signs = np.where(labels, 1.0, -1.0)

    def losses(weights: np.ndarray) -> tuple[np.ndarray, float]:
        each = np.logaddexp(0, -signs * (design @ weights + offset))
        return each, shares @ each + ridge / 2 * weights @ weights

    weights = np.zeros(design.shape[1])
    each, total = losses(weights)
    for _ in range(_NEWTON_STEPS):
        errors = -np.expm1(-each)  # the probability given to the wrong class
        gradient = ridge * weights - (shares * signs * errors) @ design
        hessian = design.T * (shares * errors * (1 - errors)) @ design + ridge * np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-12:
            break
        while (trial := losses(weights - step))[1] > total:
            step /= 2
        weights, (each, total) = weights - step, trial
    return weights

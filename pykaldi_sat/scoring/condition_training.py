"""Fitting the weights of `conditions.Calibration` by logistic regression. Shapes: N trials."""

from dataclasses import dataclass

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.scoring.calibration import logistic_regression, standardiser
from pykaldi_sat.scoring.conditions import (
    CORRECTION_TERMS,
    MEASURES,
    Calibration,
    Trials,
    counted,
    fused_scores,
    fusion_terms,
    sharing_terms,
)

_RIDGE, _RIDGE_TRIALS = 0.003, 3  # on how weights change; the second counts in target trials, and guards small data
_SHARING_RIDGE = 0.2  # of that, for terms that are not standardised
_HARMLESS_DOUBT = 0.01  # true ratios let this share of impostors exceed odds of 100 to 1


def train_calibration(
    trials: Trials,
    is_target: np.ndarray,
    is_shared: np.ndarray,
    shares: np.ndarray,
    needs_wide_band: np.ndarray,
    shared_channels: int,
    prior: float = 0.5,
    margin: float = 0.0,
) -> Calibration:
    """Minimises the cross entropy at the target `prior`.

    `is_shared` (N,) marks trials whose sides share a channel, and `shares` (N,) weigh the trials within each class.
    Impostors share `shared_channels` different ones. The range that counts as seen leaves out the share `margin`
    of the sides at each end of each measure.
    """
    require(0 < prior < 1, "--prior must lie between 0 and 1")
    apart = ~is_shared
    require(0 < is_target[apart].sum() < apart.sum(), "calibration needs both target and nontarget trials; add some")
    (scores, cosines), terms = counted(trials, needs_wide_band), fusion_terms(trials.profiles)
    fusion = _fitted_fusion(scores[apart], terms[apart], _Labels(is_target[apart], shares[apart], prior))
    fused, both = fused_scores(scores, fusion, terms), sharing_terms(trials.profiles)
    sharing, correction = _fitted_sharing(fused, np.hstack([scores, cosines]), both, _Labels(is_target, shares, prior))
    sides = trials.profiles.reshape(2 * len(scores), -1)
    seen = np.array([sides.min(axis=0), sides.max(axis=0)], float)
    seen[:, MEASURES:] = np.quantile(sides[:, MEASURES:], [margin, 1 - margin], axis=0)
    doubt = max(3 / (3 + shared_channels) - _HARMLESS_DOUBT, 0)
    return Calibration(fusion, sharing, correction, needs_wide_band, seen, np.array(doubt))


@dataclass(frozen=True)
class _Labels:
    is_target: np.ndarray  # (N,)
    shares: np.ndarray  # (N,) within each class
    prior: float

    def regression(self, design: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """The weights of the standardised columns of `design`. Their `ridges` are multiples of the usual one."""
        is_target, shares, prior = self.is_target, self.shares, self.prior
        shares = shares * np.where(is_target, prior / shares[is_target].sum(), (1 - prior) / shares[~is_target].sum())
        ridges = ridges * (_RIDGE + _RIDGE_TRIALS / is_target.sum())
        return logistic_regression(design, is_target, shares, np.log(prior / (1 - prior)), ridges)


def _fitted_fusion(scores: np.ndarray, terms: np.ndarray, labels: _Labels) -> np.ndarray:
    """F"""
    sides = _with_ones(scores), _with_ones(terms)
    left, right = map(standardiser, sides)
    ridges = np.ones((len(left), len(right)))
    ridges[0] /= 5
    ridges[:, 0] /= 50  # weights that ignore the conditions need few trials
    weights = labels.regression(_products(sides[0] @ left, sides[1] @ right), ridges.ravel())
    return left @ weights.reshape(ridges.shape) @ right.T


def _fitted_sharing(
    fused: np.ndarray, evidence: np.ndarray, both: np.ndarray, labels: _Labels
) -> tuple[np.ndarray, np.ndarray]:
    """S and C. The terms are not standardised, so that a rare one keeps a small weight."""
    width, columns = 1 + both.shape[1], np.hstack([_with_ones(fused), evidence])
    scales = standardiser(columns).diagonal()[:, None]
    columns *= scales.T
    design = np.hstack(
        [_products(columns[:, :2], _with_ones(both)), _products(columns[:, 2:], both[:, : len(CORRECTION_TERMS)])]
    )
    ridges = np.full(design.shape[1], _SHARING_RIDGE)
    ridges[[0, width]] /= 30  # the offset and the slope
    sharing, correction = np.split(labels.regression(design, ridges), [2 * width])
    return scales[:2] * sharing.reshape(2, -1), scales[2:] * correction.reshape(-1, len(CORRECTION_TERMS))


def _with_ones(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(N, A B): each column of `left` (N, A) times each of `right` (N, B)."""
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)

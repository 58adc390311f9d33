"""Fitting the weights of `conditions.Calibration` by logistic regression. Shapes: N trials."""

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.scoring.calibration import logistic_regression, standardiser
from pykaldi_sat.scoring.conditions import (
    MEASURES,
    Calibration,
    Trials,
    evidence_of,
    fused_scores,
    fusion_terms,
    sharing_terms,
    weighed,
)

_RIDGE, _RIDGE_TRIALS = 0.003, 3  # on how weights change; the second counts in target trials, and guards small data
_LEAST_DEVIATION = 0.2  # of a term, so that one that hardly varies keeps a small weight
_LONGEST_SHARE = 0.005  # of the trials; the few that are longer still teach too little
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
    """Minimises the cross entropy at the target `prior`, for one kind of trial after another against those before.

    `is_shared` (N,) marks trials whose sides share a channel, and `shares` (N,) weigh the trials within each class.
    Impostors share `shared_channels` different ones. The range that counts as seen leaves out the share `margin`
    of the sides at each end of each measure.
    """
    require(0 < prior < 1, "--prior must lie between 0 and 1")
    apart, less = ~is_shared, trials.less_speech
    require(0 < is_target[apart].sum() < apart.sum(), "calibration needs both target and nontarget trials; add some")
    shares = shares * np.where(is_target, prior / shares[is_target].sum(), (1 - prior) / shares[~is_target].sum())
    odds, ridge = np.log(prior / (1 - prior)), _RIDGE + _RIDGE_TRIALS / is_target.sum()
    longest = np.array([np.quantile(less[own], 1 - _LONGEST_SHARE) for own in (apart, is_shared | apart.all())])

    evidence, terms = evidence_of(trials, needs_wide_band), fusion_terms(trials.profiles, less.clip(max=longest[0]))
    fusion = _fitted(evidence, terms, is_target, shares * apart, odds, ridge)
    fused = fused_scores(evidence, fusion, terms)

    evidence, both = np.column_stack([fused, evidence]), sharing_terms(trials.profiles, less.clip(max=longest[1]))
    sharing = np.zeros((2, 1 + evidence.shape[1], 1 + both.shape[1]))
    sharing[:, 0, 0] = -np.inf
    if 0 < is_target[is_shared].sum() < is_shared.sum():
        others, targets = np.logaddexp(0, fused + odds), is_shared & is_target
        sharing[0] = _fitted(evidence, both, is_shared, shares * ~targets, -others, ridge)
        others = np.logaddexp(others, weighed(evidence, sharing[0], both))
        sharing[1] = _fitted(evidence, both, targets, shares, odds - others, ridge)

    sides = trials.profiles.reshape(2 * len(less), -1)
    seen = np.array([sides.min(axis=0), sides.max(axis=0)], float)
    seen[:, MEASURES:] = np.quantile(sides[:, MEASURES:], [margin, 1 - margin], axis=0)
    doubt = np.array(max(3 / (3 + shared_channels) - _HARMLESS_DOUBT, 0))
    return Calibration(fusion, sharing, longest, needs_wide_band, seen, doubt)


def _fitted(
    evidence: np.ndarray,
    terms: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
    offsets: np.ndarray | float,
    ridge: float,
) -> np.ndarray:
    """W for which the log odds of the `labels` are [1, evidence] W [1, terms]' + `offsets`."""
    rows = np.flatnonzero(shares)
    evidence, terms = (np.column_stack([np.ones(len(rows)), own[rows]]) for own in (evidence, terms))
    left, right = standardiser(evidence), standardiser(terms, _LEAST_DEVIATION)
    design = ((evidence @ left)[:, :, None] * (terms @ right)[:, None]).reshape(len(rows), -1)
    ridges = np.full((len(left), len(right)), ridge)
    ridges[0] /= 5
    ridges[:, 0] /= 50  # weights that ignore the conditions need few trials
    offsets = np.broadcast_to(offsets, len(shares))[rows]
    weights = logistic_regression(design, labels[rows], shares[rows] / shares.sum(), offsets, ridges.ravel())
    return left @ weights.reshape(ridges.shape) @ right.T

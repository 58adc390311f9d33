"""Fitting the weights of `conditions.Calibration` by logistic regression. Shapes: N trials."""

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.scoring.calibration import logistic_regression, standardiser
from pykaldi_sat.scoring.conditions import (
    MEASURES,
    Calibration,
    Trials,
    counted,
    fused_scores,
    fusion_terms,
    sharing_terms,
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
    """Minimises each ratio's cross entropy at the target `prior`.

    `is_shared` (N,) marks trials whose sides share a channel, and `shares` (N,) weigh the trials within each class.
    Impostors share `shared_channels` different ones. The range that counts as seen leaves out the share `margin`
    of the sides at each end of each measure.
    """
    require(0 < prior < 1, "--prior must lie between 0 and 1")
    apart, impostors = ~is_shared, is_shared & ~is_target
    require(0 < is_target[apart].sum() < apart.sum(), "calibration needs both target and nontarget trials; add some")
    (scores, cosines), less = counted(trials, needs_wide_band), trials.less_speech
    longest = np.array(
        [np.quantile(less[own if own.any() else apart], 1 - _LONGEST_SHARE) for own in (apart, impostors)]
    )
    terms, both = (
        fusion_terms(trials.profiles, less.clip(max=longest[0])),
        sharing_terms(trials.profiles, less.clip(max=longest[1])),
    )
    fusion = _fitted(scores, terms, is_target, shares * apart, prior)
    evidence = np.column_stack([fused_scores(scores, fusion, terms), scores, cosines])
    sharing = np.zeros((1 + evidence.shape[1], 1 + both.shape[1]))
    if impostors.any():
        sharing = _fitted(evidence, both, is_target, shares * (is_target | impostors), prior)
    sides = trials.profiles.reshape(2 * len(scores), -1)
    seen = np.array([sides.min(axis=0), sides.max(axis=0)], float)
    seen[:, MEASURES:] = np.quantile(sides[:, MEASURES:], [margin, 1 - margin], axis=0)
    share = np.array(shares[impostors].sum() / shares[~is_target].sum())
    doubt = np.array(max(3 / (3 + shared_channels) - _HARMLESS_DOUBT, 0))
    return Calibration(fusion, sharing, share, longest, needs_wide_band, seen, doubt)


def _fitted(
    evidence: np.ndarray, terms: np.ndarray, is_target: np.ndarray, shares: np.ndarray, prior: float
) -> np.ndarray:
    """W of the ratio [1, evidence] W [1, terms]', from the trials that have a share."""
    evidence, terms, is_target, shares = (own[shares > 0] for own in (evidence, terms, is_target, shares))
    evidence, terms = (np.column_stack([np.ones(len(own)), own]) for own in (evidence, terms))
    left, right = standardiser(evidence), standardiser(terms, _LEAST_DEVIATION)
    design = ((evidence @ left)[:, :, None] * (terms @ right)[:, None]).reshape(len(terms), -1)
    ridges = np.full((len(left), len(right)), _RIDGE + _RIDGE_TRIALS / is_target.sum())
    ridges[0] /= 5
    ridges[:, 0] /= 50  # weights that ignore the conditions need few trials
    shares *= np.where(is_target, prior / shares[is_target].sum(), (1 - prior) / shares[~is_target].sum())
    weights = logistic_regression(design, is_target, shares, np.log(prior / (1 - prior)), ridges.ravel())
    return left @ weights.reshape(ridges.shape) @ right.T

"""Fitting the weights of `conditions.Calibration` by logistic regression. Shapes: N trials."""

from functools import partial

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
    guard_evidence,
    sharing_terms,
)

_FUSION_RIDGE, _SHARING_RIDGE, _GUARD_RIDGE = 0.003, 0.0005, 0.03  # on how weights change with the conditions
_RIDGE_TRIALS = 3  # more of it, counted in target trials, which guards small data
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
    """Minimises each stage's cross entropy at the target `prior`.

    `is_shared` (N,) marks trials whose sides share a channel, and `shares` (N,) weigh the trials within each class.
    Impostors share `shared_channels` different ones. The range that counts as seen leaves out the share `margin`
    of the sides at each end of each measure.
    """
    require(0 < prior < 1, "--prior must lie between 0 and 1")
    apart, less = ~is_shared, trials.less_speech
    require(0 < is_target[apart].sum() < apart.sum(), "calibration needs both target and nontarget trials; add some")
    lengths = less[apart], less if apart.all() else less[is_shared]
    longest = np.array([np.quantile(own, 1 - _LONGEST_SHARE) for own in lengths])
    terms = fusion_terms(trials.profiles, less.clip(max=longest[0]))
    both = sharing_terms(trials.profiles, less.clip(max=longest[1]))

    evidence, fitted = evidence_of(trials, needs_wide_band), partial(_fitted, is_target, prior)
    fusion = fitted(evidence, terms, shares * apart, _FUSION_RIDGE)
    fused = fused_scores(evidence, fusion, terms)
    sharing, guard = fitted(fused, both, shares, _SHARING_RIDGE), np.empty((0, 0))
    if (is_shared & ~is_target).any():
        evidence = guard_evidence(trials, fused, evidence, longest[1])
        guard = fitted(evidence, both, shares * (is_target | is_shared), _GUARD_RIDGE)

    sides = trials.profiles.reshape(2 * len(less), -1)
    seen = np.array([sides.min(axis=0), sides.max(axis=0)], float)
    seen[:, MEASURES:] = np.quantile(sides[:, MEASURES:], [margin, 1 - margin], axis=0)
    doubt = np.array(max(3 / (3 + shared_channels) - _HARMLESS_DOUBT, 0))
    return Calibration(fusion, sharing, guard, longest, needs_wide_band, seen, doubt)


def _fitted(
    is_target: np.ndarray, prior: float, evidence: np.ndarray, terms: np.ndarray, shares: np.ndarray, ridge: float
) -> np.ndarray:
    """W of the log likelihood ratio [1, evidence] W [1, terms]', from the trials that have a share."""
    is_target, evidence, terms, shares = (own[shares > 0] for own in (is_target, evidence, terms, shares))
    evidence, terms = (np.column_stack([np.ones(len(own)), own]) for own in (evidence, terms))
    left, right = standardiser(evidence), standardiser(terms, _LEAST_DEVIATION)
    design = ((evidence @ left)[:, :, None] * (terms @ right)[:, None]).reshape(len(terms), -1)
    ridges = np.full((len(left), len(right)), ridge + _RIDGE_TRIALS / is_target.sum())
    ridges[0] /= 5
    ridges[:, 0] /= 50  # weights that ignore the conditions need few trials
    shares = shares * np.where(is_target, prior / shares[is_target].sum(), (1 - prior) / shares[~is_target].sum())
    weights = logistic_regression(design, is_target, shares, np.log(prior / (1 - prior)), ridges.ravel())
    return left @ weights.reshape(ridges.shape) @ right.T

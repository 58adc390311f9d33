"""Calibration whose weights follow the conditions of a trial (after Ferrer, McLaren and Brümmer, arXiv:2102.01760).

    fused = [1, scores] F [1, amounts of speech, the worse side's impairments]'
    log likelihood ratio = trust(model) trust(test) [1, fused] S [1, impairments that both sides have]'

F learns from sides that share no channel. A shared channel raises impostors and targets alike, by an amount that no
side shows, so S lowers and flattens the score wherever the sides could share one. It leaves the order of such trials
as it is. Trust is one while a side's measures lie in the range that training saw, and falls towards zero outside it.

A side's profile holds its log frames, its log sessions, four impairments and then the measures. Shapes: N trials.
"""

from dataclasses import dataclass

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.scoring.calibration import logistic_regression, standardiser

FUSION_TERMS = ("less speech", "more speech", "sessions", "noise", "hiss", "reverberation", "narrow band")
SHARING_TERMS = ("both degraded", "both noisy and reverberant", "both narrow", "one narrow")
_FRAMES, _SESSIONS, _NOISE, _HISS, _REVERBERATION, _NARROW, _MEASURES = range(7)  # places in a profile
_WARINESS = 2.5  # a mild impairment raises impostors who share it, so it soon counts in full
_KNEE, _SLOPE_BEYOND = 11, 0.15
_TRUST_WIDTH = 0.15  # trust is halved at this share of a measure's range outside it
_RIDGE, _RIDGE_TRIALS = 0.003, 3  # on how weights change; the second counts in target trials, and guards small data


@dataclass(frozen=True)
class Trials:
    scores: np.ndarray  # (N, systems)
    profiles: np.ndarray  # (N, 2, width) of the model and the test

    def __getitem__(self, chosen: np.ndarray) -> "Trials":
        return Trials(self.scores[chosen], self.profiles[chosen])


@dataclass(frozen=True)
class Calibration:
    fusion: np.ndarray  # (1 + systems, 1 + terms) F
    sharing: np.ndarray  # (2, 1 + terms) S
    needs_wide_band: np.ndarray  # (systems,) true for those that do not count if a side is narrow
    seen: np.ndarray  # (2, width) the range of profiles in training

    def apply(self, trials: Trials) -> np.ndarray:
        """(N,) log likelihood ratios"""
        profiles = trials.profiles.copy()
        profiles[..., :_NOISE] = profiles[..., :_NOISE].clip(*self.seen[:, :_NOISE])  # no weight is extrapolated
        fused = _fused(_counted(trials, self.needs_wide_band), self.fusion, _fusion_terms(profiles))
        return _weighed(fused, self.sharing, _sharing_terms(profiles)) * self._trust(trials.profiles)

    def _trust(self, profiles: np.ndarray) -> np.ndarray:
        """(N,) of both sides. More speech than training saw does no harm, but less does."""
        least, most = self.seen
        outside = (profiles - profiles.clip(least, most)) / np.where(most > least, most - least, np.inf)
        squares = np.minimum(outside[..., _FRAMES], 0) ** 2 + np.square(outside[..., _MEASURES:]).sum(axis=2)
        return 1 / (1 + squares / _TRUST_WIDTH**2).prod(axis=1)


def train_calibration(
    trials: Trials,
    is_target: np.ndarray,
    is_shared: np.ndarray,
    shares: np.ndarray,
    needs_wide_band: np.ndarray,
    prior: float = 0.5,
    margin: float = 0.0,
) -> Calibration:
    """Minimises the cross entropy at the target `prior`.

    `is_shared` (N,) marks trials whose sides share a channel, and `shares` (N,) weigh the trials within each class.
    The range that counts as seen leaves out the share `margin` of the sides at each end of each measure.
    """
    require(0 < prior < 1, "--prior must lie between 0 and 1")
    apart = ~is_shared
    require(0 < is_target[apart].sum() < apart.sum(), "calibration needs both target and nontarget trials; add some")
    scores, terms = _counted(trials, needs_wide_band), _fusion_terms(trials.profiles)
    fusion = _fitted(scores[apart], terms[apart], is_target[apart], shares[apart], prior)
    sharing = _fitted(_fused(scores, fusion, terms), _sharing_terms(trials.profiles), is_target, shares, prior)
    sides = trials.profiles.reshape(2 * len(scores), -1)
    seen = np.array([sides.min(axis=0), sides.max(axis=0)], float)
    seen[:, _MEASURES:] = np.quantile(sides[:, _MEASURES:], [margin, 1 - margin], axis=0)
    return Calibration(fusion, sharing, needs_wide_band, seen)


def _counted(trials: Trials, needs_wide_band: np.ndarray) -> np.ndarray:
    return trials.scores * (1 - trials.profiles[:, :, _NARROW].max(axis=1, keepdims=True) * needs_wide_band)


def _fusion_terms(profiles: np.ndarray) -> np.ndarray:
    """(N, terms) as FUSION_TERMS names them."""
    return np.column_stack([profiles[..., _FRAMES].min(axis=1), profiles[..., :_MEASURES].max(axis=1)])


def _sharing_terms(profiles: np.ndarray) -> np.ndarray:
    """(N, terms) as SHARING_TERMS names them."""
    noise, hiss, reverberation, narrow = np.moveaxis(profiles[..., _NOISE:_MEASURES], 2, 0)
    degraded = np.minimum(_WARINESS * np.max([noise, hiss * (1 - narrow), reverberation], axis=0), 1)
    both = [own.min(axis=1) for own in (degraded, noise * reverberation, narrow)]
    return np.column_stack([*both, narrow.max(axis=1)])


def _fused(scores: np.ndarray, fusion: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N, 1). The highest scores grow slowly: beyond them, sounds that the sides share are likelier than more voice."""
    fused = _weighed(scores, fusion, terms)[:, None]
    return fused - (1 - _SLOPE_BEYOND) * np.logaddexp(0, fused - _KNEE)


def _weighed(scores: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N,) [1, scores] weights [1, terms]'"""
    own = weights[:, 0] + terms @ weights[:, 1:].T
    return own[:, 0] + np.vecdot(own[:, 1:], scores)


def _fitted(
    scores: np.ndarray, terms: np.ndarray, is_target: np.ndarray, shares: np.ndarray, prior: float
) -> np.ndarray:
    """The weights for `_weighed`, by logistic regression on standardised columns."""
    sides = [np.column_stack([np.ones(len(own)), own]) for own in (scores, terms)]
    left, right = map(standardiser, sides)
    design = ((sides[0] @ left)[:, :, None] * (sides[1] @ right)[:, None]).reshape(len(scores), -1)
    ridges = np.full((len(left), len(right)), _RIDGE + _RIDGE_TRIALS / is_target.sum())
    ridges[0] /= 5
    ridges[:, 0] /= 50  # weights that ignore the conditions need few trials
    shares = shares * np.where(is_target, prior / shares[is_target].sum(), (1 - prior) / shares[~is_target].sum())
    weights = logistic_regression(design, is_target, shares, np.log(prior / (1 - prior)), ridges.ravel())
    return left @ weights.reshape(ridges.shape) @ right.T

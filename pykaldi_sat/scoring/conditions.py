"""Calibration whose weights follow the conditions of a trial (after Ferrer, McLaren and Brümmer, arXiv:2102.01760).

    fused = [1, scores] F [1, amounts of speech, the worse side's impairments]'
    log likelihood ratio = trust(model) trust(test) ([1, fused] S [1, both]' + [scores, cosines] C [both]')

F learns from sides that share no channel. A shared channel raises impostors and targets alike, by an amount that no
side shows, so S lowers and flattens the score where `both` sides have an impairment. There C turns to the cosines in
each cohort's speaker space, which such a channel raises far less. Trust is one while a side's measures lie in the
range that training saw, and falls towards zero outside it.

Small data give few shared channels. With n of them, the rule of three cannot exclude that 3 in n make impostors look
like targets. Allowing for that keeps the odds below about n / 3 where both sides are impaired, until n nears 300.

A side's profile holds its log frames, its log sessions, four impairments and then the measures. Shapes: N trials.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.scoring.calibration import logistic_regression, standardiser

FUSION_TERMS = (
    "less speech",
    "less speech beyond 11 s",
    "more speech",
    "sessions",
    "noise",
    "hiss",
    "reverberation",
    "narrow band",
)
CORRECTION_TERMS = ("both degraded", "both noisy and reverberant", "both narrow")
SHARING_TERMS = (
    *CORRECTION_TERMS,
    "one narrow",
    *(f"{length}{also}" for length in ("both long", FUSION_TERMS[1]) for also in ("", ", both degraded")),
)
_FRAMES, _SESSIONS, _NOISE, _HISS, _REVERBERATION, _NARROW, _MEASURES = range(7)  # places in a profile
_WARINESS = 2.5  # a mild impairment raises impostors who share it, so it soon counts in full
_SHORT, _LONG = 4.5, 6.5  # log frames: a shared channel takes seconds to show in a score
_VERY_LONG = 7  # log frames, from which on scores grow faster than their worth
_KNEE, _SLOPE_BEYOND = 11, 0.15
_TRUST_WIDTH = 0.15  # trust is halved at this share of a measure's range outside it
_RIDGE, _RIDGE_TRIALS = 0.003, 3  # on how weights change; the second counts in target trials, and guards small data
_HARMLESS_DOUBT = 0.01  # true ratios let this share of impostors exceed odds of 100 to 1
_SHARING_RIDGE = 0.2  # of that, for terms that are not standardised


@dataclass(frozen=True)
class Trials:
    scores: np.ndarray  # (N, systems)
    cosines: np.ndarray  # (N, systems) in the speaker space of each one's cohort, or zeros
    profiles: np.ndarray  # (N, 2, width) of the model and the test

    @classmethod
    def joined(cls, parts: Sequence["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*(vars(own).values() for own in parts), strict=True)))

    def __getitem__(self, chosen: np.ndarray) -> "Trials":
        return Trials(self.scores[chosen], self.cosines[chosen], self.profiles[chosen])


@dataclass(frozen=True)
class Calibration:
    fusion: np.ndarray  # (1 + systems, 1 + terms) F
    sharing: np.ndarray  # (2, 1 + terms) S
    correction: np.ndarray  # (2 systems, terms) C
    needs_wide_band: np.ndarray  # (systems,) true for those that do not count if a side is narrow
    seen: np.ndarray  # (2, width) the range of profiles in training
    doubt: np.ndarray  # () the chance that a shared channel makes impostors look like targets

    def apply(self, trials: Trials) -> np.ndarray:
        """(N,) log likelihood ratios"""
        profiles = trials.profiles.copy()
        profiles[..., :_NOISE] = profiles[..., :_NOISE].clip(*self.seen[:, :_NOISE])  # no weight is extrapolated
        (scores, cosines), both = _counted(trials, self.needs_wide_band), _sharing_terms(profiles)
        fused = _fused(scores, self.fusion, _fusion_terms(profiles))
        corrections = np.vecdot(np.hstack([scores, cosines]) @ self.correction, both[:, : len(CORRECTION_TERMS)])
        ratios = (_weighed(fused, self.sharing, both) + corrections) * self._trust(trials.profiles)
        doubts = both[:, : len(CORRECTION_TERMS)].max(axis=1) * self.doubt
        with np.errstate(divide="ignore"):
            return ratios - np.logaddexp(np.log1p(-doubts), ratios + np.log(doubts))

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
    (scores, cosines), terms = _counted(trials, needs_wide_band), _fusion_terms(trials.profiles)
    fusion = _fitted_fusion(scores[apart], terms[apart], _Labels(is_target[apart], shares[apart], prior))
    fused, both = _fused(scores, fusion, terms), _sharing_terms(trials.profiles)
    sharing, correction = _fitted_sharing(fused, np.hstack([scores, cosines]), both, _Labels(is_target, shares, prior))
    sides = trials.profiles.reshape(2 * len(scores), -1)
    seen = np.array([sides.min(axis=0), sides.max(axis=0)], float)
    seen[:, _MEASURES:] = np.quantile(sides[:, _MEASURES:], [margin, 1 - margin], axis=0)
    doubt = max(3 / (3 + shared_channels) - _HARMLESS_DOUBT, 0)
    return Calibration(fusion, sharing, correction, needs_wide_band, seen, np.array(doubt))


def _counted(trials: Trials, needs_wide_band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores and the cosines, without those of the systems that a narrow side leaves nothing to go on."""
    counts = 1 - trials.profiles[:, :, _NARROW].max(axis=1, keepdims=True) * needs_wide_band
    return trials.scores * counts, trials.cosines * counts


def _fusion_terms(profiles: np.ndarray) -> np.ndarray:
    """(N, terms) as FUSION_TERMS names them."""
    less_speech = profiles[..., _FRAMES].min(axis=1)
    return np.column_stack([less_speech, _surplus(profiles), profiles[..., :_MEASURES].max(axis=1)])


def _surplus(profiles: np.ndarray) -> np.ndarray:
    """(N,) the log frames by which both sides are more than very long."""
    return np.maximum(profiles[..., _FRAMES].min(axis=1) - _VERY_LONG, 0)


def _sharing_terms(profiles: np.ndarray) -> np.ndarray:
    """(N, terms) as SHARING_TERMS names them."""
    noise, hiss, reverberation, narrow = np.moveaxis(profiles[..., _NOISE:_MEASURES], 2, 0)
    degraded = np.minimum(_WARINESS * np.max([noise, hiss * (1 - narrow), reverberation], axis=0), 1)
    length = np.clip((profiles[..., _FRAMES] - _SHORT) / (_LONG - _SHORT), 0, 1)
    *both, both_long = (own.min(axis=1) for own in (degraded, noise * reverberation, narrow, length))
    lengths = [own * factor for own in (both_long, _surplus(profiles)) for factor in (1, both[0])]
    return np.column_stack([*both, narrow.max(axis=1), *lengths])


def _fused(scores: np.ndarray, fusion: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N, 1). The highest scores grow slowly: beyond them, sounds that the sides share are likelier than more voice."""
    fused = _weighed(scores, fusion, terms)[:, None]
    return fused - (1 - _SLOPE_BEYOND) * np.logaddexp(0, fused - _KNEE)


def _weighed(scores: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N,) [1, scores] weights [1, terms]'"""
    own = weights[:, 0] + terms @ weights[:, 1:].T
    return own[:, 0] + np.vecdot(own[:, 1:], scores)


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

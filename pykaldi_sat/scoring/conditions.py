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
_FRAMES, _SESSIONS, _NOISE, _HISS, _REVERBERATION, _NARROW, MEASURES = range(7)  # places in a profile
_WARINESS = 2.5  # a mild impairment raises impostors who share it, so it soon counts in full
_SHORT, _LONG = 4.5, 6.5  # log frames: a shared channel takes seconds to show in a score
_VERY_LONG = 7  # log frames, from which on scores grow faster than their worth
_KNEE, _SLOPE_BEYOND = 11, 0.15
_TRUST_WIDTH = 0.15  # trust is halved at this share of a measure's range outside it


@dataclass(frozen=True)
class Trials:
    scores: np.ndarray  # (N, systems)
    cosines: np.ndarray  # (N, systems) in the speaker space of each one's cohort, or zeros
    profiles: np.ndarray  # (N, 2, width) of the model and the test

    @classmethod
    def joined(cls, parts: Sequence[Trials]) -> Trials:
        return cls(*map(np.concatenate, zip(*(vars(own).values() for own in parts), strict=True)))

    def __getitem__(self, chosen: np.ndarray) -> Trials:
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
        (scores, cosines), both = counted(trials, self.needs_wide_band), sharing_terms(profiles)
        fused = fused_scores(scores, self.fusion, fusion_terms(profiles))
        corrections = np.vecdot(np.hstack([scores, cosines]) @ self.correction, both[:, : len(CORRECTION_TERMS)])
        ratios = (_weighed(fused, self.sharing, both) + corrections) * self._trust(trials.profiles)
        doubts = both[:, : len(CORRECTION_TERMS)].max(axis=1) * self.doubt
        with np.errstate(divide="ignore"):
            return ratios - np.logaddexp(np.log1p(-doubts), ratios + np.log(doubts))

    def _trust(self, profiles: np.ndarray) -> np.ndarray:
        """(N,) of both sides. More speech than training saw does no harm, but less does."""
        least, most = self.seen
        outside = (profiles - profiles.clip(least, most)) / np.where(most > least, most - least, np.inf)
        squares = np.minimum(outside[..., _FRAMES], 0) ** 2 + np.square(outside[..., MEASURES:]).sum(axis=2)
        return 1 / (1 + squares / _TRUST_WIDTH**2).prod(axis=1)


def counted(trials: Trials, needs_wide_band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores and the cosines, without those of the systems that a narrow side leaves nothing to go on."""
    counts = 1 - trials.profiles[:, :, _NARROW].max(axis=1, keepdims=True) * needs_wide_band
    return trials.scores * counts, trials.cosines * counts


def fusion_terms(profiles: np.ndarray) -> np.ndarray:
    """(N, terms) as FUSION_TERMS names them."""
    less_speech = profiles[..., _FRAMES].min(axis=1)
    return np.column_stack([less_speech, _surplus(profiles), profiles[..., :MEASURES].max(axis=1)])


def _surplus(profiles: np.ndarray) -> np.ndarray:
    """(N,) the log frames by which both sides are more than very long."""
    return np.maximum(profiles[..., _FRAMES].min(axis=1) - _VERY_LONG, 0)


def sharing_terms(profiles: np.ndarray) -> np.ndarray:
    """(N, terms) as SHARING_TERMS names them."""
    noise, hiss, reverberation, narrow = np.moveaxis(profiles[..., _NOISE:MEASURES], 2, 0)
    degraded = np.minimum(_WARINESS * np.max([noise, hiss * (1 - narrow), reverberation], axis=0), 1)
    length = np.clip((profiles[..., _FRAMES] - _SHORT) / (_LONG - _SHORT), 0, 1)
    *both, both_long = (own.min(axis=1) for own in (degraded, noise * reverberation, narrow, length))
    lengths = [own * factor for own in (both_long, _surplus(profiles)) for factor in (1, both[0])]
    return np.column_stack([*both, narrow.max(axis=1), *lengths])


def fused_scores(scores: np.ndarray, fusion: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N, 1). The highest scores grow slowly: beyond them, sounds that the sides share are likelier than more voice."""
    fused = _weighed(scores, fusion, terms)[:, None]
    return fused - (1 - _SLOPE_BEYOND) * np.logaddexp(0, fused - _KNEE)


def _weighed(scores: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N,) [1, scores] weights [1, terms]'"""
    own = weights[:, 0] + terms @ weights[:, 1:].T
    return own[:, 0] + np.vecdot(own[:, 1:], scores)

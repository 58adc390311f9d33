"""Calibration whose weights follow the conditions of a trial (after Ferrer, McLaren and Brümmer, arXiv:2102.01760).

    fused   = [1, evidence] F [1, amounts of speech, the worse side's impairments]'
    lowered = [1, fused] S [1, what both sides have]'
    guard   = [1, fused, evidence] G [1, what both sides have]'
    log likelihood ratio = -log(0.9 exp(-lowered) + 0.1 exp(-guard)) trust

The evidence is each system's score, and its cosine in the cohort's speaker space, which a channel raises far less.
F learns from sides that share no channel. A shared channel raises impostors and targets alike, by an amount that no
side shows, so S lowers and flattens the score where both sides have an impairment. A channel may also look sound. So
the guard is the ratio against impostors who all share one, and a score cannot exceed it by more than log 10. Trust is
one while the sides lie in the range that training saw, and falls towards zero outside it.

Small data give few shared channels. With n of them, the rule of three cannot exclude that 3 in n make impostors look
like targets. Allowing for that keeps the odds below about n / 3 where both sides are impaired, until n nears 300.

A side's profile holds its log frames, its log sessions, four impairments and then the measures. Shapes: N trials.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pykaldi_sat.frontend.qualities import IMPAIRMENTS

_AMOUNTS = "more speech", "sessions"
FUSION_TERMS = (
    "less speech",
    "less speech beyond 11 s",
    *_AMOUNTS,
    *IMPAIRMENTS,
    "less speech below 4 s",
    *(f"less speech below 4 s, {own}" for own in _AMOUNTS),
)
_SHARED_FAULTS = "both degraded", "both narrow"
SHARING_TERMS = (
    *_SHARED_FAULTS,
    "one narrow",
    *(f"{length}{also}" for length in ("both long", FUSION_TERMS[1]) for also in ("", ", both degraded")),
)
_FRAMES, _SESSIONS, _NOISE, _HISS, _REVERBERATION, _NARROW, MEASURES = range(7)  # places in a profile
_WARINESS = 1.5  # a mild impairment raises impostors who share it, so it soon counts in full
_SHORT, _LONG = 4.5, 6.5  # log frames: a shared channel takes seconds to show in a score
_VERY_SHORT = 6  # log frames, below which the other side's speech adds less
_VERY_LONG = 7  # log frames, from which on scores grow faster than their worth
_HALF_GROWN = np.log(2000)  # log frames with which a score has half the size that endless speech would give it
_GUARD_SHARE = 0.1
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

    @property
    def less_speech(self) -> np.ndarray:
        """(N,) the log frames of the shorter side."""
        return self.profiles[..., _FRAMES].min(axis=1)


@dataclass(frozen=True)
class Calibration:
    fusion: np.ndarray  # (1 + 2 systems, 1 + terms) F
    sharing: np.ndarray  # (2, 1 + terms) S
    guard: np.ndarray  # (2 + 2 systems, 1 + terms) G, or empty if training had no shared channel
    longest: np.ndarray  # (2,) the most `less_speech` that training saw: in channels apart, and in shared ones
    needs_wide_band: np.ndarray  # (systems,) true for those that do not count if a side is narrow
    seen: np.ndarray  # (2, width) the range of profiles in training
    doubt: np.ndarray  # () the chance that a shared channel makes impostors look like targets

    def apply(self, trials: Trials) -> np.ndarray:
        """(N,) log likelihood ratios"""
        profiles = trials.profiles.copy()
        amounts, (least, most) = profiles[..., :_NOISE], self.seen[:, :_NOISE]
        amounts.clip(least, most, out=amounts)  # no weight is extrapolated
        less = np.clip(trials.less_speech, self.seen[0, _FRAMES], self.longest[:, None])
        evidence, both = evidence_of(trials, self.needs_wide_band), sharing_terms(profiles, less[1])
        fused = fused_scores(evidence, self.fusion, fusion_terms(profiles, less[0]))
        ratios = _weighed(fused, self.sharing, both)
        if self.guard.size:
            guard = _weighed(guard_evidence(trials, fused, evidence, self.longest[1]), self.guard, both)
            ratios = _mixed(ratios, guard, _GUARD_SHARE)
        return _mixed(ratios * self._trust(trials), 0, both[:, : len(_SHARED_FAULTS)].max(axis=1) * self.doubt)

    def _trust(self, trials: Trials) -> np.ndarray:
        """(N,). One side may have more speech than training saw, but not both."""
        (least, most), profiles = self.seen, trials.profiles
        outside = (profiles - profiles.clip(least, most)) / np.where(most > least, most - least, np.inf)
        squares = np.minimum(outside[..., _FRAMES], 0) ** 2 + np.square(outside[..., MEASURES:]).sum(axis=2)
        return 1 / (1 + squares / _TRUST_WIDTH**2).prod(axis=1) / _swelling(trials, self.longest[0]) ** 2


def evidence_of(trials: Trials, needs_wide_band: np.ndarray) -> np.ndarray:
    """(N, 2 systems) scores and cosines, without those of the systems that a narrow side leaves nothing to go on."""
    counts = 1 - trials.profiles[:, :, _NARROW].max(axis=1, keepdims=True) * needs_wide_band
    return np.hstack([trials.scores * counts, trials.cosines * counts])


def guard_evidence(trials: Trials, fused: np.ndarray, evidence: np.ndarray, longest: float) -> np.ndarray:
    """(N, 1 + 2 systems). Scores count as at the `longest` shared sides, or more speech would look like a channel."""
    scores, cosines = np.split(evidence, 2, axis=1)
    swelling = _swelling(trials, longest)[:, None]
    return np.hstack([fused, scores / swelling, cosines])


def fusion_terms(profiles: np.ndarray, less_speech: np.ndarray) -> np.ndarray:
    """(N, terms) as FUSION_TERMS names them."""
    lack, of_either = np.maximum(_VERY_SHORT - less_speech, 0)[:, None], profiles[..., :MEASURES].max(axis=1)
    of_either[:, _FRAMES] -= _VERY_LONG  # near its middle, or its product would be all but the `lack` again
    return np.column_stack([less_speech, _surplus(less_speech), of_either, lack, lack * of_either[:, :_NOISE]])


def sharing_terms(profiles: np.ndarray, less_speech: np.ndarray) -> np.ndarray:
    """(N, terms) as SHARING_TERMS names them."""
    noise, hiss, reverberation, narrow = np.moveaxis(profiles[..., _NOISE:MEASURES], 2, 0)
    degraded = np.minimum(_WARINESS * np.max([noise, hiss * (1 - narrow), reverberation], axis=0), 1)
    both = [own.min(axis=1) for own in (degraded, narrow)]
    both_long = np.clip((less_speech - _SHORT) / (_LONG - _SHORT), 0, 1)
    lengths = [own * factor for own in (both_long, _surplus(less_speech)) for factor in (1, both[0])]
    return np.column_stack([*both, narrow.max(axis=1), *lengths])


def fused_scores(evidence: np.ndarray, fusion: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N, 1). The highest grow slowly: beyond them, sounds that the sides share are likelier than more voice."""
    fused = _weighed(evidence, fusion, terms)[:, None]
    return fused - (1 - _SLOPE_BEYOND) * np.logaddexp(0, fused - _KNEE)


def _weighed(evidence: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N,) [1, evidence] weights [1, terms]'"""
    own = weights[:, 0] + terms @ weights[:, 1:].T
    return own[:, 0] + np.vecdot(own[:, 1:], evidence)


def _swelling(trials: Trials, longest: float) -> np.ndarray:
    """(N,) about how many times larger scores are, impostors' too, than with at most `longest` log frames a side."""
    return np.maximum((1 + np.exp(_HALF_GROWN - longest)) / (1 + np.exp(_HALF_GROWN - trials.less_speech)), 1)


def _surplus(log_frames: np.ndarray) -> np.ndarray:
    return np.maximum(log_frames - _VERY_LONG, 0)


def _mixed(first: np.ndarray, second: np.ndarray | float, share: np.ndarray | float) -> np.ndarray:
    """The log likelihood ratio against two kinds of impostor, from that against each. The `share` are of the second."""
    with np.errstate(divide="ignore"):
        return -np.logaddexp(np.log1p(-share) - first, np.log(share) - second)

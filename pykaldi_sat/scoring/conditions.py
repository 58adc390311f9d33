"""Calibration whose weights follow the conditions of a trial (after Ferrer, McLaren and Brümmer, arXiv:2102.01760).

An impostor comes through a channel of their own, or shares the model's, which raises their score by an amount that no
side shows. Each kind has its own log likelihood ratio against targets:

    apart   = [1, scores] F [1, amounts of speech, the worse side's impairments]'
    sharing = [1, apart, scores, cosines] S [1, what both sides have]'
    log likelihood ratio = -log((1 - p) exp(-apart) + p exp(-sharing)) trust(model) trust(test)

The share p of impostors share a channel. So a score is high only if both ratios are. The second leans on the cosines
in each cohort's speaker space, which a channel raises little. Trust is one while a side's measures lie in the range
that training saw, and falls towards zero outside it. Each ratio also shrinks if both sides are longer than it saw.

Small data give few shared channels. With n of them, the rule of three cannot exclude that 3 in n make impostors look
like targets. Allowing for that keeps the odds below about n / 3 where both sides are impaired, until n nears 300.

A side's profile holds its log frames, its log sessions, four impairments and then the measures. Shapes: N trials.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_OF_EITHER = "more speech", "sessions", "noise", "hiss", "reverberation", "narrow band"
FUSION_TERMS = (
    "less speech",
    "less speech beyond 11 s",
    "less speech below 4 s",
    *_OF_EITHER,
    *(f"less speech below 4 s, {own}" for own in _OF_EITHER),
)
_SHARED_FAULTS = ("both degraded", "both noisy and reverberant", "both narrow")
SHARING_TERMS = (
    *_SHARED_FAULTS,
    "one narrow",
    *(f"{length}{also}" for length in ("both long", FUSION_TERMS[1]) for also in ("", ", both degraded")),
)
_FRAMES, _SESSIONS, _NOISE, _HISS, _REVERBERATION, _NARROW, MEASURES = range(7)  # places in a profile
_WARINESS = 2.5  # a mild impairment raises impostors who share it, so it soon counts in full
_SHORT, _LONG = 4.5, 6.5  # log frames: a shared channel takes seconds to show in a score
_VERY_SHORT = 6  # log frames, below which a side's faults are measured roughly
_VERY_LONG = 7  # log frames, from which on scores grow faster than their worth
_HALF_GROWN = np.log(2000)  # log frames with which a score has half the size that endless speech would give it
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
    fusion: np.ndarray  # (1 + systems, 1 + terms) F
    sharing: np.ndarray  # (2 + 2 systems, 1 + terms) S
    sharing_share: np.ndarray  # () p
    longest: np.ndarray  # (2,) the most `less_speech` that F has learned from, and that S has
    needs_wide_band: np.ndarray  # (systems,) true for those that do not count if a side is narrow
    seen: np.ndarray  # (2, width) the range of profiles in training
    doubt: np.ndarray  # () the chance that a shared channel makes impostors look like targets

    def apply(self, trials: Trials) -> np.ndarray:
        """(N,) log likelihood ratios"""
        profiles = trials.profiles.copy()
        profiles[..., :_NOISE] = profiles[..., :_NOISE].clip(*self.seen[:, :_NOISE])  # no weight is extrapolated
        scores, cosines = counted(trials, self.needs_wide_band)
        less = np.clip(trials.less_speech, self.seen[0, _FRAMES], self.longest[:, None])
        apart, both = (
            fused_scores(scores, self.fusion, fusion_terms(profiles, less[0])),
            sharing_terms(profiles, less[1]),
        )
        sharing = _weighed(np.column_stack([apart, scores, cosines]), self.sharing, both)
        shrinkages = np.minimum(_grown(less) / _grown(trials.less_speech), 1) ** 2
        ratios = _mixed(apart * shrinkages[0], sharing * shrinkages[1], self.sharing_share) * self._trust(
            trials.profiles
        )
        return _mixed(ratios, 0, both[:, : len(_SHARED_FAULTS)].max(axis=1) * self.doubt)

    def _trust(self, profiles: np.ndarray) -> np.ndarray:
        """(N,) of both sides. One side may have more speech than training saw."""
        least, most = self.seen
        outside = (profiles - profiles.clip(least, most)) / np.where(most > least, most - least, np.inf)
        squares = np.minimum(outside[..., _FRAMES], 0) ** 2 + np.square(outside[..., MEASURES:]).sum(axis=2)
        return 1 / (1 + squares / _TRUST_WIDTH**2).prod(axis=1)


def counted(trials: Trials, needs_wide_band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores and the cosines, without those of the systems that a narrow side leaves nothing to go on."""
    counts = 1 - trials.profiles[:, :, _NARROW].max(axis=1, keepdims=True) * needs_wide_band
    return trials.scores * counts, trials.cosines * counts


def fusion_terms(profiles: np.ndarray, less_speech: np.ndarray) -> np.ndarray:
    """(N, terms) as FUSION_TERMS names them."""
    lack, of_either = np.maximum(_VERY_SHORT - less_speech, 0), profiles[..., :MEASURES].max(axis=1)
    of_either[:, _FRAMES] -= _VERY_LONG  # near its middle, or its product would be all but the `lack` again
    return np.column_stack([less_speech, _surplus(less_speech), lack, of_either, lack[:, None] * of_either])


def sharing_terms(profiles: np.ndarray, less_speech: np.ndarray) -> np.ndarray:
    """(N, terms) as SHARING_TERMS names them."""
    noise, hiss, reverberation, narrow = np.moveaxis(profiles[..., _NOISE:MEASURES], 2, 0)
    degraded = np.minimum(_WARINESS * np.max([noise, hiss * (1 - narrow), reverberation], axis=0), 1)
    both = [own.min(axis=1) for own in (degraded, noise * reverberation, narrow)]
    both_long = np.clip((less_speech - _SHORT) / (_LONG - _SHORT), 0, 1)
    lengths = [own * factor for own in (both_long, _surplus(less_speech)) for factor in (1, both[0])]
    return np.column_stack([*both, narrow.max(axis=1), *lengths])


def fused_scores(scores: np.ndarray, fusion: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N,). The highest scores grow slowly: beyond them, sounds that the sides share are likelier than more voice."""
    fused = _weighed(scores, fusion, terms)
    return fused - (1 - _SLOPE_BEYOND) * np.logaddexp(0, fused - _KNEE)


def _surplus(log_frames: np.ndarray) -> np.ndarray:
    return np.maximum(log_frames - _VERY_LONG, 0)


def _grown(log_frames: np.ndarray) -> np.ndarray:
    """From 0 to 1. Scores swell with the speech, impostors' too, and weights do not undo that beyond what they saw."""
    return 1 / (1 + np.exp(_HALF_GROWN - log_frames))


def _mixed(first: np.ndarray, second: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    """The log likelihood ratio against two kinds of impostor, from that against each. The `share` are of the second."""
    with np.errstate(divide="ignore"):
        return -np.logaddexp(np.log1p(-share) - first, np.log(share) - second)


def _weighed(scores: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """(N,) [1, scores] weights [1, terms]'"""
    own = weights[:, 0] + terms @ weights[:, 1:].T
    return own[:, 0] + np.vecdot(own[:, 1:], scores)

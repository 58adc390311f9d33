"""From frames to the statistics that are stored, with or without within-session compensation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.posteriors import GroupSums, dense_sums
from pykaldi_sat.jfa.joint import JointJfa
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.within import SegmentStats, WithinCompensator

_JOINT_ROUNDS = 2


@dataclass(frozen=True)
class AlignedFrames:
    """U utterances end to end; some may be empty."""

    frames: np.ndarray  # (T, D)
    lengths: np.ndarray  # (U,)
    posteriors: sparse.csc_array  # (C, T)

    @classmethod
    def of(
        cls, utterances: Sequence[np.ndarray], posteriors_of: Callable[[np.ndarray], sparse.csc_array]
    ) -> AlignedFrames:
        frames = np.concatenate(utterances, dtype=np.float32)
        return cls(frames, np.array([len(utterance) for utterance in utterances]), posteriors_of(frames))

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.arange(len(self.lengths), dtype=np.int32).repeat(self.lengths)

    def statistics(self) -> np.ndarray:
        """(U, C, 1 + D)"""
        return dense_sums(self.posteriors, self.frames, self.lengths)

    def segments(self, labels: Sequence[np.ndarray]) -> tuple[GroupSums, np.ndarray]:
        """Sums by segment, and the utterance of each. `labels` gives each utterance's frames their segment."""
        is_first = (np.diff(np.concatenate(labels), prepend=0) != 0) | (np.diff(self._owners, prepend=-1) != 0)
        owners = self._owners[is_first]
        return GroupSums.of(self.posteriors, self.frames, is_first.cumsum(dtype=np.int32) - 1, len(owners)), owners

    def compensated_statistics(
        self, compensator: WithinCompensator, labels: Sequence[np.ndarray], rounds: int = _JOINT_ROUNDS
    ) -> np.ndarray:
        """(U, C, 1 + D): the sum of each utterance's segments, each less its own U_W w_n.

        A joint model estimates the w_n and the utterance's y, z and x in turn, which converges on their joint mean.
        A centring compensator takes one such turn, which centres the segments as the training of U_W does.
        """
        statistics, jfa, count = self.statistics(), compensator.jfa, len(self.lengths)
        if not len(self.frames):
            return statistics
        posterior = compensator.posterior(*self.segments(labels), count)
        if compensator.centred or isinstance(jfa, JointJfa):
            observed = statistics[..., 1:].copy()
            for _ in range(rounds if isinstance(jfa, JointJfa) else 1):
                means = jfa.session_means(Stats.whitened(jfa.ubm, statistics, count), np.ones(count, int))
                np.subtract(observed, posterior.corrections(means), out=statistics[..., 1:])
        else:
            statistics[..., 1:] -= posterior.corrections()
        return statistics

    def centred_segments(self, jfa: Jfa, labels: Sequence[np.ndarray], sizes: Sequence[int] = ()) -> SegmentStats:
        """What U_W is trained on. Session i has the next `sizes[i]` utterances; without `sizes`, one has them all."""
        counts = np.array(sizes or [len(self.lengths)])
        sessions = Stats.whitened(jfa.ubm, self.statistics(), len(self.lengths)).summed(counts)
        sums, owners = self.segments(labels)
        means = jfa.session_means(sessions, np.ones(len(counts), int))
        return SegmentStats.whitened(jfa.ubm, sums, means, np.arange(len(counts)).repeat(counts)[owners])

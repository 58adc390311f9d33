"""From frames to the statistics that are stored, with or without within-session compensation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.posteriors import GroupSums, align
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.training import recording_offsets
from pykaldi_sat.jfa.within import SegmentStats, WithinCompensator


@dataclass(frozen=True)
class AlignedFrames:
    """U utterances end to end; some may be empty."""

    frames: np.ndarray  # (T, D)
    lengths: np.ndarray  # (U,)
    posteriors: sparse.csr_array  # (C, T)

    @classmethod
    def of(
        cls, ubm: DiagGmm, utterances: Sequence[np.ndarray], prune: float, posteriors: sparse.csr_array | None = None
    ) -> "AlignedFrames":
        frames = np.concatenate(utterances, dtype=np.float32)
        lengths = np.array([len(utterance) for utterance in utterances])
        return cls(frames, lengths, align(ubm, frames, prune)[0] if posteriors is None else posteriors)

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.arange(len(self.lengths), dtype=np.int32).repeat(self.lengths)

    def statistics(self) -> np.ndarray:
        """(U, C, 1 + D)"""
        return GroupSums.of(self.posteriors, self.frames, self._owners, len(self.lengths)).dense()

    def segments(self, labels: Sequence[np.ndarray]) -> tuple[GroupSums, np.ndarray]:
        """Sums by segment, and the utterance of each. `labels` gives each utterance's frames their segment."""
        is_first = (np.diff(np.concatenate(labels), prepend=0) != 0) | (np.diff(self._owners, prepend=-1) != 0)
        owners = self._owners[is_first]
        return GroupSums.of(self.posteriors, self.frames, is_first.cumsum(dtype=np.int32) - 1, len(owners)), owners

    def compensated_statistics(self, compensator: WithinCompensator, labels: Sequence[np.ndarray]) -> np.ndarray:
        """(U, C, 1 + D): the sum of each utterance's segments, each less its own U_W w_n."""
        statistics = self.statistics()
        if len(self.frames):
            statistics[..., 1:] -= compensator.corrections(*self.segments(labels), len(self.lengths))
        return statistics

    def centred_segments(self, jfa: Jfa, labels: Sequence[np.ndarray]) -> SegmentStats:
        """What U_W is trained on, if all utterances are of one session."""
        offsets = recording_offsets(jfa, Stats.whitened(jfa.ubm, [self.statistics().sum(axis=0)], 1))
        sums, owners = self.segments(labels)
        return SegmentStats.whitened(jfa.ubm, sums, offsets, np.zeros_like(owners))

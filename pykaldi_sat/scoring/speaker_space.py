"""The few directions in which the members of a cohort differ most, by kernel PCA of their scores against each other.

Much of a voice lies in them, and little of a channel. So their cosine errs more than the full score, but it rises far
less when two speakers share a room. Shapes: N sides, K members, R directions.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MEMBERS_A_DIRECTION = 4  # at the least
_NEGLIGIBLE = 1e-6  # of the first direction's variance


@dataclass(frozen=True)
class SpeakerSpace:
    among_members: np.ndarray  # (K, K) their scores
    axes: np.ndarray  # (K, R) from a side's centred scores to its coordinates

    @classmethod
    def of(cls, among_members: np.ndarray, rank: int) -> SpeakerSpace:
        """With `rank` directions, or as many as the members can show."""
        kernel = (among_members + among_members.T).astype(float) / 2
        variances, vectors = np.linalg.eigh(kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean())
        usable = np.flatnonzero(variances > _NEGLIGIBLE * abs(variances).max())
        kept = usable[::-1][: min(rank, len(kernel) // _MEMBERS_A_DIRECTION)]
        return cls(kernel.astype(np.float32), (vectors[:, kept] / np.sqrt(variances[kept])).astype(np.float32))

    @property
    def rank(self) -> int:
        return self.axes.shape[1]

    @cached_property
    def members(self) -> np.ndarray:
        """(K, R) their places"""
        return self.places(self.among_members)

    def places(self, scores: np.ndarray) -> np.ndarray:
        """(N, R) of length one, from the sides' `scores` (N, K) against the members."""
        coordinates = (scores - self.among_members.mean(axis=0)) @ self.axes
        lengths = np.linalg.norm(coordinates, axis=1, keepdims=True)
        return coordinates / np.where(lengths > 0, lengths, 1)

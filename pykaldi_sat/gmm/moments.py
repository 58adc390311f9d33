"""Zeroth-, first- and second-order sums for each Gaussian: what EM needs of the frames."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Moments:
    counts: np.ndarray  # (C,)
    first: np.ndarray  # (C, D) uncentred
    second: np.ndarray  # (C, D) uncentred

    @classmethod
    def of(cls, posteriors: Any, frames: np.ndarray) -> Moments:
        """`posteriors` (C, T) may be dense or sparse."""
        count, dimension = frames.shape
        centre = frames[:: max(1, count // 64)].mean(axis=0)  # any nearby point keeps float32 sums exact enough
        powers = np.ones((count, 1 + 2 * dimension), np.float32)
        linear, squares = powers[:, 1 : 1 + dimension], powers[:, 1 + dimension :]
        np.subtract(frames, centre, out=linear)
        np.square(linear, out=squares)
        sums = (posteriors @ powers).astype(np.float64)
        return cls(sums[:, 0], sums[:, 1 : 1 + dimension], sums[:, 1 + dimension :]).shifted(centre.astype(np.float64))

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.counts + other.counts, self.first + other.first, self.second + other.second)

    def shifted(self, offset: np.ndarray) -> Moments:
        """The moments that the frames would have with `offset` (D,) added to each."""
        first = self.first + self.counts[:, None] * offset
        return Moments(self.counts, first, self.second + (self.first + first) * offset)

    def overall_variance(self) -> np.ndarray:
        """(D,)"""
        total = self.counts.sum()
        return self.second.sum(axis=0) / total - (self.first.sum(axis=0) / total) ** 2

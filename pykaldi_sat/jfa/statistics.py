"""Whitened Baum-Welch statistics of groups of frames."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pykaldi_sat.gmm.model import DiagGmm


@dataclass(frozen=True)
class Stats:
    counts: np.ndarray  # (G, C)
    first: np.ndarray  # (G, C, D) centred on the UBM's means and divided by its deviations

    @classmethod
    def whitened(cls, ubm: DiagGmm, stored: Iterable[np.ndarray], num_groups: int) -> Stats:
        """From a matrix (C, 1 + D) for each group: the count, then the uncentred sums."""
        means, scales = ubm.means.astype(np.float32), (1 / ubm.deviations).astype(np.float32)
        counts = np.empty((num_groups, ubm.num_gauss), np.float32)
        first = np.empty((num_groups, *means.shape), np.float32)
        for matrix, count, sums in zip(stored, counts, first, strict=True):  # one at a time stays in cache
            count[:] = matrix[:, 0]
            np.multiply(count[:, None], means, out=sums)
            np.subtract(matrix[:, 1:], sums, out=sums)
            sums *= scales
        return cls(counts, first)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: np.ndarray) -> Stats:
        return Stats(self.counts[chosen], self.first[chosen])

    def less(self, offsets: np.ndarray) -> Stats:
        """Centred on means that are shifted by `offsets` (G, C, D)."""
        expected = self.counts[..., None] * offsets
        return Stats(self.counts, np.subtract(self.first, expected, out=expected))

    def summed(self, sizes: np.ndarray) -> Stats:
        """Adds up neighbouring groups, `sizes[i]` of them into group i."""
        if len(sizes) == len(self):
            return self
        starts = sizes.cumsum() - sizes
        first = self.first[starts]
        for group in np.flatnonzero(sizes > 1):  # NumPy's reduceat is slow on rows this long
            self.first[starts[group] : starts[group] + sizes[group]].sum(axis=0, out=first[group])
        return Stats(np.add.reduceat(self.counts, starts), first)

    def frames(self, sizes: np.ndarray) -> np.ndarray:
        """The frames in each group that `summed` would give."""
        return np.add.reduceat(self.counts.sum(axis=1), sizes.cumsum() - sizes)

    def project(self, basis: np.ndarray) -> np.ndarray:
        """(C, D, R) to (G, R)"""
        return np.tensordot(self.first, basis, 2)

    def accumulate(self, factors: np.ndarray) -> np.ndarray:
        """(G, R) to (C, D, R)"""
        return np.tensordot(self.first, factors, (0, 0))

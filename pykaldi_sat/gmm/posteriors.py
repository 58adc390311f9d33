"""Sparse frame posteriors, and sums of frames weighted by them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.model import Densities, DiagGmm

_FLOAT32_FRAMES = 1 << 14  # longer sums are carried in float64


@dataclass(frozen=True)
class Shortlists:
    regions: DiagGmm  # K Gaussians; a frame lies in the region of its best
    gaussians: np.ndarray  # (K, L) of the large GMM, to score in each region

    def groups(self, frames: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The Gaussians and the frames of each region."""
        best = np.zeros(len(frames), np.uint8)
        for start, densities in self.regions.densities.blocks(frames):
            regions, times = np.divmod(np.flatnonzero(densities == densities.max(axis=0)), densities.shape[-1])
            best[start + times] = regions  # four times as fast as argmax over the first axis
        ends = np.bincount(best, minlength=len(self.gaussians)).cumsum()
        return zip(self.gaussians, np.split(np.argsort(best, kind="stable"), ends[:-1]), strict=True)


def align(
    gmm: DiagGmm, frames: np.ndarray, prune: float, scale: float = 1.0, shortlists: Shortlists | None = None
) -> tuple[sparse.csr_array, np.ndarray]:
    """Posteriors (C, T) and log likelihoods (T,) of frames (T, D).

    Gaussians below `prune` times the frame's best are dropped before `exp`; zero is exact. A `scale` below one
    on the log densities spreads the posteriors, and the likelihoods then mean nothing.
    """
    margin = np.float32(np.log(prune) / scale if prune else -np.inf)
    peaks = np.empty(len(frames), np.float32)
    found = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
    groups = shortlists.groups(frames) if shortlists else [(np.arange(gmm.num_gauss), np.arange(len(frames)))]
    for gaussians, times in groups:
        scored = Densities(gmm.densities.centre, gmm.densities.coefficients[gaussians])
        for start, densities in scored.blocks(frames.take(times, axis=0) if shortlists else frames):
            size = densities.shape[-1]
            peaks[times[start : start + size]] = peak = densities.max(axis=(0, 1))
            kept = np.flatnonzero(densities >= peak + margin)
            rows = kept // size
            found.append((gaussians[rows], times[start + kept - rows * size], densities.ravel().take(kept)))
    gaussians, times, weights = map(np.concatenate, zip(*found, strict=True))
    weights = np.exp((weights - peaks[times]) * scale)
    totals = np.bincount(times, weights, len(frames)).astype(np.float32)
    places = gaussians.astype(np.int32), times.astype(np.int32)
    entries = sparse.coo_array((weights / totals[times], places), (gmm.num_gauss, len(frames)))
    # Regions leave the frames out of order. Going by way of columns sorts them in linear time.
    return (entries.tocsc() if shortlists else entries).tocsr(), peaks + np.log(totals)


@dataclass(frozen=True)
class GroupSums:
    """Counts and first-order sums for the P pairs of Gaussian and group of frames that occur, by Gaussian."""

    counts: sparse.csr_array  # (C, G); its P entries are the pairs
    first: np.ndarray  # (P, D)

    @classmethod
    def of(cls, posteriors: sparse.csr_array, frames: np.ndarray, groups: np.ndarray, num_groups: int) -> "GroupSums":
        """`groups` (T,) never falls, so each pair is one run of the posteriors' entries."""
        entry_groups = groups[posteriors.indices]
        is_first = np.ones(len(entry_groups) + 1, bool)
        is_first[1:-1] = entry_groups[1:] != entry_groups[:-1]
        is_first[posteriors.indptr] = True
        edges = np.flatnonzero(is_first).astype(np.int32)
        is_long = len(edges) > 1 and np.diff(edges).max() > _FLOAT32_FRAMES
        weights = posteriors.data.astype(np.float64) if is_long else posteriors.data
        runs = sparse.csr_array((weights, posteriors.indices, edges), (len(edges) - 1, len(frames)))
        counts = sparse.csr_array(
            (runs @ np.ones(len(frames), np.float32), entry_groups[edges[:-1]], edges.searchsorted(posteriors.indptr)),
            (posteriors.shape[0], num_groups),
            np.float32,
        )
        return cls(counts, (runs @ frames).astype(np.float32, copy=False))

    @property
    def gaussians(self) -> np.ndarray:
        """(P,)"""
        return np.arange(self.counts.shape[0]).repeat(np.diff(self.counts.indptr))

    def dense(self) -> np.ndarray:
        """(G, C, 1 + D): the count, then the sums, as statistics are stored."""
        num_gauss, num_groups = self.counts.shape
        table = np.zeros((num_groups * num_gauss, 1 + self.first.shape[1]), np.float32)
        rows = self.counts.indices * num_gauss + self.gaussians
        table[rows, 0], table[rows, 1:] = self.counts.data, self.first
        return table.reshape(num_groups, num_gauss, -1)

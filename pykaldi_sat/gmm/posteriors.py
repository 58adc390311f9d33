"""Sparse frame posteriors, and sums of frames weighted by them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.model import Densities, DiagGmm

_FLOAT32_FRAMES = 1 << 14  # longer sums are carried in float64
_CACHED_FRAMES = 2048


@dataclass(frozen=True)
class Regions:
    """Each of K holds the frames that are nearest to its centre."""

    slopes: np.ndarray  # (D, K)
    constants: np.ndarray  # (K,)

    @classmethod
    def around(cls, centres: np.ndarray, variances: np.ndarray) -> Regions:
        """`centres` (K, D). Distances count in units of the deviations, which all regions share."""
        middle = centres.mean(axis=0)  # saves float32 its digits
        slopes = (centres - middle) / variances
        return cls(slopes.T.astype(np.float32), -np.vecdot(slopes, (centres + middle) / 2).astype(np.float32))

    def closeness(self, frames: np.ndarray) -> np.ndarray:
        """(..., D) to (..., K): log densities, but for a term that is the same in every region."""
        products = frames @ self.slopes
        return np.add(products, self.constants, out=products)

    def of(self, frames: np.ndarray) -> np.ndarray:
        """(T, D) to (T,)"""
        nearest = np.empty(len(frames), np.uint8)
        for start in range(0, len(frames), _CACHED_FRAMES):
            run = slice(start, start + _CACHED_FRAMES)
            nearest[run] = self.closeness(frames[run]).argmax(axis=1)
        return nearest


@dataclass(frozen=True)
class Shortlists:
    regions: Regions
    gaussians: np.ndarray  # (K, L) of the large GMM, to score in each region
    densities: list[Densities]  # (K,) of those

    def groups(self, frames: np.ndarray) -> Iterator[tuple[np.ndarray, Densities, np.ndarray]]:
        """Of each region: its Gaussians, their densities, and the times of its frames."""
        best = self.regions.of(frames)
        ends = np.bincount(best, minlength=len(self.gaussians)).cumsum()
        times = np.split(np.argsort(best, kind="stable").astype(np.int32), ends[:-1])
        return zip(self.gaussians, self.densities, times, strict=True)


def align(
    gmm: DiagGmm, frames: np.ndarray, prune: float, scale: float = 1.0, shortlists: Shortlists | None = None
) -> tuple[sparse.csc_array, np.ndarray]:
    """Posteriors (C, T) and log likelihoods (T,) of frames (T, D).

    Gaussians below `prune` times the frame's best are dropped before `exp`; zero is exact. A `scale` below one
    on the log densities spreads the posteriors, and the likelihoods then mean nothing.
    """
    margin = np.float32(np.log(prune) / scale if prune else -np.inf)
    peaks = np.empty(len(frames), np.float32)
    found = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))]
    everything = np.arange(gmm.num_gauss, dtype=np.int32), gmm.densities, np.arange(len(frames), dtype=np.int32)
    for gaussians, scored, times in shortlists.groups(frames) if shortlists else [everything]:
        for start, densities in scored.blocks(frames.take(times, axis=0) if shortlists else frames):
            size = densities.shape[-1]
            own, peak = times[start : start + size], densities.max(axis=(0, 1))
            kept = (densities >= peak + margin).ravel().nonzero()[0]
            rows, peaks[own] = kept // size, peak
            found.append((gaussians.take(rows), own.take(kept - rows * size), densities.take(kept)))
    gaussians, times, values = map(np.concatenate, zip(*found, strict=True))
    posteriors = sparse.coo_array((values, (gaussians, times)), (gmm.num_gauss, len(frames))).tocsc()
    counts = np.diff(posteriors.indptr)
    weights = np.exp((posteriors.data - peaks.repeat(counts)) * scale)
    totals = np.add.reduceat(weights, posteriors.indptr[:-1])
    np.divide(weights, totals.repeat(counts), out=posteriors.data)
    return posteriors, peaks + np.log(totals)


def dense_sums(posteriors: sparse.csc_array, frames: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """(G, C, 1 + D): the count, then the sums, as statistics are stored. Group i has the next `lengths[i]` frames."""
    num_gauss, precision = posteriors.shape[0], np.float64 if lengths.max() > _FLOAT32_FRAMES else np.float32
    entries = np.diff(posteriors.indptr[np.r_[0, lengths.cumsum()]])
    rows = posteriors.indices + (num_gauss * np.arange(len(lengths), dtype=np.int32)).repeat(entries)
    by_group = sparse.csc_array((posteriors.data, rows, posteriors.indptr), (len(lengths) * num_gauss, len(frames)))
    with_ones = np.empty((len(frames), 1 + frames.shape[1]), precision)
    with_ones[:, 0], with_ones[:, 1:] = 1, frames
    return (by_group @ with_ones).astype(np.float32, copy=False).reshape(len(lengths), num_gauss, -1)


@dataclass(frozen=True)
class GroupSums:
    """Counts and first-order sums for the P pairs of Gaussian and group of frames that occur, by Gaussian."""

    counts: sparse.csr_array  # (C, G); its P entries are the pairs
    first: np.ndarray  # (P, D)

    @classmethod
    def of(cls, posteriors: sparse.csc_array, frames: np.ndarray, groups: np.ndarray, num_groups: int) -> GroupSums:
        """`groups` (T,) never falls, so each pair is one run of the posteriors' entries."""
        posteriors = posteriors.tocsr()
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

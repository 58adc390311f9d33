"""Within-session factors (Vogt et al., sections 3 and 4.3).

A segment has about ten frames and touches few Gaussians, so its statistics stay sparse.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.posteriors import GroupSums
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.subspace import Subspace


@dataclass(frozen=True)
class SegmentStats:
    sums: GroupSums

    @classmethod
    def whitened(cls, ubm: DiagGmm, sums: GroupSums, offsets: np.ndarray, sessions: np.ndarray) -> SegmentStats:
        """Centred on the means of their own session. `offsets` is (sessions, C, D), and `sessions` (segments,)."""
        gaussians, counts = sums.gaussians, sums.counts
        scales = (1 / ubm.deviations).astype(np.float32)
        centres = offsets + ubm.means.astype(np.float32) * scales
        first = sums.first * scales[gaussians] - counts.data[:, None] * centres[sessions[counts.indices], gaussians]
        return cls(GroupSums(counts, first))

    @property
    def counts(self) -> sparse.csc_array:
        return self.sums.counts.T

    def _by_gaussian(self) -> list[slice]:
        return [slice(*edges) for edges in pairwise(self.sums.counts.indptr.tolist())]

    def project(self, basis: np.ndarray) -> np.ndarray:
        first, segments = self.sums.first, self.sums.counts.indices
        projected = np.empty((len(first), basis.shape[2]), np.float32)
        for pairs, rows in zip(self._by_gaussian(), basis, strict=True):
            np.dot(first[pairs], rows, out=projected[pairs])
        members = (np.ones(len(first), np.float32), segments, np.arange(len(first) + 1, dtype=segments.dtype))
        return sparse.csc_array(members, (self.counts.shape[0], len(first))) @ projected

    def accumulate(self, factors: np.ndarray) -> np.ndarray:
        own = factors[self.sums.counts.indices]
        return np.array([self.sums.first[pairs].T @ own[pairs] for pairs in self._by_gaussian()])


class WithinCompensator:
    """Removes U_W w_n from statistics that are neither centred nor whitened, which saves two passes over them."""

    def __init__(self, jfa: Jfa, centred: bool = False) -> None:
        """`centred` estimates each w_n against its utterance's own means, and not the UBM's as the paper does."""
        self.centred = centred
        ubm, within = jfa.ubm, jfa.for_inference.within
        self.jfa, self._within = jfa, within
        self._projection = (within.basis / ubm.deviations[..., None]).astype(np.float32)
        self._projected_means = (ubm.means[:, None] @ self._projection)[:, 0].astype(np.float32)
        self._shifts = (within.basis * ubm.deviations[..., None]).mT.astype(np.float32, order="C")  # (C, R, D)

    def posterior(self, sums: GroupSums, owners: np.ndarray, num_owners: int) -> WithinPosterior:
        """`owners` (segments,) says which utterance or session each segment is of."""
        segments, counts = SegmentStats(sums), sums.counts
        projections = segments.project(self._projection) - segments.counts @ self._projected_means
        rows = sums.gaussians * num_owners + owners[counts.indices]
        edges = np.bincount(rows + 1, minlength=counts.shape[0] * num_owners + 1).cumsum()
        by_owner = sparse.csr_array((counts.data, counts.indices, edges), (len(edges) - 1, counts.shape[1]))
        return WithinPosterior(
            self._within, self._shifts, self._within.precisions(segments.counts), projections, by_owner
        )


@dataclass(frozen=True)
class WithinPosterior:
    """All that the w_n of S segments depend on, but for the means of their O owners."""

    within: Subspace
    shifts: np.ndarray  # (C, R, D) U_W in the features' own units
    precisions: np.ndarray  # (S, R, R)
    projections: np.ndarray  # (S, R) U_W' f_n
    counts: sparse.csr_array  # (C * O, S) N_nc, in the row of Gaussian c and the segment's owner

    def factors(self, offsets: np.ndarray | None = None) -> np.ndarray:
        """w_n (S, R), against the UBM or against means that are shifted by whitened `offsets` (O, C, D)."""
        projections = self.projections
        if offsets is not None:
            projected = (offsets.swapaxes(0, 1) @ self.within.basis).reshape(-1, self.within.rank)
            projections = projections - self.counts.T @ projected
        return np.linalg.solve(self.precisions, projections[..., None])[..., 0].astype(np.float32)

    def corrections(self, offsets: np.ndarray | None = None) -> np.ndarray:
        """(O, C, D) to take from the first-order sums: U_Wc sum_n N_nc w_n."""
        weighted = (self.counts @ self.factors(offsets)).reshape(len(self.shifts), -1, self.within.rank)
        return (weighted @ self.shifts).swapaxes(0, 1)

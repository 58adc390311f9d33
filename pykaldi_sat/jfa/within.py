"""Within-session factors (Vogt et al., sections 3 and 4.3).

A segment has about ten frames and touches few Gaussians, so its statistics stay sparse.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.posteriors import GroupSums
from pykaldi_sat.jfa.subspace import Subspace


@dataclass(frozen=True)
class SegmentStats:
    sums: GroupSums

    @classmethod
    def whitened(cls, ubm: DiagGmm, sums: GroupSums, offsets: np.ndarray, sessions: np.ndarray) -> "SegmentStats":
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

    def __init__(self, ubm: DiagGmm, within: Subspace) -> None:
        self._within = within
        self._projection = (within.basis / ubm.deviations[..., None]).astype(np.float32)
        self._projected_means = (ubm.means[:, None] @ self._projection)[:, 0].astype(np.float32)
        self._shifts = (within.basis * ubm.deviations[..., None]).mT.astype(np.float32, order="C")  # (C, R, D)

    def factors(self, sums: GroupSums) -> np.ndarray:
        """w_n (segments, R), estimated against the UBM."""
        segments = SegmentStats(sums)
        projections = segments.project(self._projection) - segments.counts @ self._projected_means
        return self._within.solve(segments.counts, projections)

    def corrections(self, sums: GroupSums, owners: np.ndarray, num_owners: int) -> np.ndarray:
        """(owners, C, D) to take from the first-order sums: U_Wc sum_n N_nc w_n. `owners` is (segments,)."""
        counts = sums.counts
        rows = sums.gaussians * num_owners + owners[counts.indices]
        edges = np.bincount(rows + 1, minlength=counts.shape[0] * num_owners + 1).cumsum()
        by_owner = sparse.csr_array((counts.data, counts.indices, edges), (len(edges) - 1, counts.shape[1]))
        weighted = (by_owner @ self.factors(sums)).reshape(counts.shape[0], num_owners, -1)
        return (weighted @ self._shifts).swapaxes(0, 1)

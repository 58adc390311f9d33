"""A low-rank subspace of means, the posterior of its factors, and the one EM that trains V, U and U_W."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Protocol, Self

import numpy as np

from pykaldi_sat.gmm.model import DiagGmm

_GAUSSIANS_A_BLOCK = 32  # bounds the memory of R x R matrices, one for each Gaussian
_FIRST_DEVIATION = 0.1  # of the offsets that a random subspace predicts
_RIDGE = 1e-6  # keeps the rows of a Gaussian that saw no frames at zero


class Groups(Protocol):
    """Statistics, dense or sparse, of groups of frames that each have factors of their own."""

    @property
    def counts(self) -> Any:
        """(G, C)"""

    def project(self, basis: np.ndarray) -> np.ndarray:
        """Each group's first-order sums times the basis: (C, D, R) to (G, R)."""

    def accumulate(self, factors: np.ndarray) -> np.ndarray:
        """The sum over groups of first-order sums times factors: (G, R) to (C, D, R)."""


@cache
def _triangle(rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the packed entries lie in a flat symmetric matrix, and where its entries lie among the packed."""
    rows, columns = np.tril_indices(rank)
    packed = np.zeros((rank, rank), int)
    packed[rows, columns] = packed[columns, rows] = np.arange(len(rows))
    return rows * rank + columns, packed


def _pack(matrices: np.ndarray) -> np.ndarray:
    count, rank, _ = matrices.shape
    return matrices.reshape(count, rank * rank).take(_triangle(rank)[0], axis=1).astype(np.float32, copy=False)


def _unpack(triangles: np.ndarray, rank: int) -> np.ndarray:
    return triangles.astype(np.float64).take(_triangle(rank)[1], axis=1)


def _blocks(num_gauss: int) -> list[slice]:
    return [slice(start, start + _GAUSSIANS_A_BLOCK) for start in range(0, num_gauss, _GAUSSIANS_A_BLOCK)]


@dataclass(frozen=True)
class Subspace:
    basis: np.ndarray  # (C, D, R) float32

    @classmethod
    def random(cls, ubm: DiagGmm, rank: int, seed: int = 0) -> Subspace:
        noise = np.random.default_rng(seed).standard_normal((*ubm.means.shape, rank), np.float32)
        return cls(np.multiply(noise, _FIRST_DEVIATION / max(rank, 1) ** 0.5, out=noise))

    @property
    def rank(self) -> int:
        return self.basis.shape[2]

    @cached_property
    def _products(self) -> np.ndarray:
        """(C, R (R + 1) / 2): each Gaussian's rows times themselves"""
        return np.concatenate([_pack(self.basis[block].mT @ self.basis[block]) for block in _blocks(len(self.basis))])

    def gram(self, counts: np.ndarray) -> np.ndarray:
        """U' N U (..., R, R) for counts (..., C, D), or (..., C, 1) if all dimensions weigh the same."""
        rows = counts.reshape(-1, *counts.shape[-2:])
        if rows.shape[2] == 1:
            grams = _unpack(rows[..., 0] @ self._products, self.rank)
        else:
            grams = np.array(
                [np.tensordot(self.basis * own[..., None], self.basis, ((0, 1), (0, 1))) for own in rows], float
            )
        return grams.reshape(*counts.shape[:-2], self.rank, self.rank)

    def precisions(self, counts: Any) -> np.ndarray:
        """(G, R, R) of the factors' posterior. `counts` is (G, C), dense or sparse, or (G, C, D)."""
        grams = self.gram(counts) if counts.ndim == 3 else _unpack(counts @ self._products, self.rank)
        diagonal = np.arange(self.rank)
        grams[:, diagonal, diagonal] += 1
        return grams

    def factors(self, groups: Groups) -> np.ndarray:
        """Posterior means (G, R)"""
        projections = groups.project(self.basis)[..., None]
        return np.linalg.solve(self.precisions(groups.counts), projections)[..., 0].astype(np.float32)

    def posterior(self, groups: Groups) -> tuple[np.ndarray, np.ndarray, float]:
        """Means (G, R), covariances (G, R, R), and the log likelihood that the subspace adds."""
        precisions, projections = self.precisions(groups.counts), groups.project(self.basis)
        covariances = np.linalg.inv(precisions)
        means = np.vecdot(covariances, projections[:, None])
        half_log_determinants = np.log(np.linalg.cholesky(precisions).diagonal(axis1=1, axis2=2)).sum()
        return means.astype(np.float32), covariances, float(0.5 * (means * projections).sum() - half_log_determinants)

    def offsets(self, factors: np.ndarray) -> np.ndarray:
        """(G, R) to (G, C, D)"""
        return np.tensordot(factors, self.basis, (1, 2))

    def summed_variances(self, covariances: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(C, D): the variances of offsets whose factors have covariances (G, R, R), by weights (G, C, D or 1)."""
        if weights.shape[2] > 1:
            pairs = zip(covariances.astype(np.float32), weights, strict=True)
            return np.asarray(sum(weight * np.vecdot(self.basis @ own, self.basis) for own, weight in pairs))
        pooled = (weights[..., 0].T @ _pack(covariances)).take(_triangle(self.rank)[1], axis=1)
        return np.vecdot(self.basis @ pooled, self.basis)

    def eigenvalues(self) -> np.ndarray:
        """(R,) of the covariance that the subspace spans, largest first"""
        return np.linalg.eigvalsh(np.tensordot(self.basis, self.basis, ((0, 1), (0, 1))).astype(np.float64))[::-1]


class Sums:
    """An accumulator whose fields are all arrays, so that those of several jobs add up."""

    def __iadd__(self, other: Self) -> Self:
        for name, sums in vars(self).items():
            sums += getattr(other, name)
        return self


@dataclass
class SubspaceAccumulator(Sums):
    weighted_moments: np.ndarray  # (C, R (R + 1) / 2) sum of N_c E[y y']
    correlations: np.ndarray  # (C, D, R) sum of f_c E[y]'
    moments: np.ndarray  # (R, R) sum of E[y y']
    totals: np.ndarray  # (3,) groups, frames, and the log likelihood above the UBM's with factors integrated out

    @classmethod
    def empty(cls, subspace: Subspace) -> SubspaceAccumulator:
        num_gauss, _, rank = subspace.basis.shape
        triangles = np.zeros((num_gauss, rank * (rank + 1) // 2))
        return cls(triangles, np.zeros(subspace.basis.shape), np.zeros((rank, rank)), np.zeros(3))

    def add(self, subspace: Subspace, groups: Groups) -> None:
        """The E step."""
        means, moments, gain = subspace.posterior(groups)
        columns, rows = means[:, :, None], means[:, None]
        moments += columns * rows
        self.weighted_moments += groups.counts.T @ _pack(moments)
        self.correlations += groups.accumulate(means)
        self.moments += moments.sum(axis=0)
        self.totals += len(means), groups.counts.sum(), gain

    def update(self, tied_to: DiagGmm | None = None) -> Subspace:
        """The M step, then the minimum-divergence step that makes the factors standard normal again.

        `tied_to` a UBM, every Gaussian moves by the same vector: the bias of Matsui and Aikawa, with a prior.
        """
        rank = len(self.moments)
        rotation = np.linalg.cholesky(self.moments / self.totals[0])
        if tied_to:
            moments = _unpack((1 / tied_to.variances).T @ self.weighted_moments, rank) + _RIDGE * np.eye(rank)
            bias = np.linalg.solve(moments, (self.correlations / tied_to.deviations[..., None]).sum(axis=0)[..., None])
            return Subspace((bias[..., 0] @ rotation / tied_to.deviations[..., None]).astype(np.float32))
        basis = np.empty(self.correlations.shape, np.float32)
        for block in _blocks(len(basis)):
            moments = _unpack(self.weighted_moments[block], rank) + _RIDGE * np.eye(rank)
            basis[block] = np.linalg.solve(moments, self.correlations[block].mT).mT @ rotation
        return Subspace(basis)

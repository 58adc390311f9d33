"""The diagonal GMM, and the one routine that scores frames against Gaussians.

Shapes: T frames, D dimensions, C Gaussians.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_BLOCK_VALUES = 1 << 18  # a block of densities stays in cache
_FEWEST_FRAMES, _MOST_FRAMES = 128, 2048
_LOG_ZERO = -1e30  # finite, so that products with it are never NaN


@dataclass(frozen=True)
class DiagGmm:
    weights: np.ndarray  # (C,)
    means: np.ndarray  # (C, D)
    variances: np.ndarray  # (C, D)

    @property
    def num_gauss(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def deviations(self) -> np.ndarray:
        return np.sqrt(self.variances)

    def log_constants(self, centre: np.ndarray) -> np.ndarray:
        """(C,) the log of weight times density at `centre`"""
        log_weights = np.log(self.weights, out=np.full(self.num_gauss, _LOG_ZERO), where=self.weights > 0)
        exponents = np.log(2 * np.pi * self.variances) + (self.means - centre) ** 2 / self.variances
        return log_weights - 0.5 * exponents.sum(axis=1)

    @cached_property
    def densities(self) -> Densities:
        return Densities.of([self])


@dataclass(frozen=True)
class Densities:
    """Weighted log densities as one product with [1, x, x^2], where x is centred to save float32 its digits."""

    centre: np.ndarray  # (D,)
    coefficients: np.ndarray  # (C, M, 1 + 2D) for M mixtures of one size

    @classmethod
    def of(cls, gmms: Sequence[DiagGmm]) -> Densities:
        centre = np.mean([np.average(gmm.means, axis=0, weights=gmm.weights) for gmm in gmms], axis=0)
        is_centred = (centre**2 < np.mean([gmm.variances.mean(axis=0) for gmm in gmms], axis=0)).all()
        centre = (centre * ~is_centred).astype(np.float32)  # normalised features are spared the subtraction
        rows = [
            np.column_stack([gmm.log_constants(centre), (gmm.means - centre) / gmm.variances, -0.5 / gmm.variances])
            for gmm in gmms
        ]
        return cls(centre, np.stack(rows, axis=1).astype(np.float32))

    def of_mixtures(self, chosen: np.ndarray) -> Densities:
        return Densities(self.centre, self.coefficients.take(chosen, axis=1))

    @property
    def terms(self) -> list[np.ndarray]:
        """The coefficients of x and those of x^2, each (C, M, D)."""
        return np.split(self.coefficients[..., 1:], 2, axis=2)

    def shifted(self, offsets: np.ndarray) -> Densities:
        """With `offsets` (M, D) added to the means of each mixture."""
        (linear, quadratic), offsets = self.terms, offsets.astype(np.float32)
        constant = self.coefficients[..., 0] + np.vecdot(quadratic * offsets - linear, offsets)
        return Densities(self.centre, np.dstack([constant, linear - 2 * quadratic * offsets, quadratic]))

    def powers(self, frames: np.ndarray) -> np.ndarray:
        """(T, 1 + 2D): what the coefficients multiply."""
        dimension, powers = len(self.centre), np.empty((len(frames), self.coefficients.shape[2]), np.float32)
        centred = frames - self.centre if self.centre.any() else frames
        powers[:, 0], powers[:, 1 : 1 + dimension] = 1, centred
        powers[:, 1 + dimension :] = np.square(centred)
        return powers

    def blocks(self, frames: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """For each run of B frames, its first frame and its log densities (C, M, B)."""
        num_gauss, num_mixtures, width = self.coefficients.shape
        step = min(max(_BLOCK_VALUES // (num_gauss * num_mixtures), _FEWEST_FRAMES), _MOST_FRAMES)
        for start in range(0, len(frames), step):
            densities = self.coefficients.reshape(-1, width) @ self.powers(frames[start : start + step]).T
            yield start, densities.reshape(num_gauss, num_mixtures, -1)


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis. Leaves `values` holding exp(values - their maximum)."""
    peak = values.max(axis=0)
    values -= peak
    np.maximum(values, -60, out=values)  # denormal results would slow everything that follows
    return peak + np.log(np.exp(values, out=values).sum(axis=0))

"""The diagonal GMM, and the one routine that scores frames against Gaussians.

Shapes: T frames, D dimensions, C Gaussians.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

BLOCK_FRAMES = 256  # a block of densities stays in cache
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
    def densities(self) -> "Densities":
        return Densities.of([self])


@dataclass(frozen=True)
class Densities:
    """Weighted log densities as one product with [1, x, x^2], where x is centred to save float32 its digits."""

    centre: np.ndarray  # (D,)
    coefficients: np.ndarray  # (C, M, 1 + 2D) for M mixtures of one size

    @classmethod
    def of(cls, gmms: Sequence[DiagGmm]) -> "Densities":
        centre = np.mean([np.average(gmm.means, axis=0, weights=gmm.weights) for gmm in gmms], axis=0)
        centre = centre.astype(np.float32)
        rows = [
            np.column_stack([gmm.log_constants(centre), (gmm.means - centre) / gmm.variances, -0.5 / gmm.variances])
            for gmm in gmms
        ]
        return cls(centre, np.stack(rows, axis=1).astype(np.float32))

    def of_mixtures(self, chosen: np.ndarray) -> "Densities":
        return Densities(self.centre, self.coefficients.take(chosen, axis=1))

    def blocks(self, frames: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """For each run of B frames, its first frame and its log densities (C, M, B) in a reused buffer."""
        num_gauss, num_mixtures, width = self.coefficients.shape
        coefficients, dimension = self.coefficients.reshape(-1, width), len(self.centre)
        step = max(BLOCK_FRAMES, BLOCK_FRAMES * 512 // len(coefficients))
        powers = np.ones((width, min(step, len(frames))), np.float32)
        buffer = np.empty(len(coefficients) * powers.shape[1], np.float32)
        for start in range(0, len(frames), step):
            block = frames[start : start + step].T
            size = block.shape[1]
            centred = np.subtract(block, self.centre[:, None], out=powers[1 : 1 + dimension, :size])
            np.square(centred, out=powers[1 + dimension :, :size])
            densities = buffer[: len(coefficients) * size].reshape(-1, size)
            np.matmul(coefficients, powers[:, :size], out=densities)
            yield start, densities.reshape(num_gauss, num_mixtures, size)


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis. Leaves `values` holding exp(values - their maximum)."""
    peak = values.max(axis=0)
    values -= peak
    np.maximum(values, -60, out=values)  # denormal results would slow everything that follows
    return peak + np.log(np.exp(values, out=values).sum(axis=0))

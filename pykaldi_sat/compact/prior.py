"""Compact models that allow for the bias of the test's own session.

Training leaves the session variance out of a model, so a test is first moved by a bias b ~ N(0, B), which is then
integrated out by Laplace's method. B is the covariance of the biases that training found.

Shapes: M models of C Gaussians, T frames, D dimensions.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pykaldi_sat.gmm.hmm import Frames, Hmm, HmmSet
from pykaldi_sat.gmm.model import Densities, log_sum_exp

# T frames count as this many times sqrt(T) independent ones. In full, they would let the bias absorb a test's phones.
_FRAME_WEIGHT = 0.5


def bias_covariance(biases: np.ndarray, num_speakers: int) -> np.ndarray:
    """B (D, D) from the biases (sessions, D) of so many speakers. Centring each speaker's has cost one of them."""
    return biases.T @ biases / (len(biases) - num_speakers)


@dataclass(frozen=True)
class BiasedHmmSet:
    """M models of one shape, each of which meets a test through a bias of unknown value."""

    models: HmmSet
    widened: Densities  # with the variance of the bias added, to align frames before anything is known of it
    covariance: np.ndarray  # B (D, D), which may be singular

    @classmethod
    def of(cls, hmms: Sequence[Hmm], covariance: np.ndarray) -> BiasedHmmSet:
        widened = [replace(hmm.emissions, variances=hmm.emissions.variances + covariance.diagonal()) for hmm in hmms]
        return cls(HmmSet.of(hmms), Densities.of(widened), covariance)

    def log_likelihoods(self, test: Frames) -> np.ndarray:
        """(M,) for all utterances of one session, which share their bias."""
        weight = _FRAME_WEIGHT / np.sqrt(len(test.values))
        gradient, curvature = (weight * part for part in self._slopes(test.values))
        # With H = diag(curvature), the posterior mean is b = B a, where (I + H B) a = gradient. B is never inverted.
        system = np.eye(len(self.covariance)) + curvature[..., None] * self.covariance
        solved = np.linalg.solve(system, gradient[..., None])[..., 0]
        biases = solved @ self.covariance
        cost = 0.5 * (np.vecdot(solved, biases) + np.linalg.slogdet(system).logabsdet)  # b' B^-1 b + log |I + H B|
        moved = replace(self.models, densities=self.models.densities.shifted(biases))
        return moved.log_likelihoods(test).sum(axis=1) - cost / weight

    def _slopes(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The numerator and the denominator of eq. 4, each (M, D). An HMM's states count alike here."""
        exact = self.models.densities
        powers = np.column_stack([np.ones(len(frames), np.float32), frames - exact.centre])
        sums = np.zeros((*exact.coefficients.shape[:2], powers.shape[1]))  # (C, M, 1 + D)
        for start, block in self.widened.blocks(frames):
            log_sum_exp(block)
            block /= block.sum(axis=0)
            sums += np.tensordot(block, powers[start : start + block.shape[2]], 1)
        counts, first = sums[..., :1], sums[..., 1:]
        linear, quadratic = exact.terms  # mean / variance, and -1 / (2 variance)
        return -(2 * quadratic * first + counts * linear).sum(axis=0), -2 * (counts * quadratic).sum(axis=0)


def scores_with_prior(
    speakers: Sequence[Hmm], pooled: Hmm, covariance: np.ndarray, tests: Iterable[Sequence[np.ndarray]]
) -> np.ndarray:
    """(M, tests): the log of eq. 7 for each frame, with each test's bias integrated out of both likelihoods."""
    claimed, anyone = BiasedHmmSet.of(speakers, covariance), BiasedHmmSet.of([pooled], covariance)
    joined = map(Frames.of, tests)
    return np.column_stack([(claimed.log_likelihoods(t) - anyone.log_likelihoods(t)) / len(t.values) for t in joined])

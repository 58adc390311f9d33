"""What sessions tell of a speaker, and the likelihood ratio that two sides are one speaker."""

from dataclasses import dataclass

import numpy as np


def summed(vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The statistics (1 + D,) of vectors (N, D): their seconds, then their directions weighted by seconds.

    The statistics of a session are the sum of those of its recordings.
    """
    return np.r_[seconds.sum(), seconds @ directions(vectors)]


def directions(vectors: np.ndarray) -> np.ndarray:
    """Vectors (N, D) at unit length. One of zeros stays so."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


@dataclass(frozen=True)
class VectorModel:
    """In the basis of `transform`, y is standard normal and the dimensions are independent."""

    mean: np.ndarray  # (D,) m
    transform: np.ndarray  # (D, D)
    session: np.ndarray  # (D,) variances of x
    within: np.ndarray  # (D,) variances of w

    def evidence(self, sessions: np.ndarray) -> np.ndarray:
        """What one speaker's sessions, as statistics (sessions, 1 + D), tell of y.

        Gives (2, D): the precision that they add, and their vectors weighted by it. More speech in a session averages
        w away, but only more sessions do so for x.
        """
        seconds = sessions[:, :1]
        noise = self.session + self.within / seconds
        vectors = (sessions[:, 1:] / seconds - self.mean) @ self.transform
        # Only directions are to be trusted, so each vector gets the length that the model expects.
        vectors = directions(vectors / np.sqrt(1 + noise)) * np.sqrt((1 + noise) * len(self.mean))
        return np.stack([(1 / noise).sum(axis=0), (vectors / noise).sum(axis=0)])


def log_likelihood_ratios(models: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """(M, K) of one speaker against two, from the evidence of models (M, 2, D) and of tests (K, 2, D)."""
    together = np.array([_log_marginals(model + tests) for model in models])
    return together - _log_marginals(models)[:, None] - _log_marginals(tests)


def _log_marginals(evidence: np.ndarray) -> np.ndarray:
    """(N, 2, D) to (N,): the log likelihood with y integrated out, less the terms that cancel in a ratio."""
    precisions = 1 + evidence[:, 0]
    return (evidence[:, 1] ** 2 / precisions - np.log(precisions)).sum(axis=1) / 2

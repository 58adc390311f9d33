"""Three ways to score speakers against tests. Each first turns both sides into what it multiplies.

Shapes: M models, T tests. A test without frames scores zero.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pykaldi_sat.jfa.model import Jfa, SpeakerFactors
from pykaldi_sat.jfa.statistics import Stats

Method = Literal["dot", "cosine", "likelihood"]


def _rows(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def _divided(rows: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    return rows * (1 / np.where(divisors > 0, divisors, 1))[:, None]


@dataclass(frozen=True)
class DotScoring:
    """Vogt et al.: the speaker's offset times the test's statistics less N U x, for each frame."""

    jfa: Jfa

    def models(self, speakers: SpeakerFactors) -> np.ndarray:
        """One row for each speaker."""
        return _rows(speakers.offsets)

    def tests(self, sessions: Stats, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
        tests = self.jfa.without_session(sessions).summed(sizes)
        return (_divided(_rows(tests.first), tests.counts.sum(axis=1)),)

    def scores(self, models: np.ndarray, tests: tuple[np.ndarray, ...]) -> np.ndarray:
        """(M, T)"""
        return models @ tests[0].T


class CosineScoring(DotScoring):
    """The cosine between the two sides' factors [y, z]. In them, unlike in offsets, the prior is the same every way."""

    def models(self, speakers: SpeakerFactors) -> np.ndarray:
        residuals = speakers.offsets - self.jfa.for_inference.speaker.offsets(speakers.factors)
        residuals *= np.divide(1, self.jfa.residual, out=np.zeros_like(self.jfa.residual), where=self.jfa.residual != 0)
        factors = np.hstack([speakers.factors, _rows(residuals)])
        return _divided(factors, np.sqrt(np.vecdot(factors, factors)))

    def tests(self, sessions: Stats, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
        return (self.models(self.jfa.enrol(sessions, sizes)),)


class LikelihoodScoring(DotScoring):
    """The log likelihood ratio for each frame, with the test's x integrated out under both speaker and UBM.

    With L = I + U' N U, offset o and g = U' N o, that is  o'(f - N U x) - o' N o / 2 + g' inv(L) g / 2.
    """

    def models(self, speakers: SpeakerFactors) -> np.ndarray:
        offsets = speakers.offsets
        projected = (offsets.swapaxes(0, 1) @ self.jfa.for_inference.session.basis).transpose(1, 2, 0)  # (M, R, C)
        return np.hstack([_rows(offsets), -0.5 * np.vecdot(offsets, offsets), _rows(projected)])

    def tests(self, sessions: Stats, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
        plain, tests = self.jfa.for_inference, sessions.summed(sizes)
        frames = tests.counts.sum(axis=1)
        linear = _divided(np.hstack([_rows(plain.without_session(tests).first), tests.counts]), frames)
        covariances = np.linalg.inv(plain.session.precisions(tests.counts)) / np.maximum(2 * frames, 1)[:, None, None]
        return linear, tests.counts, covariances.astype(np.float32)

    def scores(self, models: np.ndarray, tests: tuple[np.ndarray, ...]) -> np.ndarray:
        linear, counts, covariances = tests
        projected = models[:, linear.shape[1] :].reshape(-1, counts.shape[1])
        g = (counts @ projected.T).reshape(len(counts), len(models), self.jfa.session.rank)
        return models[:, : linear.shape[1]] @ linear.T + np.vecdot(g @ covariances, g).T


def scoring_of(jfa: Jfa, method: Method) -> DotScoring:
    return {"dot": DotScoring, "cosine": CosineScoring, "likelihood": LikelihoodScoring}[method](jfa)

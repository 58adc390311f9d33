"""LPC cepstra, the features of Matsui and Aikawa (section 4)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.framing import EPSILON, Framing, WindowType, floored_log


@dataclass(frozen=True)
class Lpcc(Framing):
    frame_length: Annotated[float, "in milliseconds"] = 32.0
    frame_shift: Annotated[float, "in milliseconds"] = 8.0
    window_type: WindowType = "hamming"
    lpc_order: Annotated[int, "order of the predictor, and the number of cepstra (c1 onwards)"] = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.lpc_order < self.length, "--lpc-order must be positive and shorter than a frame")

    def compute(self, samples: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        correlations, energies = [], []
        for frames, energy in self.windowed_blocks(samples, self.length + self.lpc_order, seed):
            shifted = np.lib.stride_tricks.sliding_window_view(frames.astype(np.float64), self.length, axis=1)
            correlations.append(np.vecdot(shifted, shifted[:, :1]))
            energies.append(energy)
        cepstra = _cepstra(_predictor(np.concatenate(correlations).T.copy()))
        return cepstra.T.astype(np.float32, order="C"), floored_log(np.concatenate(energies))


def _predictor(correlations: np.ndarray) -> np.ndarray:
    """Levinson-Durbin for all frames at once: (P + 1, T) to a (P, T), with x[n] = sum_k a_k x[n - k] + error."""
    order = len(correlations) - 1
    predictor = np.zeros((order, correlations.shape[1]))
    error = correlations[0] + EPSILON  # digital silence gives a zero predictor
    for k in range(order):
        reflection = (correlations[k + 1] - np.einsum("kt,kt->t", predictor[:k], correlations[k:0:-1])) / error
        predictor[:k] -= reflection * predictor[:k][::-1]
        predictor[k] = reflection
        error = np.maximum(error * (1 - reflection**2), EPSILON)
    return predictor


def _cepstra(predictor: np.ndarray) -> np.ndarray:
    """c_n = a_n + sum_{k < n} (k / n) c_k a_{n - k}"""
    cepstra = predictor.copy()
    for n in range(2, len(predictor) + 1):
        cepstra[n - 1] += (np.arange(1, n) / n) @ (cepstra[: n - 1] * predictor[: n - 1][::-1])
    return cepstra

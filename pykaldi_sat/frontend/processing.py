"""Deltas and sliding mean normalisation: Kaldi's `add-deltas | apply-cmvn-sliding --center=true`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pykaldi_sat.errors import require


@dataclass(frozen=True)
class Processing:
    """The defaults are those of Kaldi's speaker recognition recipes."""

    delta_order: Annotated[int, "0 for static features only"] = 2
    delta_window: Annotated[int, "frames on each side"] = 3
    cmn_window: Annotated[int, "frames in the centred window of mean normalisation; 0 for none"] = 300
    voiced_cmn: Annotated[bool, "then subtract the mean of the utterance's voiced frames"] = False

    def __post_init__(self) -> None:
        require(0 <= self.delta_order <= 5, "--delta-order must lie between 0 and 5")
        require(1 <= self.delta_window <= 100, "--delta-window must lie between 1 and 100")
        require(self.cmn_window >= 0, "--cmn-window cannot be negative")

    @cached_property
    def _kernels(self) -> np.ndarray:
        """(order + 1, taps): higher orders filter the original frames, which matters at the edges."""
        ramp = np.arange(-self.delta_window, self.delta_window + 1)
        kernels = [np.ones(1)]
        for _ in range(self.delta_order):
            kernels.append(np.convolve(kernels[-1], ramp / (ramp @ ramp)))
        return np.array([np.pad(k, (len(kernels[-1]) - len(k)) // 2) for k in kernels], np.float32)

    def apply(self, features: np.ndarray, voiced: np.ndarray) -> np.ndarray:
        """(T, D) to float32 (voiced frames, D * (order + 1)). As in Kaldi, the VAD selects after deltas and CMN."""
        if not voiced.any():
            return np.zeros((0, features.shape[1] * (self.delta_order + 1)), np.float32)
        dimension, features = features.shape[1], features.astype(np.float32, copy=False)
        if self.delta_order:
            features = self._with_deltas(features)
        if self.cmn_window:
            features = subtract_sliding_mean(features, self.cmn_window)
        features = features.compress(voiced, axis=0)
        if self.voiced_cmn:
            features[:, :dimension] -= features[:, :dimension].mean(axis=0, dtype=np.float64).astype(np.float32)
        return features

    def _with_deltas(self, features: np.ndarray) -> np.ndarray:
        (count, dimension), taps = features.shape, self._kernels.shape[1]
        padded = features.take(np.arange(-(taps // 2), count + taps // 2), axis=0, mode="clip")
        windows = as_strided(padded, (count, taps, dimension), (padded.strides[0], *padded.strides), writeable=False)
        return (self._kernels @ windows).reshape(count, -1)


def subtract_sliding_mean(features: np.ndarray, window: int) -> np.ndarray:
    """The window is centred on the frame, and shifted to lie inside the utterance."""
    head = features[:window].mean(axis=0, dtype=np.float64)
    if len(features) <= window:
        return features - head.astype(np.float32)
    steps = np.subtract(features[window:], features[:-window], dtype=np.float64)
    means = (head + np.cumsum(steps, axis=0, out=steps) / window).astype(np.float32)
    first, end = window // 2 + 1, window // 2 + 1 + len(means)
    normalised = np.empty_like(features)
    np.subtract(features[:first], head.astype(np.float32), out=normalised[:first])
    np.subtract(features[first:end], means, out=normalised[first:end])
    np.subtract(features[end:], means[-1], out=normalised[end:])
    return normalised

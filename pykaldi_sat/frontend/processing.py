"""Deltas and sliding mean normalisation: Kaldi's `add-deltas | apply-cmvn-sliding --center=true`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.silence import digital_silence

_BLOCK, _RUN = 12, 1024  # frames
_LEAST_VARIANCE = np.float32(1e-6)


@dataclass(frozen=True)
class Processing:
    """The defaults are those of Kaldi's speaker recognition recipes."""

    delta_order: Annotated[int, "0 for static features only"] = 2
    delta_window: Annotated[int, "frames on each side"] = 3
    cmn_window: Annotated[int, "frames in the centred window of mean normalisation; 0 for none"] = 300
    voiced_cmn: Annotated[bool, "then subtract the mean of the utterance's voiced frames"] = False
    voiced_cvn: Annotated[bool, "then divide each dimension by its deviation over those frames"] = False

    def __post_init__(self) -> None:
        require(0 <= self.delta_order <= 5, "--delta-order must lie between 0 and 5")
        require(1 <= self.delta_window <= 100, "--delta-window must lie between 1 and 100")
        require(self.cmn_window >= 0, "--cmn-window cannot be negative")

    @cached_property
    def _filters(self) -> np.ndarray:
        """(block * (order + 1), block + taps - 1): all the deltas of a block of frames as one product.

        Higher orders filter the original frames, as Kaldi's do, which matters at the edges.
        """
        ramp = np.arange(-self.delta_window, self.delta_window + 1)
        kernels = [np.ones(1)]
        for _ in range(self.delta_order):
            kernels.append(np.convolve(kernels[-1], ramp / (ramp @ ramp)))
        centred = [np.pad(kernel, (len(kernels[-1]) - len(kernel)) // 2) for kernel in kernels]
        return np.array([np.pad(k, (t, _BLOCK - 1 - t)) for t in range(_BLOCK) for k in centred], np.float32)

    def apply(self, features: np.ndarray, voiced: np.ndarray) -> np.ndarray:
        """(T, D) to float32 (voiced frames, D * (order + 1)). As in Kaldi, the VAD selects after deltas and CMN.

        Digital silence that is not `voiced` is cut out first, so that it reaches neither.
        """
        if not np.count_nonzero(voiced):
            return np.zeros((0, features.shape[1] * (self.delta_order + 1)), np.float32)
        if (silent := digital_silence(features) & ~voiced.astype(bool)).any():
            features, voiced = features[~silent], voiced[~silent]
        dimension, features = features.shape[1], features.astype(np.float32, order="C")
        if self.delta_order:
            features = self._with_deltas(features)
        if self.cmn_window:
            _subtract_sliding_mean(features, self.cmn_window)
        features = features.compress(voiced, axis=0)
        if self.voiced_cmn:
            features[:, :dimension] -= _mean(features[:, :dimension])
        if self.voiced_cvn:
            features /= np.sqrt(_mean(np.square(features - _mean(features))) + _LEAST_VARIANCE)
        return features

    def _with_deltas(self, features: np.ndarray) -> np.ndarray:
        (count, dimension), reach = features.shape, self.delta_order * self.delta_window
        blocks = -(-count // _BLOCK)
        padded = features.take(np.arange(-reach, blocks * _BLOCK + reach), axis=0, mode="clip")
        shape, strides = (blocks, _BLOCK + 2 * reach, dimension), (_BLOCK * padded.strides[0], *padded.strides)
        windows = np.ndarray(shape, np.float32, padded, strides=strides)
        return (self._filters @ windows).reshape(blocks * _BLOCK, -1)[:count]


def _subtract_sliding_mean(features: np.ndarray, window: int) -> None:
    """In place. The window is centred on the frame, and shifted to lie inside the utterance."""
    head, moves = _mean(features[:window]), len(features) - window
    if moves <= 0:
        features -= head
        return
    means, first = features[window:] - features[:-window], window // 2 + 1  # what enters, less what leaves
    means *= 1 / window
    for start in range(0, moves, _RUN):  # each run starts from a true mean, so that rounding cannot build up
        run = means[start : start + _RUN]
        run[0] += _mean(features[start : start + window]) if start else head
        sums = run if len(head) % 2 else run.view(np.complex64)  # two columns at once are twice as fast
        np.cumsum(sums, axis=0, out=sums)
    features[:first] -= head
    features[first : first + moves] -= means
    features[first + moves :] -= means[-1]


def _mean(features: np.ndarray) -> np.ndarray:
    return np.full(len(features), 1 / len(features), np.float32) @ features

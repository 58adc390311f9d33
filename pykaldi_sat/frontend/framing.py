"""Cutting a signal into windowed frames as Kaldi does. Both kinds of cepstra start here."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pykaldi_sat.errors import require

EPSILON = float(np.finfo(np.float32).eps)
_BLOCK_FRAMES = 256  # small enough to stay in cache

WindowType = Literal["povey", "hamming", "hanning", "sine", "rectangular", "blackman"]


@dataclass(frozen=True)
class Framing(ABC):
    sample_frequency: Annotated[float, "sampling rate in Hz"] = 16000.0
    frame_length: Annotated[float, "in milliseconds"] = 25.0
    frame_shift: Annotated[float, "in milliseconds"] = 10.0
    preemphasis_coefficient: Annotated[float, "0 for none"] = 0.97
    remove_dc_offset: Annotated[bool, "subtract each frame's mean"] = True
    dither: Annotated[float, "deviation of added noise, seeded by the utterance's key"] = 0.0
    window_type: WindowType = "povey"
    blackman_coeff: Annotated[float, "constant of the Blackman window"] = 0.42
    snip_edges: Annotated[bool, "keep only frames that fit in the signal; false reflects its ends"] = True
    allow_downsample: Annotated[bool, "resample audio of a higher rate"] = False
    allow_upsample: Annotated[bool, "resample audio of a lower rate"] = False
    channel: Annotated[int, "channel to take, counting from 0; -1 expects mono"] = -1

    def __post_init__(self) -> None:
        require(
            self.shift >= 1 and 2 <= self.length <= 1 << 16,
            "--frame-shift and --frame-length must come to between 2 and 65536 samples at --sample-frequency",
        )
        require(0 <= self.preemphasis_coefficient <= 1, "--preemphasis-coefficient must lie between 0 and 1")

    @abstractmethod
    def compute(self, samples: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Features (T, D), and the log energies (T,) that voice activity is judged by."""

    @property
    def length(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_length)

    @property
    def shift(self) -> int:
        return int(self.sample_frequency * 0.001 * self.frame_shift)

    @cached_property
    def window(self) -> np.ndarray:
        angle = np.linspace(0, 2 * np.pi, self.length)
        hann = 0.5 - 0.5 * np.cos(angle)
        return {
            "povey": hann**0.85,
            "hamming": 0.08 + 0.92 * hann,
            "hanning": hann,
            "sine": np.sin(angle / 2),
            "rectangular": np.ones(self.length),
            "blackman": self.blackman_coeff - 0.5 * np.cos(angle) + (0.5 - self.blackman_coeff) * np.cos(2 * angle),
        }[self.window_type].astype(np.float32)

    def num_frames(self, num_samples: int) -> int:
        if self.snip_edges:
            return max(0, 1 + (num_samples - self.length) // self.shift)
        return (num_samples + self.shift // 2) // self.shift

    def windowed_blocks(self, samples: np.ndarray, width: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Windowed frames padded to (B, width), and their energies (B,) before pre-emphasis. Buffers are reused."""
        count = self.num_frames(len(samples))
        if not self.snip_edges:
            lead = self.length // 2 - self.shift // 2
            samples = np.pad(samples, (max(lead, 0), self.length + self.shift), "symmetric")[max(-lead, 0) :]
        frames = sliding_window_view(samples, self.length)[:: self.shift][:count]
        raw = np.empty((min(count, _BLOCK_FRAMES), self.length), np.float32)
        emphasised, padded = np.empty_like(raw), np.zeros((len(raw), width), np.float32)
        averaging = np.full(self.length, 1 / self.length, np.float32)
        noise = np.random.default_rng(seed) if self.dither else None
        for start in range(0, count, _BLOCK_FRAMES):
            size = min(_BLOCK_FRAMES, count - start)
            block, filtered = raw[:size], emphasised[:size]
            block[:] = frames[start : start + size]
            if noise:  # digital silence gets none, so that later stages can still tell it
                varies = np.ptp(block, axis=1, keepdims=True) > 0
                block += self.dither * noise.standard_normal(block.shape, np.float32) * varies
            if self.remove_dc_offset:
                block -= (block @ averaging)[:, None]
            # Filtering the block as one long row is faster; each frame's first sample is put right afterwards.
            np.multiply(block.ravel()[:-1], -self.preemphasis_coefficient, out=filtered.ravel()[1:])
            filtered[:, 0] = -self.preemphasis_coefficient * block[:, 0]
            filtered += block
            np.multiply(filtered, self.window, out=padded[:size, : self.length])
            yield padded[:size], np.vecdot(block, block)


def floored_log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, EPSILON))

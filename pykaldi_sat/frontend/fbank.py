"""Kaldi's log mel filterbank, under its option names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.framing import Framing, floored_log


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.divide(hertz, 700))


@dataclass(frozen=True)
class Fbank(Framing):
    num_mel_bins: Annotated[int, "triangular filters"] = 23
    low_freq: Annotated[float, "lower edge of the filters in Hz"] = 20.0
    high_freq: Annotated[float, "upper edge in Hz; 0 or less counts from the Nyquist frequency"] = 0.0
    round_to_power_of_two: Annotated[bool, "pad frames for the FFT"] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(3 <= self.num_mel_bins <= self._fft_size, "--num-mel-bins must be at least 3, and fit the frame")
        require(
            0 <= self.low_freq < self._top <= self.sample_frequency / 2,
            f"--low-freq and --high-freq must rise between 0 and {self.sample_frequency / 2:g} Hz, half the rate",
        )
        require(self._filters.any(axis=0).all(), "a mel filter is narrower than one FFT bin; lower --num-mel-bins")

    @property
    def _fft_size(self) -> int:
        return 1 << (self.length - 1).bit_length() if self.round_to_power_of_two else self.length

    @property
    def _top(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_frequency / 2 + self.high_freq

    @cached_property
    def _filters(self) -> np.ndarray:
        """(2 * FFT bins, mel bins): weights for the squared real and imaginary parts of an orthonormal FFT."""
        edges, width = np.linspace(_mel(self.low_freq), _mel(self._top), self.num_mel_bins + 2, retstep=True)
        pitches = _mel(np.fft.rfftfreq(self._fft_size, 1 / self.sample_frequency))
        triangles = np.maximum(0, 1 - abs(pitches[:, None] - edges[1:-1]) / width)
        triangles[-1] = 0  # Kaldi leaves out the last bin
        return (self._fft_size * triangles.repeat(2, axis=0)).astype(np.float32)

    def _log_mel(self, frames: np.ndarray) -> np.ndarray:
        """Windowed frames (B, FFT size) to (B, mel bins)."""
        parts = np.fft.rfft(frames, norm="ortho").view(np.float32)  # the default norm leaves float32: 8x slower
        return floored_log(np.square(parts, out=parts) @ self._filters)

    def compute(self, samples: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        blocks = self.windowed_blocks(samples, self._fft_size, seed)
        features, energies = zip(*((self._log_mel(frames), energies) for frames, energies in blocks), strict=True)
        return np.concatenate(features), floored_log(np.concatenate(energies))

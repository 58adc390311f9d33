"""Kaldi's mel-frequency cepstral coefficients, under its option names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.framing import Framing, floored_log


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.divide(hertz, 700))


@dataclass(frozen=True)
class Mfcc(Framing):
    num_ceps: Annotated[int, "cepstra, counting C0"] = 13
    num_mel_bins: Annotated[int, "triangular filters"] = 23
    low_freq: Annotated[float, "lower edge of the filters in Hz"] = 20.0
    high_freq: Annotated[float, "upper edge in Hz; 0 or less counts from the Nyquist frequency"] = 0.0
    use_energy: Annotated[bool, "log energy in place of C0"] = True
    raw_energy: Annotated[bool, "take the energy before pre-emphasis and windowing"] = True
    energy_floor: Annotated[float, "least energy"] = 0.0
    cepstral_lifter: Annotated[float, "0 for none"] = 22.0
    htk_compat: Annotated[bool, "put C0 or the energy last"] = False
    round_to_power_of_two: Annotated[bool, "pad frames for the FFT"] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            1 <= self.num_ceps <= self.num_mel_bins and 3 <= self.num_mel_bins <= self._fft_size,
            "--num-mel-bins must be at least 3 and at least --num-ceps, and fit the frame",
        )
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

    @cached_property
    def _liftered_dct(self) -> np.ndarray:
        """(mel bins, cepstra)"""
        orders = np.arange(self.num_ceps)
        dct = np.cos(np.pi / self.num_mel_bins * np.outer(np.arange(self.num_mel_bins) + 0.5, orders))
        dct *= np.sqrt(np.where(orders == 0, 1, 2) / self.num_mel_bins)
        if self.cepstral_lifter:
            dct *= 1 + self.cepstral_lifter / 2 * np.sin(np.pi * orders / self.cepstral_lifter)
        return dct.astype(np.float32)

    def compute(self, samples: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        blocks = []
        for frames, energies in self.windowed_blocks(samples, self._fft_size, seed):
            parts = np.fft.rfft(frames, norm="ortho").view(np.float32)  # the default norm leaves float32: 8x slower
            cepstra = floored_log(np.square(parts, out=parts) @ self._filters) @ self._liftered_dct
            if self.use_energy:
                energies = energies if self.raw_energy else np.vecdot(frames, frames)
                cepstra[:, 0] = floored_log(np.maximum(energies, self.energy_floor))
            blocks.append(cepstra)
        features = np.concatenate(blocks)
        if not self.htk_compat:
            return features, features[:, 0]
        last = features[:, :1] * (1 if self.use_energy else 2**0.5)
        return np.hstack([features[:, 1:], last]), features[:, 0]

"""Cepstra that do not depend on gain, with a floor that hides what noise would change. Shapes: T frames, B bands."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.frontend.spectrum import FilterBank, Spectrum, filter_bank
from pykaldi_sat.frontend.speech import Sound

_USABLE = 0.475  # of the sampling rate
_SPEECH_C0 = 100  # keeps C0 well above what would be taken for digital silence


@dataclass(frozen=True)
class RobustCepstra(Framing):
    """Bands above what the sampling rate allows are left out, and cepstra in proportion."""

    num_bands: Annotated[int, "triangular filters"] = 30
    num_ceps: Annotated[int, "cepstra, counting C0"] = 20
    low_freq: Annotated[float, "lower edge of the filters in Hz"] = 20.0
    high_freq: Annotated[float, "upper edge in Hz"] = 7600.0
    corner_freq: Annotated[float, "filters are evenly spaced below this, and in octaves above; mels have 700"] = 700.0
    floor_db: Annotated[float, "a floor lies this far below the mean power of the speech"] = 70.0
    noise_subtraction: Annotated[float, "turn down what is not this many times above its band's noise"] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.num_ceps <= self.num_bands, "--num-ceps must lie between 2 and --num-bands")
        require(0 <= self.low_freq < self.top, "--low-freq must lie below --high-freq and half the sampling rate")
        require(self.corner_freq > 0 and 0 <= self.floor_db <= 200, "--corner-freq and --floor-db must be positive")
        require(self.noise_subtraction >= 0, "--noise-subtraction cannot be negative")

    def compute(self, samples: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        cepstra = self.of(Sound(samples, Spectrum.of(self)))
        return cepstra, cepstra[:, 0]

    def of(self, sound: Sound) -> np.ndarray:
        """(T, cepstra). C0 has the same mean over the speech of every recording."""
        bands = self._bank.apply(sound.power) + np.float32(1e-20)
        speech = sound.speech if sound.speech.any() else np.ones(len(bands), bool)
        if self.noise_subtraction:
            near = np.sort(bands[sound.around(speech)], axis=0)
            bands *= np.square(bands / (bands + self.noise_subtraction * near[len(near) // 8]))
        level = (speech @ bands).mean() / np.float32(speech.sum())
        cepstra = np.log(bands / level + np.float32(10 ** (-self.floor_db / 10))) @ self._dct
        cepstra[:, 0] += _SPEECH_C0 - cepstra[speech, 0].mean()
        return cepstra

    @property
    def top(self) -> float:
        """The upper edge of the filters in Hz."""
        return min(self.high_freq, _USABLE * self.sample_frequency)

    def _share(self, count: int) -> int:
        low, top, high = np.log1p(np.array([self.low_freq, self.top, self.high_freq]) / self.corner_freq)
        return max(2, round(count * (top - low) / (high - low)))

    @cached_property
    def _bank(self) -> FilterBank:
        return filter_bank(Spectrum.of(self), self._share(self.num_bands), self.low_freq, self.top, self.corner_freq)

    @cached_property
    def _dct(self) -> np.ndarray:
        """(B, cepstra)"""
        count, orders = self._share(self.num_bands), np.arange(self._share(self.num_ceps))
        return (np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, orders)) / count**0.5).astype(np.float32)

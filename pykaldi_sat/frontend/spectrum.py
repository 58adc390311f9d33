"""Power spectra of frames: what speech detection and our own front ends share."""

from dataclasses import dataclass, fields, replace
from functools import cache, cached_property

import numpy as np

from pykaldi_sat.frontend.framing import Framing, floored_log

_BANDS_A_BLOCK = 16


@dataclass(frozen=True)
class Spectrum(Framing):
    @staticmethod
    @cache
    def of(framing: Framing) -> Spectrum:
        """With the frames of another front end. Those that frame alike get the same one, and can share its spectra."""
        names = {field.name for field in fields(Framing)} - {"allow_downsample", "allow_upsample", "dither"}
        return Spectrum(**{name: getattr(framing, name) for name in names})

    @cached_property
    def usual(self) -> Spectrum:
        """With frames of 25 ms every 10 ms."""
        return replace(self, frame_length=Framing.frame_length, frame_shift=Framing.frame_shift)

    def nearest(self, other: Spectrum, count: int) -> np.ndarray:
        """(count,) the frame here that is centred nearest to each frame of the `other`."""
        lead = other.length - self.length if self.snip_edges else other.shift - self.shift
        return (np.arange(count) * other.shift + (lead + self.shift) // 2) // self.shift

    @property
    def fft_size(self) -> int:
        return 1 << (self.length - 1).bit_length()

    @property
    def frequencies(self) -> np.ndarray:
        """(bins,) in Hz"""
        return np.fft.rfftfreq(self.fft_size, 1 / self.sample_frequency)

    def compute(self, samples: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Power (T, bins) and log energies (T,). Samples that fill no frame give T = 0."""
        count, start = self.num_frames(len(samples)), 0
        power, energies = np.empty((count, self.fft_size // 2 + 1), np.float32), np.empty(count, np.float32)
        for frames, own in self.windowed_blocks(samples, self.fft_size, seed) if count else ():
            parts, rows = np.fft.rfft(frames, norm="ortho").view(np.float32), slice(start, start + len(frames))
            np.square(parts, out=parts)
            np.add(parts[:, ::2], parts[:, 1::2], out=power[rows])
            energies[rows], start = own, rows.stop
        return power, floored_log(energies)


@dataclass(frozen=True)
class FilterBank:
    weights: np.ndarray  # (bins, bands)
    centres: np.ndarray  # (bands,) in Hz

    def apply(self, power: np.ndarray) -> np.ndarray:
        """(T, bins) to (T, bands)"""
        result = np.empty((len(power), len(self.centres)), np.float32)
        for bins, bands in self._blocks:
            np.matmul(power[:, bins], self.weights[bins, bands], out=result[:, bands])
        return result

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice]]:
        """Runs of bands, each with the few bins that it covers. The other weights are zero."""
        runs = [slice(first, first + _BANDS_A_BLOCK) for first in range(0, len(self.centres), _BANDS_A_BLOCK)]
        covered = [np.flatnonzero(self.weights[:, run].any(axis=1)) for run in runs]
        bins = [slice(own[0], own[-1] + 1) if len(own) else slice(0) for own in covered]
        return list(zip(bins, runs, strict=True))


@cache
def filter_bank(spectrum: Spectrum, count: int, low: float, high: float, corner: float = 700) -> FilterBank:
    """Triangles from `low` to `high` Hz, evenly spaced below the `corner` and in octaves above it. Mels have 700."""
    edges, width = np.linspace(np.log1p(low / corner), np.log1p(high / corner), count + 2, retstep=True)
    distances = abs(np.log1p(spectrum.frequencies / corner)[:, None] - edges[1:-1])
    centres = corner * np.expm1(edges[1:-1])
    return FilterBank(np.maximum(0, 1 - distances / width).astype(np.float32), centres.astype(np.float32))

"""Power spectra of frames: what speech detection and our own front ends share."""

from dataclasses import dataclass

import numpy as np

from pykaldi_sat.frontend.framing import Framing, floored_log


@dataclass(frozen=True)
class Spectrum(Framing):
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

    def mel_filters(self, count: int, low: float, high: float) -> np.ndarray:
        """(bins, count): triangles that are evenly spaced in mels from `low` to `high` Hz."""
        edges, width = np.linspace(np.log1p(low / 700), np.log1p(high / 700), count + 2, retstep=True)
        distances = abs(np.log1p(self.frequencies / 700)[:, None] - edges[1:-1])
        return np.maximum(0, 1 - distances / width).astype(np.float32)

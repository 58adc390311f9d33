"""Kaldi's mel-frequency cepstral coefficients, under its option names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.fbank import Fbank
from pykaldi_sat.frontend.framing import floored_log


@dataclass(frozen=True)
class Mfcc(Fbank):
    num_ceps: Annotated[int, "cepstra, counting C0"] = 13
    use_energy: Annotated[bool, "log energy in place of C0"] = True
    raw_energy: Annotated[bool, "take the energy before pre-emphasis and windowing"] = True
    energy_floor: Annotated[float, "least energy"] = 0.0
    cepstral_lifter: Annotated[float, "0 for none"] = 22.0
    htk_compat: Annotated[bool, "put C0 or the energy last"] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            1 <= self.num_ceps <= self.num_mel_bins,
            "--num-ceps must be positive, and --num-mel-bins at least --num-ceps",
        )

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
            cepstra = self._log_mel(frames) @ self._liftered_dct
            if self.use_energy:
                energies = energies if self.raw_energy else np.vecdot(frames, frames)
                cepstra[:, 0] = floored_log(np.maximum(energies, self.energy_floor))
            blocks.append(cepstra)
        features = np.concatenate(blocks)
        if not self.htk_compat:
            return features, features[:, 0]
        last = features[:, :1] * (1 if self.use_energy else 2**0.5)
        return np.hstack([features[:, 1:], last]), features[:, 0]

"""Kaldi's energy-based voice activity detection."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import require


@dataclass(frozen=True)
class Vad:
    vad_energy_threshold: Annotated[float, "constant part of the threshold on log energy"] = 5.0
    vad_energy_mean_scale: Annotated[float, "share of the utterance's mean log energy added to it"] = 0.5
    vad_frames_context: Annotated[int, "frames on each side that vote"] = 0
    vad_proportion_threshold: Annotated[float, "share of the votes that makes a frame voiced"] = 0.6

    def __post_init__(self) -> None:
        require(self.vad_frames_context >= 0, "--vad-frames-context cannot be negative")
        require(0 < self.vad_proportion_threshold < 1, "--vad-proportion-threshold must lie between 0 and 1")

    def voiced(self, log_energies: np.ndarray, silent: np.ndarray | None = None) -> np.ndarray:
        """(T,) to (T,) booleans. The frames that are digitally `silent` (T,) are unvoiced, and count for nothing."""
        if silent is not None and silent.any():
            voiced = np.zeros(len(silent), bool)
            voiced[~silent] = self.voiced(log_energies[~silent])
            return voiced
        count = len(log_energies)
        mean = log_energies.sum(dtype=np.float64) / max(count, 1)
        loud = log_energies > self.vad_energy_threshold + self.vad_energy_mean_scale * mean
        if not self.vad_frames_context:
            return loud
        totals = np.concatenate([[0], loud.cumsum()])
        first = np.maximum(np.arange(count) - self.vad_frames_context, 0)
        end = np.minimum(np.arange(count) + self.vad_frames_context + 1, count)
        votes_needed = (end - first).astype(np.float32) * np.float32(self.vad_proportion_threshold)  # rounds as Kaldi's
        return totals[end] - totals[first] >= votes_needed

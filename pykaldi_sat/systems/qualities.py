"""From the two sides of trials to what calibration takes. Shapes: M models, T tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.errors import require
from pykaldi_sat.frontend import profiles
from pykaldi_sat.scoring.conditions import Trials
from pykaldi_sat.store.speakers import Side

Source = Literal["audio", "features", "nothing"]

PROFILE = ".profile"  # its name among a recording's arrays, which no component can have
NAMES = ("speech", "sessions", *profiles.QUALITIES)
DISTANCES = ("distance of spectra", "distance of noises", "distance of rooms")


@dataclass(frozen=True)
class Profiler:
    """What a calibrated system measures of each side."""

    source: Source
    durations: bool = True

    def of_recording(self, speech: Speech) -> np.ndarray:
        """Takes the first component's speech, and gives an array of `profiles.SHAPE`."""
        if self.source == "nothing" or not speech.voiced.any():
            return np.zeros(profiles.SHAPE, np.float32)
        if self.source == "features":
            return profiles.profile_of_features(speech.features, speech.voiced)
        require(speech.sound, "the system judges each side's channel by its audio; give wav.scp, not only features")
        assert speech.sound
        return profiles.profile_of_sound(speech.sound, speech.voiced)

    def of_sides(self, sides: Sequence[Side]) -> np.ndarray:
        """(sides, *profiles.SHAPE): the mean over each side's speech, with the qualities that `NAMES` lists."""
        table = np.zeros((len(sides), *profiles.SHAPE), np.float32)
        for row, side in zip(table, sides, strict=True):
            frames = np.array([own.frames for session in side for own in session])
            row[:] = np.average([own.arrays[PROFILE] for session in side for own in session], 0, frames)
            amounts = np.log([frames.sum(), len(side)]) * self.durations
            row[0, : len(NAMES)] = [*amounts, *row[0, : len(profiles.QUALITIES)]]
        return table


def as_trials(
    scores: np.ndarray, models: np.ndarray, tests: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> Trials:
    """The trials at `rows` and `columns` of scores (components, M, T). The sides are as `of_sides` gives them."""
    left, right = (own[:, 1:].swapaxes(0, 1).astype(float) for own in (models, tests))  # (signatures, sides, width)
    squares = (
        np.vecdot(left, left)[:, rows] + np.vecdot(right, right)[:, columns] - 2 * (left @ right.mT)[:, rows, columns]
    )
    qualities = np.stack([models[rows, 0, : len(NAMES)], tests[columns, 0, : len(NAMES)]], axis=1)
    return Trials(scores[:, rows, columns].T, qualities, np.log(squares.T + 1e-3))

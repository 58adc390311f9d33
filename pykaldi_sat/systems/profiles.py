"""What a calibrated system measures of each side of a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.errors import require
from pykaldi_sat.frontend import qualities
from pykaldi_sat.frontend.robust import RobustCepstra
from pykaldi_sat.store.speakers import Side

Source = Literal["audio", "features", "nothing"]

PROFILE = ".profile"  # its name among a recording's arrays and a model's fields, which no component can have
WIDTH = 2 + qualities.COUNT
_TELEPHONE = 4000  # Hz


@dataclass(frozen=True)
class Profiler:
    source: Source  # of the qualities
    durations: bool = True

    def of_recording(self, speech: Speech) -> np.ndarray:
        """(qualities,) of the first component's speech."""
        if self.source == "nothing" or not speech.voiced.any():
            return np.zeros(qualities.COUNT, np.float32)
        if self.source == "features":
            return qualities.qualities_of_features(speech.features, speech.voiced)
        require(speech.sound, "the system judges each side's channel by its audio; give wav.scp, not only features")
        assert speech.sound
        return qualities.qualities_of_sound(speech.sound, speech.voiced)

    def of_sides(self, sides: Sequence[Side]) -> np.ndarray:
        """(sides, WIDTH): the log frames and log sessions, then the qualities as a mean over the speech."""
        profiles = np.zeros((len(sides), WIDTH), np.float32)
        for profile, side in zip(profiles, sides, strict=True):
            frames = np.array([own.frames for session in side for own in session])
            profile[:2] = np.log([int(frames.sum()), len(side)]) * self.durations
            profile[2:] = frames @ [own.arrays[PROFILE] for session in side for own in session] / frames.sum()
        return profiles


def needs_wide_band(analyses: Mapping[str, Analysis]) -> np.ndarray:
    """(components,) true for our cepstra that reach above a telephone's band, if others stay within it.

    What fills an empty band differs from line to line, so no simulation could teach how far to trust them there.
    """
    tops = np.array(
        [own.cepstra.top if isinstance(own.cepstra, RobustCepstra) else np.nan for own in analyses.values()]
    )
    return (tops > _TELEPHONE) & (tops <= _TELEPHONE).any()

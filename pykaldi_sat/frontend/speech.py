"""Speech detection that does not depend on gain.

A frame is speech if it rises above the steady background in several bands, is not far below the recording's other
speech, and lies near articulation: a sound whose spectrum changes shape while it lasts. Hiss, hum, tones and rumble
are their own background, and bursts of noise keep their shape. Digital silence is cut out before anything is measured.

Shapes: T frames of 10 ms, B bands.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.spectrum import Spectrum, filter_bank

_BANDS, _LOW, _HIGH = 16, 150, 3800  # the telephone's band is in every recording
_BLOCK, _STEADY_BLOCKS = 10, 15  # what lasts 1.5 s is background
_RISE, _RISEN_BANDS = 6.0, 3  # a ratio of powers that steady noise seldom reaches
_RANGE = 10**-4.0  # of the power of loud speech
_LEAKAGE = 10**-4.5  # of a frame's power: what the window spreads from a tone into other bands
_PHONE, _CHANGE = 6, 3.4  # speech changes its shape within this many frames, by more than this many dB
_SHORT_PAUSE = 15  # frames
_LEAST_CHANGES, _CHANGE_REACH = 2, 150  # frames


@dataclass(frozen=True)
class Sound:
    """Mono samples, with what speech detection and the front ends share. Each is computed once, when first needed."""

    samples: np.ndarray
    spectrum: Spectrum
    usual: Sound | None = None  # the same samples in the frames of `spectrum.usual`, if other front ends share them

    @cached_property
    def power(self) -> np.ndarray:
        """(T, bins)"""
        return self.spectrum.compute(self.samples)[0]

    @cached_property
    def speech(self) -> np.ndarray:
        """(T,) booleans, without any hangover. They are found in the usual frames, whatever the front end's."""
        if self.spectrum != self.spectrum.usual:
            usual = self.usual or Sound(self.samples, self.spectrum.usual)
            return np.r_[usual.speech, False].take(usual.spectrum.nearest(self.spectrum, len(self.power)), mode="clip")
        bank = filter_bank(self.spectrum, _BANDS, _LOW, min(_HIGH, self.spectrum.sample_frequency / 2))
        speech = np.zeros(len(self.power), bool)
        if self._sounding.sum() >= _BLOCK:  # the weights undo pre-emphasis, which would favour hiss over vowels
            bands = bank.apply(self.power)[self._sounding]
            speech[self._sounding] = _speech_in(bands, 1 / (1 + (bank.centres / 1000) ** 2))
        return speech

    def around(self, speech: np.ndarray) -> np.ndarray:
        """(T,) that `speech` and its short pauses: where to measure noise, since long pauses must change nothing."""
        return speech | (neighbours(speech, _SHORT_PAUSE) > 0) & self._sounding

    @cached_property
    def _sounding(self) -> np.ndarray:
        """(T,) false for digital silence, and for the frames that overlap it."""
        energies = self.power @ np.ones(self.power.shape[1], np.float32)
        return neighbours(energies <= 1e-12 * energies.max(initial=0), 2) == 0


@dataclass(frozen=True)
class SpeechDetection:
    speech_hangover: Annotated[int, "frames on each side of speech that count too, for its weak consonants"] = 3

    def __post_init__(self) -> None:
        require(0 <= self.speech_hangover <= 1000, "--speech-hangover must lie between 0 and 1000")

    def speech_in(self, sound: Sound) -> np.ndarray:
        """(T,) booleans"""
        return neighbours(sound.speech, self.speech_hangover) > 0

    def voiced(self, log_energies: np.ndarray, silent: np.ndarray) -> np.ndarray:
        """For features without their audio: (T,) booleans from the energy alone. `silent` marks digital silence."""
        found = np.zeros(len(silent), bool)
        if (~silent).sum() >= _BLOCK:
            own = log_energies[~silent].astype(np.float64)
            energies = _smoothed(np.exp(np.maximum(own - own.max(), -100))[:, None])
            found[~silent] = _loud(energies[:, 0], energies[:, 0] > _RISE * _background(energies)[:, 0])
        return (neighbours(found, self.speech_hangover) > 0) & ~silent


def detect_speech(samples: np.ndarray, rate: float) -> np.ndarray:
    """(N,) samples at `rate` Hz to (T,) booleans, one for each of Kaldi's frames of 25 ms every 10 ms."""
    return SpeechDetection().speech_in(Sound(samples, Spectrum(rate)))


def neighbours(marked: np.ndarray, reach: int) -> np.ndarray:
    """(T,) how many frames within `reach` of each are marked."""
    totals = np.concatenate([np.zeros(reach + 1, bool), marked, np.zeros(reach, bool)]).cumsum()
    return totals[2 * reach + 1 :] - totals[: len(marked)]


def _speech_in(bands: np.ndarray, loudness: np.ndarray) -> np.ndarray:
    """Powers (T, B) to (T,) booleans. `loudness` (B,) weighs the bands."""
    bands = _smoothed(bands)
    background = _background(bands) + _LEAKAGE * bands.sum(axis=1, keepdims=True)
    rises = np.count_nonzero(bands > _RISE * background, axis=1)
    changing = _changing(bands + background, rises > _RISEN_BANDS + 1)  # a tone fills too few bands
    found = (rises >= _RISEN_BANDS) & (neighbours(changing, _CHANGE_REACH) >= _LEAST_CHANGES)
    return _loud(np.maximum(bands - background, 0) @ loudness, found)


def _loud(levels: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Those of the `found` frames (T,) that are not far below the loudest tenth of them."""
    own = np.sort(levels[found])
    return found & (levels >= _RANGE * own[9 * len(own) // 10]) if len(own) else found


def _background(bands: np.ndarray) -> np.ndarray:
    """(T, B): the highest level that each band stays above for 1.5 s around the frame. It follows a step at once."""
    least = np.minimum.reduceat(bands, np.arange(0, len(bands), _BLOCK))
    width = min(_STEADY_BLOCKS, len(least))
    held = sliding_window_view(least, width, axis=0).min(axis=2)
    highest = sliding_window_view(np.pad(held, ((width, width), (0, 0))), width + 2, axis=0).max(axis=2)
    return highest.repeat(_BLOCK, axis=0)[: len(bands)]


def _changing(bands: np.ndarray, risen: np.ndarray) -> np.ndarray:
    """(T,) whether a sound goes on for the length of a phone around the frame, and ends with another shape."""
    later, earlier = bands[_PHONE:], bands[:-_PHONE]
    steps = 10 * np.log10(later / earlier)
    lasting = neighbours(~risen, _PHONE // 2 + 2) == 0
    return lasting & np.pad(steps.std(axis=1) > _CHANGE, _PHONE // 2)


def _smoothed(values: np.ndarray) -> np.ndarray:
    """The mean of each frame and its two neighbours."""
    padded = np.concatenate([values[:1], values, values[-1:]])
    return (padded[:-2] + values + padded[2:]) / 3

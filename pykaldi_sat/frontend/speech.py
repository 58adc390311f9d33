"""Speech detection that does not depend on gain.

A frame is speech if it rises above the steady background in several bands, is not far below the recording's other
speech, and lies near articulation: a sound whose spectrum changes shape while it lasts. Hiss, hum, tones and rumble
are their own background, and bursts of noise keep their shape. Digital silence is cut out before anything is measured.

Shapes: T frames of 10 ms, B bands.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pykaldi_sat.frontend.spectrum import Spectrum

_BANDS, _LOW, _HIGH = 16, 150, 3800  # the telephone's band is in every recording
_BLOCK, _STEADY_BLOCKS = 10, 15  # what lasts 1.5 s is background
_RISE, _RISEN_BANDS = 6.0, 3  # a ratio of powers that steady noise seldom reaches
_RANGE = 10**-4.0  # of the power of loud speech
_LEAKAGE = 10**-4.5  # of a frame's power: what the window spreads from a tone into other bands
_PHONE, _CHANGE = 6, 4.0  # speech changes its shape within this many frames, by more than this many dB
_LEAST_CHANGES, _CHANGE_REACH = 2, 150  # frames
_HANGOVER = 3  # frames on each side, for weak consonants


@dataclass(frozen=True)
class Speech:
    frames: np.ndarray  # (T,) booleans
    snr: float  # dB of the speech above its background


@dataclass(frozen=True)
class SpeechDetector:
    spectrum: Spectrum

    def detect(self, power: np.ndarray) -> Speech:
        """Finds the speech in power spectra (T, bins) that `spectrum` computed."""
        bands = power @ self._filters
        speech, sounding = np.zeros(len(power), bool), _sounding(bands.sum(axis=1))
        if sounding.sum() < _BLOCK:
            return Speech(speech, 0.0)
        bands = _smoothed(bands[sounding])
        background = _background(bands) + _LEAKAGE * bands.sum(axis=1, keepdims=True)
        rises = np.count_nonzero(bands > _RISE * background, axis=1)
        changing = _changing(bands + background, rises > _RISEN_BANDS + 1)  # a tone fills too few bands
        found = (rises >= _RISEN_BANDS) & (_neighbours(changing, _CHANGE_REACH) >= _LEAST_CHANGES)
        if not found.any():
            return Speech(speech, 0.0)
        level = np.maximum(bands - background, 0) @ self._deemphasis
        found &= level >= _RANGE * np.quantile(level[found], 0.9)
        speech[sounding] = _neighbours(found, _HANGOVER) > 0
        return Speech(speech, float(10 * np.log10(level[found].mean() / (background[found] @ self._deemphasis).mean())))

    @cached_property
    def _filters(self) -> np.ndarray:
        return self.spectrum.mel_filters(_BANDS, _LOW, min(_HIGH, self.spectrum.sample_frequency / 2))

    @cached_property
    def _deemphasis(self) -> np.ndarray:
        """(B,) weights that undo most of the pre-emphasis, which would favour hiss over vowels."""
        centres = self.spectrum.frequencies @ self._filters / self._filters.sum(axis=0)
        return (1 / (1 + (centres / 1000) ** 2)).astype(np.float32)


def detect_speech(samples: np.ndarray, rate: float) -> np.ndarray:
    """(N,) samples at `rate` Hz to (T,) booleans, one for each of Kaldi's frames of 25 ms every 10 ms."""
    spectrum = Spectrum(rate)
    return SpeechDetector(spectrum).detect(spectrum.compute(samples)[0]).frames


def _sounding(energies: np.ndarray) -> np.ndarray:
    """(T,) false for digital silence, and for the frames that overlap it."""
    return _neighbours(energies <= 1e-12 * energies.max(initial=0), 2) == 0


def _background(bands: np.ndarray) -> np.ndarray:
    """(T, B): the highest level that each band stays above for 1.5 s around the frame. It follows a step at once."""
    least = np.minimum.reduceat(bands, np.arange(0, len(bands), _BLOCK))
    width = min(_STEADY_BLOCKS, len(least))
    held = sliding_window_view(least, width, axis=0).min(axis=2)
    highest = sliding_window_view(np.pad(held, ((width, width), (0, 0))), width + 2, axis=0).max(axis=2)
    return highest.repeat(_BLOCK, axis=0)[: len(bands)]


def _changing(bands: np.ndarray, risen: np.ndarray) -> np.ndarray:
    """(T,) whether a sound goes on for the length of a phone around the frame, and ends with another shape."""
    steps = 10 * np.log10(bands[_PHONE:] / bands[:-_PHONE])
    lasting = _neighbours(~risen, _PHONE // 2 + 2) == 0
    return lasting & np.pad(steps.std(axis=1) > _CHANGE, _PHONE // 2)


def _neighbours(marked: np.ndarray, reach: int) -> np.ndarray:
    """(T,) how many frames within `reach` of each are marked."""
    totals = np.pad(marked, (reach + 1, reach)).cumsum()
    return totals[2 * reach + 1 :] - totals[: len(marked)]


def _smoothed(values: np.ndarray) -> np.ndarray:
    """The mean of each frame and its two neighbours."""
    padded = np.concatenate([values[:1], values, values[-1:]])
    return (padded[:-2] + values + padded[2:]) / 3

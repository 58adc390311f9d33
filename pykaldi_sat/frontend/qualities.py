"""What a recording shows of its channel, whoever speaks. Calibration weighs scores by it.

The impairments run from 0 for a sound channel to 1 for one that has clearly got the fault. They are flat at both ends,
so that they move no score within one kind of channel. The measures have no ends, and show what is unlike all training.
"""

import numpy as np

from pykaldi_sat.frontend.spectrum import filter_bank
from pykaldi_sat.frontend.speech import Sound, neighbours

IMPAIRMENTS = ("noise", "hiss", "reverberation", "narrow band")
COUNT = len(IMPAIRMENTS) + 6  # with the measures

_BANDS, _LOW, _HIGH = 24, 50, 7600
_ABOVE_TELEPHONE = 20  # the band around 5 kHz
_TONE_WIDTH = 3  # bands on each side that a tone does not reach
_SHORT_PAUSE, _STEP = 15, 5  # frames
_FLOOR = 1e-6  # of the mean power of the speech


def qualities_of_sound(sound: Sound, voiced: np.ndarray) -> np.ndarray:
    """(COUNT,) from the `voiced` frames (T,), of which there are some. Neither gain nor long pauses change them."""
    bank = filter_bank(sound.spectrum, _BANDS, _LOW, min(_HIGH, 0.475 * sound.spectrum.sample_frequency))
    bands, hertz = bank.apply(sound.power) + np.float32(1e-20), bank.centres
    floor = _FLOOR * bands[voiced].mean()
    logs, spectrum = (
        np.log(bands + floor),
        np.log(bands[voiced].mean(axis=0) + floor),
    )  # all below is in nepers of power
    background = _tenth(logs[sound.around(voiced)])
    rises, beside = spectrum - background, np.pad(background, _TONE_WIDTH, constant_values=-np.inf)
    below, above = beside[: -2 * _TONE_WIDTH], beside[2 * _TONE_WIDTH :]
    tone = (background - np.maximum(below, above)).max()  # means would miss it
    low_snr, high_snr = rises[hertz < 1200].mean(), rises[hertz >= 1200].mean()
    middle, times = (hertz > 400) & (hertz < 3200), np.flatnonzero(voiced)
    steps = (logs.take(times + _STEP, axis=0, mode="clip") - logs[times])[:, middle]
    decay = -_tenth(steps.mean(axis=1))  # reverberation lets no sound stop quickly
    treble, bass = (own - spectrum[middle].mean() for own in (spectrum[_ABOVE_TELEPHONE], spectrum[:2].mean()))
    noise = np.maximum(_ramp(low_snr, 7.5, 4.8), _ramp(tone, 3, 5))
    impairments = [noise, _ramp(high_snr, 6, 3), _ramp(decay, 2.4, 1.4), _ramp(treble, -5.5, -7.1)]
    return np.array([*impairments, low_snr, high_snr, decay, treble, bass, steps.std(axis=1).mean()], np.float32)


def qualities_of_features(features: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """The same for cepstra (T, D) without their audio. Their scale is unknown, so they give only measures."""
    speech, energies = features[voiced].astype(float), features[neighbours(voiced, _SHORT_PAUSE) > 0, 0]
    mean, steps = np.resize(speech.mean(axis=0), 3), speech - np.roll(speech, -_STEP, axis=0)
    measures = [mean[0] - _tenth(energies), _tenth(-steps[:, 0]), np.log(abs(steps).mean() + 1e-6), *mean]
    return np.array([*np.zeros(len(IMPAIRMENTS)), *measures], np.float32)


def _tenth(values: np.ndarray) -> np.ndarray:
    """What a tenth of the rows lie below."""
    return np.sort(values, axis=0)[len(values) // 10]


def _ramp(value: np.ndarray, sound: float, impaired: float) -> np.ndarray:
    return np.clip((value - sound) / (impaired - sound), 0, 1)

"""What a recording shows of its channel, whoever speaks. Calibration weighs scores by it.

A profile is (4, WIDTH), padded with zeros. Its first row holds qualities, such as the level of noise. The other three
are signatures: recordings that share a room or a device have similar ones. None depends on gain or on long pauses.
"""

import numpy as np

from pykaldi_sat.frontend.spectrum import filter_bank
from pykaldi_sat.frontend.speech import Sound, neighbours

QUALITIES = ("low-band SNR", "high-band SNR", "band above a telephone's", "treble", "bass", "decay", "articulation")
WIDTH = 112
SHAPE = (4, WIDTH)

_BANDS, _LOW, _HIGH = 24, 50, 7600
_NEAR_SPEECH, _STEP = 15, 5  # frames
_FLOOR = 1e-6  # of the mean power of the speech
_FIRST_BIN = 14  # of the fine spectrum: the pitch dominates below 440 Hz
_SMOOTHER = np.exp(-0.5 * (np.subtract.outer(np.arange(WIDTH), np.arange(WIDTH)) / 3) ** 2)


def profile_of_sound(sound: Sound, voiced: np.ndarray) -> np.ndarray:
    """The signatures are the mean spectrum, the spectrum of the noise, and the fine ripple that a room leaves."""
    bank = filter_bank(sound.spectrum, _BANDS, _LOW, min(_HIGH, 0.475 * sound.spectrum.sample_frequency))
    bands, hertz = sound.power @ bank.weights + np.float32(1e-20), bank.centres
    floor = _FLOOR * bands[voiced].mean()
    logs, spectrum = np.log(bands + floor), np.log(bands[voiced].mean(axis=0) + floor)
    noise = _tenth(logs[sound.around(voiced)])
    middle, times = (hertz > 400) & (hertz < 3200), np.flatnonzero(voiced)
    steps = (logs.take(times + _STEP, axis=0, mode="clip") - logs[times])[:, middle]
    qualities = [
        (spectrum - noise)[hertz < 1200].mean(),
        (spectrum - noise)[hertz > 1200].mean(),
        np.tanh((spectrum[-4] - spectrum[middle].mean() + 5.5) / 1.5),  # all that is wide enough is alike
        np.tanh((spectrum[-2:].mean() - spectrum[middle].mean() + 5.5) / 1.5),
        np.tanh((spectrum[:2].mean() - spectrum[middle].mean() + 5) / 3),
        -_tenth(steps.mean(axis=1)),  # reverberation lets no sound stop quickly
        steps.std(axis=1).mean(),
    ]
    fine = np.log(sound.power[times[::2], _FIRST_BIN : _FIRST_BIN + WIDTH] + floor / 100).mean(axis=0)
    smoother = _SMOOTHER[: len(fine), : len(fine)]
    ripple = fine - fine @ smoother / smoother.sum(axis=0)
    return _padded(qualities, spectrum - spectrum.mean(), noise - noise.mean(), ripple / (ripple.std() + 1e-6))


def profile_of_features(features: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """For cepstra (T, D) without their audio. These follow the gain, and show less."""
    speech, near = features[voiced].astype(float), features[neighbours(voiced, _NEAR_SPEECH) > 0]
    quiet, mean = near[near[:, 0] <= _tenth(near[:, 0])].mean(axis=0), speech.mean(axis=0)
    change = np.log(abs(speech - np.roll(speech, _STEP, axis=0)).mean() + 1e-6)
    qualities = [mean[0] - quiet[0], mean[0], *np.resize(mean, 5)[1:], change]
    return _padded(qualities, mean[1:], quiet[1:], np.log(speech.std(axis=0) + 1e-6))


def _tenth(values: np.ndarray) -> np.ndarray:
    """What a tenth of the rows lie below."""
    return np.sort(values, axis=0)[len(values) // 10]


def _padded(*rows: "np.ndarray | list") -> np.ndarray:
    profile = np.zeros(SHAPE, np.float32)
    for target, row in zip(profile, rows, strict=True):
        target[: len(row)] = row[:WIDTH]
    return profile

import numpy as np
import pytest
from scipy import signal

from pykaldi_sat.frontend.qualities import qualities_of_sound
from pykaldi_sat.frontend.spectrum import Spectrum
from pykaldi_sat.frontend.speech import Sound

RATE = 16000


def noise_in(samples):
    sound = Sound(samples.astype(np.float32), Spectrum(RATE))
    return qualities_of_sound(sound, np.arange(len(sound.power)) % 50 < 25)[0]


@pytest.mark.parametrize("hertz", [440, 3000, 6000, 7400])
def test_a_tone_counts_as_noise_though_most_bands_are_clear(hertz, random):
    times = np.arange(5 * RATE) / RATE
    bursts = signal.lfilter([1], [1, -0.9], random.normal(size=len(times))) * np.where(times % 0.5 < 0.25, 1000, 1)
    assert noise_in(bursts) == 0 and noise_in(bursts + 100 * np.sin(2 * np.pi * hertz * times)) == 1

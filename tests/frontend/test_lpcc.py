import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from pykaldi_sat.frontend.lpcc import Lpcc


@pytest.mark.parametrize("rate", [8000, 12000, 44100])
def test_against_the_cepstrum_of_the_all_pole_spectrum(random, rate):
    samples = 500 * lfilter([1], [1, -1.3, 0.8], random.normal(size=rate // 4))
    features, _ = Lpcc(sample_frequency=rate).compute(samples)
    length, shift = int(0.032 * rate), int(0.008 * rate)
    assert features.shape == (1 + (len(samples) - length) // shift, 16)
    for index in (0, 11, len(features) - 1):
        frame = samples[index * shift :][:length]
        frame = frame - frame.mean()
        frame = (frame - 0.97 * np.r_[frame[0], frame[:-1]]) * np.hamming(length)
        lags = np.correlate(frame, frame, "full")[length - 1 :][:17]
        spectrum = np.fft.rfft(np.r_[1, -solve_toeplitz(lags[:16], lags[1:])], 8192)
        np.testing.assert_allclose(features[index], np.fft.irfft(-2 * np.log(abs(spectrum)))[1:17], atol=1e-4)


def test_digital_silence_gives_zeros():
    features, energies = Lpcc().compute(np.zeros(2000))
    assert not features.any() and np.isfinite(energies).all()

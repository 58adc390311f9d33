import numpy as np
import pytest
from numpy.random import default_rng

from pykaldi_sat.frontend.simulation import KINDS, Simulator, codecs, responses

RATE = 16000
SAMPLES = (default_rng(0).normal(0, 1000, 2 * RATE) * (0.03 + (np.arange(2 * RATE) % 8000 < 4000))).astype(np.float32)


def through(simulator, kinds, seed, samples=SAMPLES):
    return simulator.draw(default_rng(seed), kinds).apply(samples, default_rng(seed))


def power(samples, low, high):
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    return (abs(np.fft.rfft(samples * np.hanning(len(samples))))[(low < hertz) & (hertz < high)] ** 2).mean()


@pytest.mark.parametrize(("length", "taps"), [(1, 5), (100, 3000), (30000, 1), (30000, 1024), (30000, 9000)])
def test_convolution_is_numpys(length, taps):
    samples, response = default_rng(0).normal(size=length), default_rng(1).normal(size=taps)
    assert np.allclose(responses.convolve(samples, response), np.convolve(samples, response)[:length], atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_copies_are_seeded_varied_and_as_long_and_loud(rate):
    simulator = Simulator(rate, voices=[SAMPLES])
    copies = [through(simulator, None, seed) for seed in range(40)]
    assert np.array_equal(copies[3], through(simulator, None, 3))
    assert len({copy.tobytes() for copy in [SAMPLES, *copies]}) == 41
    for copy in copies:
        assert (copy.shape, copy.dtype) == (SAMPLES.shape, np.float32)
        assert copy.std() == pytest.approx(SAMPLES.std(), rel=0.02)


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(500), np.ones(1), np.full(900, 32767, np.int16)])
def test_odd_recordings_stay_finite_and_unclipped(samples):
    copy = through(Simulator(RATE), KINDS, 0, samples)
    assert len(copy) == len(samples) and (abs(copy) <= 32767.01).all()


@pytest.mark.parametrize("seed", range(5))
def test_each_kind_does_what_it_says(seed):
    simulator = Simulator(RATE)
    line = through(simulator, ["telephone"], seed)
    assert power(line, 4500, 8000) < 1e-5 * power(line, 500, 2500)
    click = through(simulator, ["room"], seed, np.eye(1, RATE)[0])
    assert abs(click).argmax() < RATE // 25 and (click[RATE // 50 :] ** 2).sum() > 1e-3 * (click**2).sum()
    channel = simulator.draw(default_rng(seed), ["noise"])
    long = np.tile(SAMPLES, 8)
    fit = np.corrcoef(channel.apply(long, default_rng(0)), long)[0, 1] ** 2
    assert 10 * np.log10(fit / (1 - fit)) == pytest.approx(channel.snr, abs=1)


@pytest.mark.parametrize("codec", dict.fromkeys(codecs.CODECS))
def test_codecs_keep_the_signal_and_add_more_error_when_harsh(codec):
    mild, harsh = (np.std(codec(SAMPLES, harshness) - SAMPLES) / SAMPLES.std() for harshness in (0.0, 1.0))
    assert 0 < 2 * mild < harsh < 0.7


def test_one_channel_colours_all_recordings_alike_with_other_stretches_of_noise():
    channel = Simulator(RATE).draw(default_rng(1), ["room", "microphone", "noise"])
    first, second = (channel.apply(SAMPLES, default_rng(seed)) for seed in (1, 2))
    assert not np.allclose(first, second, atol=1)
    assert power(first, 2000, 3000) == pytest.approx(power(second, 2000, 3000), rel=0.2)


def test_users_noises_rooms_and_voices_are_heard():
    whistle = np.sin(2 * np.pi * 5000 * np.arange(RATE) / RATE)
    for own in ({"noises": [whistle]}, {"voices": [whistle]}):
        noises = [Simulator(RATE, **own).draw(default_rng(seed), ["noise"]).noise for seed in range(16)]
        assert 0 < sum(power(noise, 4990, 5010) > 1e6 * power(noise, 100, 4000) for noise in noises) < 16
    echo = np.bincount([300, 1300], [1, 0.5])
    rooms = [Simulator(RATE, rooms=[echo]).draw(default_rng(seed), ["room"]).response for seed in range(8)]
    assert [0, 1000] in [np.flatnonzero(abs(room) > 1e-3 * abs(room).max()).tolist() for room in rooms]

import numpy as np
import pytest

from pykaldi_sat.experiments import synthetic
from pykaldi_sat.frontend.audio import resample
from pykaldi_sat.frontend.simulation import noises
from pykaldi_sat.frontend.spectrum import Spectrum
from pykaldi_sat.frontend.speech import Sound, SpeechDetection, detect_speech

RATE = 16000
TIMES = np.arange(8 * RATE) / RATE


def hiss(seconds, deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, int(seconds * RATE))


@pytest.fixture(scope="module")
def spoken():
    """Samples, and which of their frames lie in a phone."""
    corpus = synthetic.Corpus(utterances=3)
    _, _, voice, random = next(synthetic.speakers(corpus))
    samples, _, edges = synthetic.record(voice, corpus, random, np.zeros(6))
    samples = 32768 * samples[: len(samples) // 1600 * 1600]
    centres = 200 + 160 * np.arange(Spectrum().num_frames(len(samples)))
    return samples, ((edges[:, :1] < centres) & (centres < edges[:, -1:])).any(axis=0)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_speech_is_found_and_pauses_are_not(spoken, rate):
    samples, truth = spoken
    found = detect_speech(resample(samples, RATE, rate), rate)
    assert found[truth].mean() > 0.93
    assert found[~truth].mean() < 0.4  # the hangover


def test_a_front_end_with_long_frames_finds_the_same_speech(spoken):
    usual, long = (Sound(spoken[0], own).speech for own in (Spectrum(), Spectrum(frame_length=50, frame_shift=20)))
    assert 0.5 < long.mean() < 1 and (long == usual[1::2][: len(long)]).all()


@pytest.mark.parametrize("gain", [1e-4, 0.03, 8])
def test_gain_changes_nothing(spoken, gain):
    assert (detect_speech(gain * spoken[0], RATE) != detect_speech(spoken[0], RATE)).sum() <= 1


@pytest.mark.parametrize("deviation", [0, 1, 30, 300])
def test_added_pauses_are_left_out_and_leave_the_rest(spoken, deviation):
    alone = detect_speech(spoken[0], RATE)
    found = detect_speech(np.concatenate([hiss(5, deviation), spoken[0], hiss(20, deviation, 1)]), RATE)
    within = found[500 : 500 + len(alone)]
    assert found.sum() - within.sum() <= 10
    assert (within != alone).mean() < 0.02


NO_SPEECH = {
    "nothing": np.zeros(0),
    "less than a frame": hiss(0.01, 100),
    "digital silence": np.zeros(RATE),
    "an offset": np.full(RATE, 100.0),
    "hiss": hiss(8, 1000),
    "rumble": hiss(8, 30).cumsum(),
    "hum": 3000 * (TIMES * 50 % 1) + hiss(8, 3),
    "a tone": 3000 * np.sin(2 * np.pi * 440 * TIMES),
    "beeps": 3000 * np.sin(2 * np.pi * 440 * TIMES) * (TIMES % 1 < 0.4) + hiss(8, 3),
    "bursts": hiss(8, 1000) * (0.01 + (TIMES % 1 < 0.4)),
    "hiss between digital silences": hiss(8, 1000) * (TIMES % 0.5 < 0.3),
    "hum that is switched on": 3000 * (TIMES * 120 % 1) * (TIMES > 3) + hiss(8, 3),
    "wind": 1000 * noises.unit_power(noises.fluctuating(np.random.default_rng(0), RATE)),
}


@pytest.mark.parametrize("name", NO_SPEECH)
def test_other_sounds_are_not_speech(name):
    found = detect_speech(NO_SPEECH[name], RATE)
    assert len(found) == Spectrum().num_frames(len(NO_SPEECH[name]))
    assert not found.any()


def test_speech_in_noise_is_found(spoken):
    samples, truth = spoken
    assert detect_speech(samples + hiss(len(samples) / RATE, 0.3 * samples.std()), RATE)[truth].mean() > 0.8


def test_without_audio_the_energy_alone_finds_speech_at_any_gain(spoken):
    energies = Spectrum().compute(np.concatenate([spoken[0], hiss(10, 30), np.zeros(RATE)]))[1]
    found, quieter = (SpeechDetection().voiced(energies - loss, energies < 0) for loss in (0, 7))
    assert found[: len(spoken[1])][spoken[1]].mean() > 0.8 and found[len(spoken[1]) :].sum() < 10
    assert np.array_equal(found, quieter)

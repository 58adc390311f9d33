"""At most 1% of impostors may score above odds of 100 to 1, whatever the two sides share that is not a voice.

The channels here are made in other ways than those of training.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal
from support import TINY_BEST

from pykaldi_sat.api import System
from pykaldi_sat.experiments import synthetic
from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.scoring.metrics import Detection

RATE, SURE = 16000, 4.6


def hiss(length, deviation, seed):
    return np.random.default_rng(seed).normal(0, deviation, length)


def noisy(samples, seed):
    rumble = signal.lfilter([1], [1, -0.9], hiss(len(samples), 1, seed))
    return samples + 0.2 * samples.std() * rumble / rumble.std()


def in_one_room(samples, seed):
    room = hiss(6000, 1, 999) * np.exp(-np.arange(6000) / 1000)
    heard = signal.fftconvolve(samples, room)[: len(samples)]
    return noisy(heard * samples.std() / heard.std(), seed)


TREATMENTS = {
    "as recorded": lambda samples, _: samples,
    "quiet": lambda samples, _: samples / 30,
    "hiss after": lambda samples, seed: np.concatenate([samples, hiss(20 * RATE, 3e-4, seed)]),
    "zeros around": lambda samples, _: np.pad(samples, 3 * RATE),
    "noise": noisy,
    "whine": lambda samples, seed: samples + 0.15 * samples.std() * np.sin(1.2 * np.arange(len(samples)) + seed),
    "one room": in_one_room,
    "telephone": lambda samples, _: signal.sosfilt(
        signal.butter(8, (300, 3400), "band", fs=RATE, output="sos"), samples
    ),
}


@pytest.fixture(scope="module")
def scores(studio):
    """Of each of 24 new speakers' first session against each one's second: targets lie on the diagonal."""
    system, corpus, results = System.load(studio.system), synthetic.Corpus(1, 24, utterances=3), {}
    voices = [(voice, random) for name, _, voice, random in synthetic.speakers(corpus) if name.startswith("eval")]
    sessions = [[synthetic.record(voice, corpus, random, np.zeros(6))[0] for voice, random in voices] for _ in range(2)]

    def of(name):
        if name not in results:
            first, second = (
                [(TREATMENTS[name](own, 100 * side + n), RATE) for n, own in enumerate(sessions[side])]
                for side in (0, 1)
            )
            speakers = system.speakers(studio.root / f"safety {name}")
            for number, audio in enumerate(first):
                speakers.enroll(f"{number:02d}", audio)
            results[name] = speakers.score(second)
        return results[name]

    return of


@pytest.mark.parametrize("name", TREATMENTS)
def test_few_impostors_are_sure(scores, name):
    same_sex = np.add.outer(range(24), range(24)) % 2 == 0
    assert (scores(name)[same_sex & ~np.eye(24, dtype=bool)] > SURE).mean() <= 0.01


@pytest.mark.parametrize("name", ["noise", "one room"])
def test_the_promise_holds_at_odds_of_ten_too(scores, name):
    """So small a system is seldom sure of anything, and this is where it would show a shared channel."""
    same_sex = np.add.outer(range(24), range(24)) % 2 == 0
    assert (scores(name)[same_sex & ~np.eye(24, dtype=bool)] > np.log(10)).mean() <= 0.1


def test_it_is_safe_without_being_silent(scores):
    """Ten speakers share few channels, so the odds of these noisy recordings are held down. Silence has a Cllr of 1."""
    found = scores("as recorded")
    assert Detection.of(found.ravel(), np.eye(24, dtype=bool).ravel()).cllr < 0.7
    assert 0 < np.median(found.diagonal()) < np.log(5) and np.median(found) < -1


@pytest.mark.parametrize("name,tolerance", [("quiet", 0.01), ("hiss after", 0.4), ("zeros around", 0.4)])
def test_gain_and_pauses_leave_scores_nearly_unchanged(scores, name, tolerance):
    assert abs(scores(name) - scores("as recorded")).mean() < tolerance


@pytest.mark.parametrize("kind", ["hiss", "hum", "tone"])
def test_a_side_without_speech_scores_zero_and_is_unsure(studio, kind):
    times, system = np.arange(5 * RATE) / RATE, System.load(studio.system)
    sound = {"hiss": hiss(len(times), 0.05, 0), "hum": times * 50 % 1 / 9, "tone": np.sin(2764 * times) / 9}[kind]
    assert system.verify((sound, RATE), (sound[::-1], RATE))[:2] == (0, "unsure")
    assert system.verify(soundfile.read(studio.wav / "eval000-1.wav"), (sound, RATE))[:2] == (0, "unsure")


def test_it_trains_at_8_khz_and_each_setting_of_calibration_counts(studio, tmp_path):
    shutil.copytree(studio.train, "train")
    entries = read_map(studio.train / "wav.scp")
    for key, path in entries.items():
        soundfile.write(f"{key}.wav", signal.resample_poly(soundfile.read(path)[0], 1, 2), 8000)
    write_map("train/wav.scp", {key: tmp_path / f"{key}.wav" for key in entries})
    small, scores = TINY_BEST | {"components": "jfa_best", "copies": 1, "shared_channels": 1}, set()
    for change in ({}, {"qualities": False}, {"durations": False}, {"shared_channels": 0}, {"directions": 0}):
        system = System.train("train", "system", "best", **small | change)
        scores.add(system.verify(*(f"{key}.wav" for key in list(entries)[:2])).score)
    assert len(scores) == 5 and "8000" in Path("system/system.json").read_text()


def test_without_audio_it_says_first_what_is_lost(lab, caplog):
    assert System.train(lab.train, "system", "best", components="jfa_best", **TINY_BEST).is_calibrated
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert "without its own front ends, its speech detection or simulated channels" in warnings[0]

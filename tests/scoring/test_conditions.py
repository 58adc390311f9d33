from dataclasses import replace

import numpy as np
import pytest

from pykaldi_sat.scoring.conditions import Trials, train_calibration

NOISE, NARROW = 2, 5


def trials_of(rng, count):
    """Noise on either side narrows the separation. Two noisy sides share their channel, which raises the score."""
    is_target, profiles = rng.random(count) < 0.5, np.zeros((count, 2, 7))
    profiles[..., [0, 6]], profiles[..., NOISE] = rng.uniform(0, 1, (count, 2, 2)), rng.random((count, 2)) < 0.5
    separation, is_shared = 3 - 1.5 * profiles[..., NOISE].max(axis=1), profiles[..., NOISE].all(axis=1)
    centred = rng.normal(size=count) + separation * is_target
    true_ratios = separation * centred - separation**2 / 2
    return Trials((centred + 3 * is_shared)[:, None], profiles), is_target, is_shared, true_ratios


@pytest.fixture(scope="module")
def calibration():
    trials, is_target, is_shared, _ = trials_of(np.random.default_rng(0), 40000)
    return train_calibration(trials, is_target, is_shared, np.ones(len(is_target)), np.zeros(1, bool))


def score(calibration, raw=4.0, frames=1, narrow=0, measure=1):
    profiles = np.array([[[frames, 0, 0, 0, 0, narrow, measure], [1, 0, 0, 0, 0, 0, 1]]], float)
    return calibration.apply(Trials(np.array([[raw]]), profiles))[0]


def test_it_finds_the_true_ratios_whichever_side_is_the_model(calibration, random):
    trials, _, _, true_ratios = trials_of(random, 2000)
    assert abs(calibration.apply(trials) - true_ratios).mean() < 0.5
    assert calibration.apply(Trials(trials.scores, trials.profiles[:, ::-1])) == pytest.approx(
        calibration.apply(trials)
    )


def test_scores_shrink_beyond_what_it_saw_but_not_for_more_speech(calibration):
    assert score(calibration) > 4.6 and score(calibration, frames=9) == pytest.approx(score(calibration), abs=1e-2)
    for far in ({"measure": 2}, {"measure": -1}, {"frames": -1}):
        assert 0 < score(calibration, **far) < 0.5


def test_a_system_that_needs_the_wide_band_does_not_count_on_a_narrow_side(calibration):
    wide = replace(calibration, needs_wide_band=np.ones(1, bool))
    assert score(wide, 9, narrow=1) == score(wide, -9, narrow=1) != score(wide, 9)

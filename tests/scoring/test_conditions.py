from dataclasses import replace

import numpy as np
import pytest

from pykaldi_sat.scoring.condition_training import train_calibration
from pykaldi_sat.scoring.conditions import Trials, guard_evidence

NOISE, NARROW = 2, 5


def trials_of(rng, count):
    """Noise on either side narrows the separation. Two noisy sides share their channel, which raises the score."""
    is_target, profiles = rng.random(count) < 0.5, np.zeros((count, 2, 7))
    profiles[..., [0, 6]], profiles[..., NOISE] = rng.uniform(0, 1, (count, 2, 2)), rng.random((count, 2)) < 0.5
    separation, is_shared = 3 - 1.5 * profiles[..., NOISE].max(axis=1), profiles[..., NOISE].all(axis=1)
    centred = rng.normal(size=count) + separation * is_target
    true_ratios = separation * centred - separation**2 / 2
    return Trials((centred + 3 * is_shared)[:, None], np.zeros((count, 1)), profiles), is_target, is_shared, true_ratios


def trained(trials, is_target, is_shared, shared_channels=300):
    return train_calibration(trials, is_target, is_shared, np.ones(len(is_target)), np.zeros(1, bool), shared_channels)


@pytest.fixture(scope="module")
def calibration():
    return trained(*trials_of(np.random.default_rng(0), 40000)[:3])


def score(calibration, raw=4.0, frames=1, narrow=0, measure=1, test_frames=1):
    profiles = np.array([[[frames, 0, 0, 0, 0, narrow, measure], [test_frames, 0, 0, 0, 0, 0, 1]]], float)
    return calibration.apply(Trials(np.array([[raw]]), np.zeros((1, 1)), profiles))[0]


def test_it_finds_the_true_ratios_whichever_side_is_the_model(calibration, random):
    trials, _, _, true_ratios = trials_of(random, 2000)
    assert abs(calibration.apply(trials) - true_ratios).mean() < 0.5
    assert calibration.apply(replace(trials, profiles=trials.profiles[:, ::-1])) == pytest.approx(
        calibration.apply(trials)
    )


def test_scores_shrink_beyond_what_it_saw_but_not_for_more_speech_on_one_side(calibration):
    assert score(calibration) > 4.6 and score(calibration, frames=9) == pytest.approx(score(calibration), abs=1e-2)
    for far in ({"measure": 2}, {"measure": -1}, {"frames": -1}, {"frames": 9, "test_frames": 9}):
        assert 0 < score(calibration, **far) < 0.5


def test_a_system_that_needs_the_wide_band_does_not_count_on_a_narrow_side(calibration):
    wide = replace(calibration, needs_wide_band=np.ones(1, bool))
    assert score(wide, 9, narrow=1) == score(wide, -9, narrow=1) != score(wide, 9)


def test_the_cosine_adds_its_own_evidence(random):
    trials, is_target, is_shared, true_ratios = trials_of(random, 40000)
    cosines = random.normal(size=len(is_target)) + 2 * is_target
    trials = replace(trials, cosines=cosines[:, None])
    errors = trained(trials, is_target, is_shared).apply(trials) - (true_ratios + 2 * cosines - 2)
    assert np.median(abs(errors)) < 0.5


def test_the_guard_holds_impostors_down_whose_shared_channel_looks_sound(random):
    is_target, is_shared = random.random((2, 40000)) < [[0.5], [0.03]]
    scores, cosines = random.normal(size=(2, 40000, 1)) + np.multiply.outer([3, 2], is_target)[..., None]
    trials = Trials(scores + 5 * is_shared[:, None], cosines, np.zeros((40000, 2, 7)))
    calibration = trained(trials, is_target, is_shared)
    found, unguarded = calibration.apply(trials), replace(calibration, guard=np.empty(0)).apply(trials)
    assert (found[is_shared & ~is_target] > 4.6).mean() < 0.1 < 0.5 < (unguarded[is_shared & ~is_target] > 4.6).mean()
    assert ((found > 0) == is_target)[~is_shared].mean() > 0.93


def test_few_shared_channels_bound_the_odds_of_two_impaired_sides_only(random):
    trials, is_target, is_shared, _ = trials_of(random, 40000)
    many, few = (trained(trials, is_target, is_shared, count).apply(trials) for count in (300, 9))
    assert many[is_shared].max() > 4 and few[is_shared].max() < np.log(4.2)
    assert (np.sign(few) == np.sign(many)).all() and (few == many)[~is_shared].all()


def test_scores_that_swell_only_on_very_long_sides_stay_true(random):
    is_target, profiles = random.random(40000) < 0.5, np.zeros((40000, 2, 7))
    profiles[..., 0] = random.uniform(4, 9.5, (40000, 1))
    centred, is_long = random.normal(size=40000) + 2 * is_target, profiles[:, 0, 0] > 9
    trials = Trials((centred + np.maximum(profiles[:, 0, 0] - 7, 0))[:, None], np.zeros((40000, 1)), profiles)
    found = trained(trials, is_target, np.zeros(40000, bool)).apply(trials)
    assert abs(found - (2 * centred - 2))[is_long].mean() < 0.25


def test_the_guard_takes_longer_sides_than_shared_a_channel_as_if_they_were_not():
    profiles = np.zeros((3, 2, 7))
    profiles[..., 0] = np.log([[500, 9000], [2000, 2000], [6000, 6000]])
    found = guard_evidence(Trials(None, None, profiles), np.ones((3, 1)), np.full((3, 2), 6.0), np.log(2000))
    assert found == pytest.approx(np.array([[1, 6, 6], [1, 6, 6], [1, 4, 6]]))  # from three quarters grown to half

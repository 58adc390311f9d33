import numpy as np
import pytest

from pykaldi_sat.scoring.conditions import Trials, train_calibration


def trials_of(rng, count):
    """One score whose separation follows the worse side's last quality, and whose offset follows the distance."""
    is_target = rng.random(count) < 0.5
    qualities, distances = rng.uniform(0, 1, (count, 2, 3)), rng.uniform(-1, 1, (count, 1))
    separation = 1 + 2 * qualities[..., 2].min(axis=1)
    centred = rng.normal(size=count) + separation * is_target
    true_ratios = separation * centred - separation**2 / 2
    return Trials(centred[:, None] - 2 * distances, qualities, distances), is_target, true_ratios


@pytest.fixture(scope="module")
def calibration():
    trials, is_target, _ = trials_of(np.random.default_rng(0), 40000)
    return train_calibration(trials, is_target, np.ones(len(is_target)))


def test_it_finds_the_true_ratios_whichever_side_is_the_model(calibration, random):
    trials, _, true_ratios = trials_of(random, 2000)
    assert abs(calibration.apply(trials) - true_ratios).mean() < 0.15
    swapped = Trials(trials.scores, trials.qualities[:, ::-1], trials.distances)
    assert calibration.apply(swapped) == pytest.approx(calibration.apply(trials))


def test_scores_shrink_beyond_what_it_saw_but_not_for_more_speech(calibration):
    def score(*qualities):
        return calibration.apply(
            Trials(np.array([[6.0]]), np.array([[qualities, (1, 1, 1)]], float), np.zeros((1, 1)))
        )[0]

    assert score(1, 1, 1) > 4.6 and score(9, 9, 1) == pytest.approx(score(1, 1, 1))
    for far in ((1, 1, 2), (1, 1, -1), (-1, 1, 1)):
        assert 0 < score(*far) < 0.5

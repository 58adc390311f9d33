import numpy as np
import pytest

from pykaldi_sat.errors import InputError
from pykaldi_sat.scoring.calibration import train_fusion
from pykaldi_sat.scoring.metrics import Detection


def true_ratios(random, is_target, separation):
    """Normal scores are their own log likelihood ratio when the variance is twice the mean."""
    return random.normal(np.where(is_target, separation, -separation), np.sqrt(2 * separation))


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_independent_systems_are_rescaled_and_added(random, prior):
    is_target = random.random(100_000) < 0.2
    ratios = np.column_stack([true_ratios(random, is_target, separation) for separation in (1, 2)])
    fusion = train_fusion(ratios * [1e-4, 50] + [0, 100], is_target, None, prior)
    np.testing.assert_allclose(fusion.weights[:, 0], [-2, 1e4, 0.02], rtol=0.05)


def test_weights_follow_the_durations_within_those_of_training(random):
    is_target, frames = random.random(60_000) < 0.3, random.choice([100, 1000], (60_000, 2))
    ratios = true_ratios(random, is_target, frames[:, 1] / 200)
    scores = ((ratios + np.log(frames[:, 0])) / np.log(frames[:, 1] / 30))[:, None]
    aware, blind = (train_fusion(scores, is_target, own) for own in (frames, None))
    ideal, with_durations, without = (
        Detection.of(own, is_target).cllr for own in (ratios, aware.apply(scores, frames), blind.apply(scores, None))
    )
    assert with_durations < ideal + 0.02 < without - 0.1
    assert aware.apply(scores[:1], np.array([[1, 10**9]])) == aware.apply(scores[:1], np.array([[100, 1000]]))


def test_separable_constant_and_repeated_scores_give_finite_weights():
    is_target = np.arange(40) < 20
    scores = np.column_stack([is_target, is_target, np.full(40, 7.0)])
    fused = train_fusion(scores, is_target, np.full((40, 2), 50)).apply(scores, np.full((40, 2), 50))
    assert 2 < fused[0] < 15 and fused[-1] == pytest.approx(-fused[0])


def test_one_class_is_refused():
    with pytest.raises(InputError, match="both target and nontarget"):
        train_fusion(np.ones((3, 1)), np.zeros(3, bool), None)

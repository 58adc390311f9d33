import numpy as np
import pytest

from pykaldi_sat.scoring.blocks import dense_blocks
from pykaldi_sat.scoring.normalisation import moments, normalise


@pytest.mark.parametrize("share", [0.7, 1])
@pytest.mark.parametrize("norm", ["z", "t", "zt", "s", "as"])
def test_against_the_definitions_trial_by_trial(random, norm, share):
    of_models, of_tests, of_members = (random.normal(2, 3, (rows, 12)) for rows in (4, 5, 12))
    scores, usable, top = random.normal(size=(4, 5)), random.random((4, 12)) < share, 3 * (norm == "as")

    def standard(score, others):
        return (score - np.mean(np.sort(others)[-top:])) / np.std(np.sort(others)[-top:])

    expected = np.empty((4, 5))
    for (model, test), score in np.ndenumerate(scores):
        own = usable[model]
        z, t = standard(score, of_models[model, own]), standard(score, of_tests[test, own])
        members = [standard(of_tests[test, k], np.delete(of_members[k], k)) for k in np.flatnonzero(own)]
        expected[model, test] = {"z": z, "t": t, "zt": standard(z, members)}.get(norm, (z + t) / 2)
    by_model, by_member = moments(of_models, usable, top), moments(of_members, ~np.eye(12, dtype=bool), top)
    np.testing.assert_allclose(normalise(norm, scores, by_model, of_tests, by_member, usable, top), expected, atol=1e-5)


@pytest.mark.parametrize("density", [1 / 16, 0.7])
def test_blocks_cover_every_trial_once_and_are_dense_enough(random, density):
    wanted = [random.choice(500, random.integers(0, 9), replace=False) for _ in range(300)]
    blocks = list(dense_blocks(wanted, 500, 64, density))
    assert sorted(test for _, tests in blocks for test in tests) == list(range(300))
    for models, tests in blocks:
        assert all(set(wanted[test]) <= set(models) for test in tests) and len(tests) <= 64
        assert sum(len(wanted[test]) for test in tests) >= density * len(models) * len(tests)


def test_blocks_skip_the_trials_across_sexes():
    wanted = [np.arange(test % 2, 100, 2) for test in range(80)]
    assert [(len(models), len(tests)) for models, tests in dense_blocks(wanted, 100, 64, 1 / 16)] == [(50, 40)] * 2


def test_the_adaptive_mean_takes_each_sides_highest_cohort_scores_and_more_of_the_shorter_sides(random):
    scores, of_models, of_tests = (random.normal(size=shape) for shape in ((3, 4), (3, 9), (4, 9)))
    usable = np.ones((3, 9), bool)
    model_means, test_means = (np.sort(own)[:, -5:].mean(axis=1) for own in (of_models, of_tests))
    arguments = "am", scores, moments(of_models, usable, 5), of_tests, np.zeros((9, 2)), usable, 5
    assert normalise(*arguments, np.ones((3, 4))) == pytest.approx(scores - np.add.outer(model_means, test_means))
    wanted = scores - np.add.outer(0.5 * model_means, 1.5 * test_means)
    assert normalise(*arguments, np.full((3, 4), 27)) == pytest.approx(wanted)

import numpy as np
import pytest

from pykaldi_sat.errors import InputError
from pykaldi_sat.scoring.blocks import dense_blocks
from pykaldi_sat.scoring.normalisation import CohortScores, normalise


@pytest.mark.parametrize("norm", ["z", "t", "zt", "s", "as"])
def test_against_the_definitions_trial_by_trial(random, norm):
    cohort = CohortScores(
        *(random.normal(2, 3, (rows, 12)) for rows in (4, 5, 12)), random.random((4, 12)) < 0.7, ~np.eye(12, dtype=bool)
    )
    models, tests, scores = random.integers(0, 4, 30), random.integers(0, 5, 30), random.normal(size=30)

    def standard(score, others):
        others = np.sort(others)[-3:] if norm == "as" else others
        return (score - np.mean(others)) / np.std(others)

    expected = []
    for model, test, score in zip(models, tests, scores, strict=True):
        usable = cohort.usable_by_models[model]
        z, t = standard(score, cohort.of_models[model, usable]), standard(score, cohort.of_tests[test, usable])
        members = [
            standard(cohort.of_tests[test, k], np.delete(cohort.of_members[k], k)) for k in np.flatnonzero(usable)
        ]
        expected.append({"z": z, "t": t, "zt": standard(z, members)}.get(norm, (z + t) / 2))
    np.testing.assert_allclose(normalise(scores, models, tests, cohort, norm, 3), expected, atol=1e-5)


def test_one_usable_member_is_refused():
    cohort = CohortScores(
        np.ones((1, 2)), np.ones((1, 2)), np.ones((2, 2)), np.array([[True, False]]), np.ones((2, 2), bool)
    )
    with pytest.raises(InputError, match="fewer than two cohort members"):
        normalise(np.ones(1), np.zeros(1, int), np.zeros(1, int), cohort, "z", 9)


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

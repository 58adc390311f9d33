import numpy as np
import pytest
from scipy.stats import multivariate_normal, spearmanr

from pykaldi_sat.embedding.model import VectorModel, directions, log_likelihood_ratios, summed
from pykaldi_sat.embedding.training import Session, train_vector_model
from pykaldi_sat.errors import InputError
from pykaldi_sat.scoring.metrics import Detection

D = 16
CHANNEL = np.r_[3.0, 3.0, np.full(D - 2, 0.2)]  # deviations: two dimensions belong to the channel


def speaker(random, sessions=3, parts=3, seconds=3.0):
    voice = random.normal(size=D)
    means = voice + CHANNEL * random.normal(size=(sessions, D))
    return [Session(own + random.normal(0, seconds**-0.5, (parts, D)), np.full(parts, seconds)) for own in means]


def evidence(model, sessions):
    return model.evidence(np.array([summed(own.vectors, own.seconds) for own in sessions]))


def scores_and_cosines(model, people):
    """Everyone's first session against everyone's second."""
    sides = [[own[number] for own in people] for number in (0, 1)]
    first, second = (directions(np.array([directions(own.vectors).sum(axis=0) for own in side])) for side in sides)
    ratios = log_likelihood_ratios(*(np.array([evidence(model, [own]) for own in side]) for side in sides))
    return ratios.ravel(), (first @ second.T).ravel()


def test_the_ratio_is_that_of_the_joint_gaussians(random):
    session, within, seconds = random.uniform(0.2, 2, 3), random.uniform(1, 3, 3), np.array([20.0, 4.0, 1.0])
    noise, vectors = session + within / seconds[:, None], random.normal(size=(3, 3))
    vectors *= np.sqrt(3 / (vectors**2 / (1 + noise)).sum(axis=1, keepdims=True))  # of the expected length
    transform, mean = random.normal(size=(3, 3)), random.normal(size=3)
    model = VectorModel(mean, transform, session, within)
    stats = np.column_stack([seconds, (7 * vectors @ np.linalg.inv(transform) + mean) * seconds[:, None]])

    def likelihood(rows):
        return sum(multivariate_normal(cov=1 + np.diag(noise[rows, d])).logpdf(vectors[rows, d]) for d in range(3))

    ratio = log_likelihood_ratios(model.evidence(stats[:2])[None], model.evidence(stats[2:])[None])
    np.testing.assert_allclose(ratio, [[likelihood([0, 1, 2]) - likelihood([0, 1]) - likelihood([2])]])


def test_a_large_background_teaches_the_channel(random):
    model = train_vector_model([speaker(random) for _ in range(300)])
    ratios, cosines = scores_and_cosines(model, [speaker(random) for _ in range(150)])
    is_target = np.eye(150, dtype=bool).ravel()
    assert Detection.of(ratios, is_target).eer < 0.3 * Detection.of(cosines, is_target).eer


@pytest.mark.parametrize("sessions,parts", [(1, 1), (3, 3)])
def test_a_tiny_background_ranks_as_cosines_do(random, sessions, parts):
    model = train_vector_model([speaker(random, sessions, parts) for _ in range(2)])
    assert spearmanr(*scores_and_cosines(model, [speaker(random) for _ in range(40)])).statistic > 0.95


def test_sessions_count_for_more_than_seconds_and_short_tests_for_less(random):
    model = train_vector_model([speaker(random) for _ in range(100)])
    vector = random.normal(size=(1, D))

    def score(enrolment, test):
        sides = ([Session(vector, np.array([own])) for own in seconds] for seconds in (enrolment, test))
        return log_likelihood_ratios(*(evidence(model, own)[None] for own in sides)).item()

    assert score([10, 10, 10], [10]) > score([30], [10]) > score([10], [10]) > score([10], [1]) > score([10], [0.1]) > 0


@pytest.mark.parametrize("count,cause", [(1, "two background speakers"), (5, "the same vector")])
def test_backgrounds_that_teach_nothing_are_refused(count, cause):
    with pytest.raises(InputError, match=cause):
        train_vector_model([[Session(np.ones((1, D)), np.ones(1))]] * count)

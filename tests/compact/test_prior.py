from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from support import plain_log_densities, random_gmm, sample

from pykaldi_sat.compact.prior import BiasedHmmSet, bias_covariance, scores_with_prior
from pykaldi_sat.compact.scoring import normalised_scores
from pykaldi_sat.gmm.hmm import Frames, Hmm, HmmSet
from pykaldi_sat.gmm.model import DiagGmm


@pytest.mark.parametrize("rank", [1, 3])
def test_the_integral_is_exact_where_each_frame_has_one_gaussian(random, rank):
    gmms = [random_gmm(random, 4, 3, spread=0.5) for _ in range(2)]
    gmms = [replace(gmm, means=gmm.means + 20 * np.eye(4, 3)) for gmm in gmms]
    loadings = random.normal(size=(3, rank))
    frames, covariance, weight = sample(random, gmms[0], 16, loadings.sum(axis=1)), loadings @ loadings.T, 0.5 / 4

    def integral(gmm):
        """A density to the power `weight` is a wider one times a constant, and the frames are then jointly normal."""
        own = plain_log_densities(gmm, frames).argmax(axis=1)
        gaps, noise = (frames - gmm.means[own]).ravel(), np.diag(gmm.variances[own].ravel()) / weight
        shared = np.kron(np.ones((16, 16)), covariance)
        gain = multivariate_normal.logpdf(gaps, cov=noise + shared) - multivariate_normal.logpdf(gaps, cov=noise)
        return plain_log_densities(gmm, frames).max(axis=1).sum() + gain / weight

    found = BiasedHmmSet.of(list(map(Hmm.of, gmms)), covariance).log_likelihoods(Frames.of([frames[:5], frames[5:]]))
    np.testing.assert_allclose(found, list(map(integral, gmms)), atol=0.01)


def test_without_a_bias_the_score_is_the_papers_even_for_hmms(random):
    def hmm():
        gmm = random_gmm(random, 4, 3)
        return Hmm(replace(gmm, weights=np.full(4, 0.5)), random.dirichlet([1, 1]), random.dirichlet([1, 1], 2))

    sides = [hmm(), hmm(), hmm()], [hmm()]
    tests = [[random.normal(size=(size, 3)) for size in sizes] for sizes in ([7], [3, 9])]
    found = scores_with_prior(sides[0], *sides[1], np.zeros((3, 3)), tests)
    np.testing.assert_allclose(found, normalised_scores(*map(HmmSet.of, sides), tests), atol=1e-5)


def test_the_prior_finds_the_speaker_behind_a_bias(random):
    world, covariance = random_gmm(random, 8, 6), 4 * np.ones((6, 6))
    voices = [DiagGmm(world.weights, world.means + random.normal(0, 0.4, (8, 6)), world.variances) for _ in range(30)]
    tests = [[sample(random, voice, 100, random.normal(0, 2))] for voice in voices]
    sides = list(map(Hmm.of, voices)), [Hmm.of(world)]
    plain = normalised_scores(*map(HmmSet.of, sides), tests)
    with_prior = scores_with_prior(sides[0], *sides[1], covariance, tests)
    plain_hits, hits = ((scores.argmax(axis=0) == np.arange(30)).sum() for scores in (plain, with_prior))
    assert plain_hits <= 20 and hits >= 29


def test_the_covariance_is_unbiased_with_two_sessions_a_speaker(random):
    covariance = np.array([[4, 1], [1, 1]])
    drawn = [random.multivariate_normal([n, 0], covariance, 2 - (n % 3 == 0)) for n in range(3000)]
    biases = np.vstack([own - own.mean(axis=0) for own in drawn])
    np.testing.assert_allclose(bias_covariance(biases, 3000), covariance, rtol=0.12)

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from support import plain_log_densities, plain_posteriors, random_gmm, sample

from pykaldi_sat.errors import InputError
from pykaldi_sat.gmm.hmm import Frames, Hmm, HmmSet, occupancy
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.posteriors import GroupSums, align, dense_sums
from pykaldi_sat.gmm.shortlists import shortlists_for
from pykaldi_sat.gmm.training import Floors, Shape, accumulate, grow, update


@pytest.mark.parametrize("offset", [0, 3000])
def test_exact_posteriors_even_far_from_the_origin(random, offset):
    gmm = random_gmm(random, 600, 3)
    gmm = replace(gmm, means=gmm.means + offset)
    frames = sample(random, gmm, 700)
    posteriors, likelihoods = align(gmm, frames, 0)
    np.testing.assert_allclose(posteriors.toarray().T, plain_posteriors(gmm, frames), atol=1e-5)
    np.testing.assert_allclose(likelihoods, np.logaddexp.reduce(plain_log_densities(gmm, frames), axis=1), atol=1e-4)


def test_pruning_drops_what_is_below_a_share_of_the_best(random):
    gmm = random_gmm(random, 12, 3)
    frames = sample(random, gmm, 300)
    expected = plain_posteriors(gmm, frames)
    expected[expected < 0.1 * expected.max(axis=1, keepdims=True)] = 0
    np.testing.assert_allclose(
        align(gmm, frames, 0.1)[0].toarray().T, expected / expected.sum(axis=1)[:, None], atol=1e-5
    )


def test_sums_by_group_include_empty_and_very_long_groups(random):
    gmm = random_gmm(random, 3, 2)
    gmm = replace(gmm, means=gmm.means + 100)
    groups = np.repeat([0, 2, 3], [5, 300_000, 1]).astype(np.int32)
    frames = sample(random, gmm, len(groups))
    posteriors, rows = plain_posteriors(gmm, frames), np.column_stack([np.ones(len(frames)), frames])
    expected = [posteriors[groups == group].T @ rows[groups == group] for group in range(5)]
    np.testing.assert_allclose(
        dense_sums(align(gmm, frames, 0)[0], frames, np.bincount(groups, minlength=5)), expected, rtol=2e-6, atol=1e-3
    )
    sums = GroupSums.of(align(gmm, frames, 0)[0], frames, groups, 5)
    found = np.column_stack([sums.counts.data, sums.first])
    np.testing.assert_allclose(found, np.array(expected)[sums.counts.indices, sums.gaussians], rtol=2e-6, atol=1e-3)
    assert set(sums.counts.indices) == {0, 2, 3}


def random_hmm(random, transitions):
    gmm = random_gmm(random, 2 * len(transitions), 2)
    by_state = gmm.weights.reshape(-1, 2)
    gmm = replace(gmm, weights=(by_state / by_state.sum(axis=1, keepdims=True)).ravel())
    return Hmm(gmm, np.array(transitions[0], float), np.array(transitions, float))


@pytest.mark.parametrize(
    "transitions",
    [[[1]], [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.3, 0.3, 0.4]], [[0.7, 0.3, 0], [0, 0.6, 0.4], [0, 0, 1]]],
)
def test_forward_backward_against_every_path(random, transitions):
    hmm = random_hmm(random, transitions)
    size, utterances = hmm.num_states, [random.normal(0, 2, (length, 2)).astype(np.float32) for length in (3, 1, 5, 3)]
    likelihoods, gaussians, moves = [], [], np.zeros((size, size))
    for frames in utterances:
        densities = np.exp(plain_log_densities(hmm.emissions, frames)).reshape(len(frames), size, 2)
        paths = np.array(list(product(range(size), repeat=len(frames))))
        chances = hmm.initial[paths[:, 0]] * hmm.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        chances *= densities.sum(axis=2)[np.arange(len(frames)), paths].prod(axis=1)
        likelihoods.append(np.log(chances.sum()))
        chances /= chances.sum()
        states = np.tensordot(chances, np.eye(size)[paths], 1)
        gaussians.append(
            (states[..., None] * densities / densities.sum(axis=2, keepdims=True)).reshape(len(frames), -1)
        )
        np.add.at(moves, (paths[:, :-1], paths[:, 1:]), chances[:, None])

    found = occupancy(hmm, Frames.of(utterances))
    assert found.log_likelihood == pytest.approx(sum(likelihoods), abs=1e-3)
    np.testing.assert_allclose(found.gaussians.T, np.concatenate(gaussians), atol=1e-4)
    if size > 1:
        np.testing.assert_allclose(found.transitions, moves, atol=1e-4)
    together = HmmSet.of([random_hmm(random, transitions), hmm, random_hmm(random, transitions)])
    np.testing.assert_allclose(
        together[np.array([1, 2])].log_likelihoods(Frames.of(utterances))[0], likelihoods, atol=1e-3
    )


@pytest.mark.parametrize("shape", [Shape(7), Shape(2, 3), Shape(2, 3, "left-to-right")])
def test_em_never_lowers_the_likelihood(random, shape):
    frames = Frames.of([sample(random, random_gmm(random, 4, 3), 150) for _ in range(8)])
    hmm, history = grow([frames], shape, Floors(), 1), []
    for _ in range(10):
        accumulator = accumulate(hmm, frames)
        hmm = update(accumulator, Floors())
        history.append(accumulator.log_likelihood)
    assert all(later >= earlier - 1e-3 for earlier, later in pairwise(history)) and history[-1] > history[0] + 1
    assert hmm.emissions.num_gauss == shape.num_gauss * shape.num_states
    if shape.topology == "left-to-right":
        assert not np.tril(hmm.transitions, -1).any() and hmm.initial.tolist() == [1, 0, 0]


@pytest.mark.parametrize("prune", [0, 0.001])
def test_a_planted_mixture_is_recovered(random, prune):
    planted = DiagGmm(
        np.array([0.2, 0.25, 0.27, 0.28]),
        np.array([[-6.0, -5], [-5, 5], [5, -6], [6, 6]]),
        random.uniform(0.5, 2, (4, 2)),
    )
    found = grow([Frames.of([sample(random, planted, 20_000)])], Shape(4), Floors(), 25, prune).emissions
    order = np.argsort(found.means[:, 0])
    np.testing.assert_allclose(found.means[order], planted.means, atol=0.1)
    np.testing.assert_allclose(found.variances[order], planted.variances, rtol=0.1)
    np.testing.assert_allclose(found.weights[order], planted.weights, atol=0.01)


def test_a_starved_gaussian_is_put_to_use_and_variances_are_floored(random):
    values = np.vstack([random.normal(size=(500, 2)), np.full((50, 2), 9.0)])
    start = DiagGmm(np.ones(3) / 3, np.array([[0.0, 0], [9, 9], [500, 500]]), np.ones((3, 2)))
    found = update(accumulate(Hmm.of(start), Frames.of([values])), Floors(variance_floor=0.02)).emissions
    assert abs(found.means).max() < 10 and found.weights.min() > 0.09
    np.testing.assert_allclose(found.variances.min(axis=0), 0.02 * values.var(axis=0), rtol=1e-3)


def test_data_that_cannot_train_the_model(random):
    with pytest.raises(InputError, match="10 voiced frames cannot train 16 Gaussians"):
        grow([Frames.of([random.normal(size=(10, 2))])], Shape(16), Floors(), 1)
    with pytest.raises(InputError, match=r"dimension 1 .*is constant"):
        grow([Frames.of([np.column_stack([random.normal(size=99), np.full(99, 3.3)])])], Shape(2), Floors(), 1)


@pytest.mark.parametrize("offset", [0, 3000])
def test_shortlists_keep_nearly_all_the_posterior_mass_and_only_when_pruning(random, offset):
    gmm = random_gmm(random, 512, 6)
    gmm = replace(gmm, means=gmm.means + offset)
    frames, shortlists = sample(random, gmm, 3000), shortlists_for(gmm, 0.025)
    assert shortlists.gaussians.shape == (48, 112)
    assert shortlists_for(gmm, 0) is None and shortlists_for(gmm, 0.025, 0.4) is None
    full, short = (align(gmm, frames, 0.025, 1, own)[0] for own in (None, shortlists))
    assert full.multiply(short > 0).sum() > 0.97 * len(frames)
    assert (short.indices == short.sorted_indices().indices).all()  # sums by group rely on it
    np.testing.assert_allclose(
        align(gmm, frames[:1], 0.025, 1, shortlists)[0].toarray(), short[:, [0]].toarray(), atol=1e-5
    )

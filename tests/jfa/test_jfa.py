"""Against dense formulas at toy size, in which a supervector is one long vector."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from support import plain_posteriors, random_gmm, sample

from pykaldi_sat.errors import InputError
from pykaldi_sat.gmm.shortlists import aligner
from pykaldi_sat.jfa import training
from pykaldi_sat.jfa.extraction import AlignedFrames
from pykaldi_sat.jfa.joint import MOST_SESSIONS, JointJfa
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.scoring import scoring_of
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.subspace import Subspace, SubspaceAccumulator
from pykaldi_sat.jfa.within import WithinCompensator

C, D = 5, 3


def subspace(random, rank, scale=0.3):
    return Subspace(random.normal(0, scale, (C, D, rank)).astype(np.float32))


def flat(own):
    return own.basis.reshape(C * D, own.rank).astype(float)


@pytest.fixture(params=[1, D], ids=["relevance", "trained d"])
def jfa(random, request):
    residual = random.uniform(0.1, 0.4, (C, request.param)).astype(np.float32)
    return Jfa(random_gmm(random, C, D), subspace(random, 3), residual, subspace(random, 2), subspace(random, 2))


def plain_stats(ubm, frames):
    """Counts and whitened first-order sums, both (C * D,)"""
    posteriors = plain_posteriors(ubm, frames)
    counts = posteriors.sum(axis=0)[:, None]
    return counts.repeat(D), ((posteriors.T @ frames - counts * ubm.means) / ubm.deviations).ravel()


def posterior_mean(loadings, counts, first):
    return np.linalg.solve(np.eye(loadings.shape[1]) + loadings.T * counts @ loadings, loadings.T @ first)


def compensated(loadings, counts, first):
    return counts, first - counts * (loadings @ posterior_mean(loadings, counts, first))


def stats_of(jfa, utterances):
    return Stats.whitened(jfa.ubm, AlignedFrames.of(utterances, aligner(jfa.ubm, 0)).statistics(), len(utterances))


def scores(jfa, method, speakers, tests):
    scoring = scoring_of(jfa, method)
    return scoring.scores(scoring.models(speakers), scoring.tests(tests, np.ones(len(tests), int)))


def test_x_y_z_and_the_scores(random, jfa):
    sessions = [sample(random, jfa.ubm, length, random.normal(0, 0.5, (C, D))) for length in (40, 90, 15)]
    plain, stats = [plain_stats(jfa.ubm, frames) for frames in sessions], stats_of(jfa, sessions)
    np.testing.assert_allclose(
        jfa.session.factors(stats), [posterior_mean(flat(jfa.session), *own) for own in plain], atol=1e-4
    )

    clean = [compensated(flat(jfa.session), *own) for own in plain]
    loadings = np.hstack([flat(jfa.speaker), np.diag(np.broadcast_to(jfa.residual, (C, D)).ravel())])
    factors = np.array([posterior_mean(loadings, *np.sum(own, axis=0)) for own in (clean[:2], clean[2:])])
    speakers = jfa.enrol(stats, np.array([2, 1]))
    np.testing.assert_allclose(speakers.factors, factors[:, :3], atol=1e-4)
    np.testing.assert_allclose(speakers.offsets.reshape(2, -1), factors @ loadings.T, atol=1e-4)

    expected = (
        factors @ loadings.T @ np.array([first / len(own) for (_, first), own in zip(clean, sessions, strict=True)]).T
    )
    np.testing.assert_allclose(scores(jfa, "dot", speakers, stats), expected, atol=1e-4)


def test_w_and_the_compensated_statistics(random, jfa):
    labels = [np.array(own, int) for own in ([0] * 9 + [1] * 4 + [5] * 12, [], [5] * 7, [0, 1])]
    utterances = [sample(random, jfa.ubm, len(own)) for own in labels]
    segments = [
        [plain_stats(jfa.ubm, frames[own == n]) for n in np.unique(own)]
        for frames, own in zip(utterances, labels, strict=True)
    ]
    aligned, compensator = AlignedFrames.of(utterances, aligner(jfa.ubm, 0)), WithinCompensator(jfa)

    expected = [posterior_mean(flat(jfa.within), *segment) for own in segments for segment in own]
    np.testing.assert_allclose(compensator.posterior(*aligned.segments(labels), 4).factors(), expected, atol=1e-4)
    found = Stats.whitened(jfa.ubm, aligned.compensated_statistics(compensator, labels), 4).first.reshape(4, -1)
    for own, first in zip(segments, found, strict=True):
        np.testing.assert_allclose(first, sum(compensated(flat(jfa.within), *segment)[1] for segment in own), atol=1e-3)


def test_centred_w_is_estimated_against_the_utterances_own_means(random, jfa):
    labels, frames = np.arange(40) // 10, sample(random, jfa.ubm, 40, 1.0)
    aligned = AlignedFrames.of([frames], aligner(jfa.ubm, 0))
    means = jfa.session_means(stats_of(jfa, [frames]), np.ones(1, int)).ravel()
    expected = 0
    for counts, first in (plain_stats(jfa.ubm, frames[labels == n]) for n in range(4)):
        w = posterior_mean(flat(jfa.within), counts, first - counts * means)
        expected += first - counts * (flat(jfa.within) @ w)
    found = aligned.compensated_statistics(WithinCompensator(jfa, centred=True), [labels])
    np.testing.assert_allclose(Stats.whitened(jfa.ubm, found, 1).first.ravel(), expected, atol=1e-3)


def test_without_factors_enrolment_is_map_adaptation(random):
    ubm = random_gmm(random, C, D)
    frames, jfa = sample(random, ubm, 60), Jfa.map_adaptation(ubm, 16)
    posteriors = plain_posteriors(ubm, frames)
    adapted = (posteriors.T @ frames + 16 * ubm.means) / (posteriors.sum(axis=0)[:, None] + 16)
    offsets = jfa.enrol(stats_of(jfa, [frames]), np.ones(1, int)).offsets[0]
    np.testing.assert_allclose(ubm.means + offsets * ubm.deviations, adapted, atol=1e-4)


def planted_stats(random, offsets, frames=60):
    counts = random.uniform(0.5, 1.5, (len(offsets), C)).astype(np.float32) * frames
    noise = random.normal(size=offsets.shape) * np.sqrt(counts)[..., None]
    return Stats(counts, (counts[..., None] * offsets + noise).astype(np.float32))


def draw(random, own, count):
    return own.offsets(random.normal(size=(count, own.rank)))


def test_the_objective_is_the_marginal_likelihood(random):
    own = subspace(random, 2)
    stats = planted_stats(random, draw(random, own, 1))
    counts, accumulator = stats.counts[0].repeat(D), SubspaceAccumulator.empty(own)
    accumulator.add(own, stats)
    means = stats.first.ravel() / counts

    def log_density(covariance):
        return -0.5 * (np.linalg.slogdet(covariance)[1] + means @ np.linalg.solve(covariance, means))

    expected = log_density(flat(own) @ flat(own).T + np.diag(1 / counts)) - log_density(np.diag(1 / counts))
    assert accumulator.totals[2] == pytest.approx(expected, rel=1e-4)


def run_em(jfa, part, batches, iterations=12):
    history = []
    for _ in range(iterations):
        accumulator = training.accumulate(jfa, part, batches)
        jfa = training.update(jfa, part, accumulator)
        history.append(accumulator.totals[2])
    assert (
        all(later >= earlier - 1e-5 * abs(earlier) for earlier, later in pairwise(history)) and history[-1] > history[0]
    )
    return jfa


def test_em_rises_and_recovers_v_and_u(random):
    speaker, session, sizes = subspace(random, 2, 0.6), subspace(random, 2, 0.25), np.full(400, 6)
    stats = planted_stats(random, draw(random, speaker, 400).repeat(6, axis=0) + draw(random, session, 2400))
    jfa = Jfa.map_adaptation(random_gmm(random, C, D), 8)
    jfa = training.with_random_subspaces(jfa, training.Ranks(2, 2), sizes, ["speaker", "session"])
    batches = [(stats[np.arange(1200)], sizes[:200]), (stats[np.arange(1200, 2400)], sizes[200:])]
    jfa = run_em(run_em(jfa, "speaker", batches), "session", batches)
    for found, planted in ((jfa.speaker, speaker), (jfa.session, session)):
        assert subspace_angles(flat(found), flat(planted)).max() < 0.05
        np.testing.assert_allclose(found.eigenvalues(), planted.eigenvalues(), rtol=0.25)  # the scale is right too


def test_em_rises_and_recovers_d(random):
    speaker, residual = subspace(random, 1), random.uniform(0.2, 0.8, (C, D))
    stats = planted_stats(random, draw(random, speaker, 2000) + residual * random.normal(size=(2000, C, D)), frames=10)
    jfa = replace(Jfa.map_adaptation(random_gmm(random, C, D), 8), speaker=speaker)
    np.testing.assert_allclose(run_em(jfa, "residual", [(stats, np.ones(2000, int))], 40).residual, residual, rtol=0.1)


def test_u_w_is_recovered_whatever_the_recordings_offset(random):
    ubm, planted = random_gmm(random, C, D, spread=30), subspace(random, 2, 0.6)
    jfa, batches = Jfa.map_adaptation(ubm, 0.1), []
    for _ in range(8):
        offsets = (draw(random, planted, 300) + random.normal(0, 1, (C, D))) * ubm.deviations
        frames = np.concatenate([sample(random, ubm, 10, own) for own in offsets])
        batches.append(AlignedFrames.of([frames], aligner(ubm, 0.025)).centred_segments(jfa, [np.arange(3000) // 10]))
    found = training.train_within(jfa, batches, 2, 15).within
    assert subspace_angles(flat(found), flat(planted)).max() < 0.08
    np.testing.assert_allclose(found.eigenvalues(), planted.eigenvalues(), rtol=0.15)


def test_a_gaussian_without_frames_gets_no_offsets(random):
    own, stats = subspace(random, 2), planted_stats(random, np.zeros((9, C, D)))
    stats.counts[:, 0] = stats.first[:, 0] = 0
    accumulator = SubspaceAccumulator.empty(own)
    accumulator.add(own, stats)
    basis = accumulator.update().basis
    assert not basis[0].any() and np.isfinite(basis).all()


def test_ranks_are_held_to_what_the_data_supports(random, caplog):
    jfa, parts = Jfa.map_adaptation(random_gmm(random, C, D), 8), ["speaker", "session"]
    started = training.with_random_subspaces(jfa, training.Ranks(100, 50), [1, 3, 1, 2], parts)
    assert (started.speaker.rank, started.session.rank) == (4, 3)
    assert "supports 4 speaker factors" in caplog.text
    with pytest.raises(InputError, match="no speaker has two sessions"):
        training.with_random_subspaces(jfa, training.Ranks(2, 2), [1, 1, 1], parts)


def dense_joint(jfa, sessions):
    """The posterior means of y, z, each x and each w_n at once. A session is a list of its segments' statistics."""
    scale, segments = jfa.shrinkage**0.5, [segment for own in sessions for segment in own]
    owners = np.eye(len(sessions)).repeat(list(map(len, sessions)), axis=0)
    speaker = np.hstack([scale * flat(jfa.speaker), np.diag(np.broadcast_to(jfa.residual, (C, D)).ravel())])
    blocks = [
        np.tile(speaker, (len(segments), 1)),
        np.kron(owners, scale * flat(jfa.session)),
        np.kron(np.eye(len(segments)), scale * flat(jfa.within)),
    ]
    means = posterior_mean(np.hstack(blocks), *np.concatenate(segments, axis=1))
    y_z, x, w = np.split(means, np.cumsum([block.shape[1] for block in blocks[:2]]))
    return y_z, speaker @ y_z, x.reshape(len(sessions), -1), w.reshape(len(segments), -1)


@pytest.mark.parametrize("speaker_rank,session_rank", [(3, 2), (0, 2), (3, 0)])
def test_joint_y_z_and_x_and_the_cosine(random, jfa, speaker_rank, session_rank):
    ranks = {"speaker": speaker_rank, "session": session_rank, "within": 0}
    joint = JointJfa.of(replace(jfa, **{name: subspace(random, rank) for name, rank in ranks.items()}), 0.3)
    sizes = np.array([3, 1, 2, 3])
    sessions = [sample(random, jfa.ubm, length, random.normal(0, 0.5, (C, D))) for length in random.integers(5, 90, 9)]
    plain = [[plain_stats(jfa.ubm, frames)] for frames in sessions]
    expected = [dense_joint(joint, plain[end - size : end]) for size, end in zip(sizes, sizes.cumsum(), strict=True)]
    speakers, channels = joint.infer(stats_of(jfa, sessions), sizes)
    np.testing.assert_allclose(speakers.factors, [own[0][:speaker_rank] for own in expected], atol=1e-4)
    np.testing.assert_allclose(speakers.offsets.reshape(4, -1), [own[1] for own in expected], atol=1e-4)
    session_factors = np.vstack([own[2] for own in expected])
    np.testing.assert_allclose(
        channels.reshape(9, -1), session_factors @ flat(joint.for_inference.session).T, atol=1e-4
    )

    models, tests = (
        np.array([own[0] / np.linalg.norm(own[0]) for own in side])
        for side in (expected, [dense_joint(joint, [own]) for own in plain])
    )
    np.testing.assert_allclose(scores(joint, "cosine", speakers, stats_of(jfa, sessions)), models @ tests.T, atol=1e-4)


def test_iteration_reaches_the_joint_mean_of_y_z_x_and_every_w(random, jfa):
    joint, labels = JointJfa.of(jfa, 0.5), np.arange(48) // 8
    frames = sample(random, jfa.ubm, 48, random.normal(0, 1, (C, D)))
    segments = [plain_stats(jfa.ubm, own) for own in np.split(frames, 6)]
    _, offsets, _, w = dense_joint(joint, [segments])

    def error(rounds):
        stored = AlignedFrames.of([frames], aligner(jfa.ubm, 0)).compensated_statistics(
            WithinCompensator(joint), [labels], rounds
        )
        stats = Stats.whitened(jfa.ubm, stored, 1)
        first = sum(
            own - counts * (flat(joint.for_inference.within) @ w_n)
            for (counts, own), w_n in zip(segments, w, strict=True)
        )
        return max(
            abs(stats.first.ravel() - first).max(),
            abs(joint.enrol(stats, np.ones(1, int)).offsets.ravel() - offsets).max(),
        )

    assert error(30) < 1e-4 and error(2) < error(0) / 5


def test_beyond_the_limit_neighbouring_sessions_share_their_x(random, jfa):
    joint, stats = JointJfa.of(jfa, 0.3), planted_stats(random, random.normal(size=(2 * MOST_SESSIONS, C, D)), 3)
    pairs = joint.enrol(stats.summed(np.full(MOST_SESSIONS, 2)), np.array([MOST_SESSIONS]))
    np.testing.assert_allclose(joint.enrol(stats, np.array([2 * MOST_SESSIONS])).offsets, pairs.offsets, atol=1e-4)


def test_the_likelihood_ratio_integrates_the_tests_x_out(random, jfa):
    joint, stats = JointJfa.of(jfa, 0.4), planted_stats(random, random.normal(0, 0.4, (3, C, D)), 9)
    speakers, loadings = joint.enrol(stats, np.array([2, 1])), flat(joint.for_inference.session)

    def log_density(test, offset):
        counts = stats.counts[test].repeat(D)
        gap = stats.first[test].ravel() / counts - offset
        return -0.5 * gap @ np.linalg.solve(loadings @ loadings.T + np.diag(1 / counts), gap) / stats.counts[test].sum()

    expected = [
        [log_density(test, own.ravel()) - log_density(test, 0) for test in range(3)] for own in speakers.offsets
    ]
    np.testing.assert_allclose(scores(joint, "likelihood", speakers, stats), expected, atol=1e-4)


def test_a_tied_subspace_learns_the_prior_of_a_bias(random):
    ubm, root = random_gmm(random, C, D), np.array([[0.6, 0, 0], [0.3, 0.4, 0], [0, -0.2, 0.3]])
    stats = planted_stats(random, (random.normal(size=(3000, D)) @ root.T)[:, None] / ubm.deviations)
    found = Subspace.random(ubm, D)
    for _ in range(8):
        accumulator = SubspaceAccumulator.empty(found)
        accumulator.add(found, stats)
        found = accumulator.update(tied_to=ubm)
    for bias in found.basis * ubm.deviations[..., None]:
        np.testing.assert_allclose(bias @ bias.T, root @ root.T, atol=0.02)


def test_a_bias_factor_moves_its_own_dimension_alike_in_every_gaussian(jfa, random):
    basis = training.with_biases(jfa, [1, 2]).session.basis
    np.testing.assert_array_equal(basis[..., :2], jfa.session.basis)
    shifts, deviations = basis[..., 2:] * jfa.ubm.deviations[..., None], sample(random, jfa.ubm, 50_000).std(axis=0)
    np.testing.assert_allclose(shifts, np.tile(0.7 * np.diag(deviations)[:, 1:], (C, 1, 1)), rtol=0.02)


def test_averaging_takes_the_mean_of_each_speakers_sessions(jfa, random):
    sessions = jfa.enrol(stats_of(jfa, [sample(random, jfa.ubm, count) for count in (9, 40, 20)]), np.ones(3, int))
    speakers, shares = sessions.averaged(np.array([2, 1])), np.array([[0.5, 0.5, 0], [0, 0, 1]])
    np.testing.assert_allclose(speakers.factors, shares @ sessions.factors, atol=1e-6)
    np.testing.assert_allclose(speakers.offsets, np.tensordot(shares, sessions.offsets, 1), atol=1e-6)

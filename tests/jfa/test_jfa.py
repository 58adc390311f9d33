"""Against dense formulas at toy size, in which a supervector is one long vector."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from support import plain_posteriors, random_gmm, sample

from pykaldi_sat.errors import InputError
from pykaldi_sat.jfa import training
from pykaldi_sat.jfa.extraction import AlignedFrames
from pykaldi_sat.jfa.model import Jfa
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
    return Stats.whitened(jfa.ubm, AlignedFrames.of(jfa.ubm, utterances, 0).statistics(), len(utterances))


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
    np.testing.assert_allclose(
        speakers.offsets.reshape(2, -1) @ jfa.test_vectors(stats, np.ones(3, int)).T, expected, atol=1e-4
    )


def test_w_and_the_compensated_statistics(random, jfa):
    labels = [np.array(own, int) for own in ([0] * 9 + [1] * 4 + [5] * 12, [], [5] * 7, [0, 1])]
    utterances = [sample(random, jfa.ubm, len(own)) for own in labels]
    segments = [
        [plain_stats(jfa.ubm, frames[own == n]) for n in np.unique(own)]
        for frames, own in zip(utterances, labels, strict=True)
    ]
    aligned, compensator = AlignedFrames.of(jfa.ubm, utterances, 0), WithinCompensator(jfa.ubm, jfa.within)

    expected = [posterior_mean(flat(jfa.within), *segment) for own in segments for segment in own]
    np.testing.assert_allclose(compensator.factors(aligned.segments(labels)[0]), expected, atol=1e-4)
    found = Stats.whitened(jfa.ubm, aligned.compensated_statistics(compensator, labels), 4).first.reshape(4, -1)
    for own, first in zip(segments, found, strict=True):
        np.testing.assert_allclose(first, sum(compensated(flat(jfa.within), *segment)[1] for segment in own), atol=1e-3)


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
        batches.append(AlignedFrames.of(ubm, [frames], 0.025).centred_segments(jfa, [np.arange(3000) // 10]))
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

from itertools import pairwise

import numpy as np
import pytest
from support import load, needs_kaldi, plain_log_densities, random_gmm, sample, save

from pykaldi_sat.compact.scoring import normalised_scores
from pykaldi_sat.compact.training import reestimate, session_bias, train_speaker
from pykaldi_sat.gmm.hmm import Frames, Hmm, HmmSet
from pykaldi_sat.gmm.training import Floors, Shape, accumulate
from pykaldi_sat.store.model_dir import write_hmm


@pytest.fixture
def planted(random):
    gmm, sizes = random_gmm(random, 4, 3, spread=6), np.array([3000, 1000, 2000])
    biases = random.normal(0, 1, (3, 3))
    biases -= np.average(biases, axis=0, weights=sizes)
    return (
        gmm,
        biases,
        [np.array_split(sample(random, gmm, size, bias), 4) for size, bias in zip(sizes, biases, strict=True)],
    )


@needs_kaldi
def test_the_bias_is_the_negative_of_kaldis_fmllr_offset(planted):
    gmm, _, sessions = planted
    frames = np.concatenate(sessions[0])
    write_hmm("x.mdl", Hmm.of(gmm))
    save("ark:x.ark", {"u": frames})
    transform = load("ark:gmm-global-est-fmllr --fmllr-update-type=offset x.mdl ark:x.ark ark:- |")["u"]
    ours = session_bias(gmm, accumulate(Hmm.of(gmm), Frames.of([frames])).moments)
    assert abs(ours).max() > 0.1
    np.testing.assert_allclose(ours, -transform[:, -1], atol=1e-3)


def test_planted_biases_and_compact_variances_are_recovered(planted):
    gmm, biases, sessions = planted
    compact, conventional = (train_speaker(sessions, Shape(4), Floors(0.001), 30, own) for own in (True, False))
    np.testing.assert_allclose(compact.biases, biases, atol=0.08)
    assert compact.hmm.emissions.variances.mean() == pytest.approx(gmm.variances.mean(), rel=0.05)
    assert conventional.hmm.emissions.variances.mean() > 1.2 * gmm.variances.mean()
    assert not conventional.biases.any()


@pytest.mark.parametrize("shape", [Shape(6), Shape(2, 2)])
def test_joint_em_never_lowers_the_likelihood(planted, shape):
    sessions = [[utterance[:100] for utterance in session] for session in planted[2]]
    frames, sizes = Frames.of([utterance for session in sessions for utterance in session]), np.full(3, 400)
    model, history = train_speaker(sessions, shape, Floors(), 0, True), []
    for _ in range(10):
        model = reestimate(model, frames, sizes, Floors(), True)
        history.append(model.log_likelihood)
    assert all(later >= earlier - 1e-3 for earlier, later in pairwise(history)) and history[-1] > history[0] + 10


def test_with_one_session_that_has_speech_csm_is_sm(planted):
    compact, conventional = (train_speaker([[], planted[2][0]], Shape(4), Floors(), 5, own) for own in (True, False))
    np.testing.assert_allclose(compact.biases, 0, atol=1e-9)
    np.testing.assert_allclose(compact.hmm.emissions.means, conventional.hmm.emissions.means, atol=1e-6)


def test_scores_are_eq_7_for_each_frame(random):
    speakers, pooled = [random_gmm(random, 3, 2) for _ in range(2)], random_gmm(random, 5, 2)
    tests = [[sample(random, pooled, length) for length in lengths] for lengths in ([9], [4, 30], [1])]

    def mean_likelihood(gmm, test):
        return np.logaddexp.reduce(plain_log_densities(gmm, np.concatenate(test)), axis=1).mean()

    expected = [[mean_likelihood(gmm, test) - mean_likelihood(pooled, test) for test in tests] for gmm in speakers]
    found = normalised_scores(HmmSet.of([Hmm.of(gmm) for gmm in speakers]), HmmSet.of([Hmm.of(pooled)]), tests)
    np.testing.assert_allclose(found, expected, atol=1e-4)

import numpy as np
import pytest
from llreval.cllr import cllr, min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.stats import norm
from support import kaldi, needs_kaldi

from pykaldi_sat.scoring.bootstrap import Resampled, draw_speakers, interval, resampled_curve
from pykaldi_sat.scoring.metrics import KALDI, SRE08, Detection, eers_by_model


def trials(random, targets=400, nontargets=3000, digits=9):
    is_target = np.arange(targets + nontargets) < targets
    return (random.normal(size=len(is_target)) * 2 + 4 * is_target - 1).round(digits), is_target


@pytest.mark.parametrize(
    "targets,nontargets,expected",
    [
        ([2, 3], [0, 1], 0),
        ([0, 1], [2, 3], 1),
        ([1, 1], [1, 1, 1], 0.5),
        ([1], [0, 0, 0, 2], 0.25),
        ([1, 3, 4, 5], [0, 0, 0, 2], 0.25),
    ],
)
def test_eer_by_hand(targets, nontargets, expected):
    assert Detection(np.array(targets), np.array(nontargets)).eer == pytest.approx(expected)


def test_eer_of_two_normal_distributions(random):
    assert Detection.of(*trials(random, 50_000, 50_000)).eer == pytest.approx(norm.cdf(-1), abs=0.003)


@needs_kaldi
def test_eer_is_within_one_target_of_kaldis(random):
    scores, is_target = trials(random)
    lines = "".join(
        f"{score} {'target' if own else 'nontarget'}\n" for score, own in zip(scores, is_target, strict=True)
    )
    assert 100 * Detection.of(scores, is_target).eer == pytest.approx(
        float(kaldi("compute-eer -", lines.encode())), abs=0.25
    )


@pytest.mark.parametrize("digits", [0, 9])
def test_costs_against_every_threshold(random, digits):
    scores, is_target = trials(random, digits=digits)
    detection, accepted = Detection.of(scores, is_target), scores >= np.r_[scores, np.inf][:, None]
    misses, false_alarms = 1 - accepted[:, is_target].mean(axis=1), accepted[:, ~is_target].mean(axis=1)
    assert detection.min_dcf(SRE08) == pytest.approx((0.1 * misses + 0.99 * false_alarms).min())
    assert detection.min_dcf(KALDI) / KALDI.of_guessing == pytest.approx((misses + 99 * false_alarms).min())
    decided = scores >= np.log(9.9)
    assert detection.actual_dcf(SRE08) == pytest.approx(
        0.1 * (~decided[is_target]).mean() + 0.99 * decided[~is_target].mean()
    )


@pytest.mark.parametrize("digits", [0, 9])
def test_against_llreval(random, digits):
    from llreval.bayes_error_rate import fast_Bayes_error_rate

    scores, is_target = trials(random, digits=digits)
    detection, pav, odds = Detection.of(scores, is_target), PAV(scores, is_target.astype(int)), np.array([-np.log(99)])
    assert detection.cllr == pytest.approx(cllr(scores[is_target], scores[~is_target]))
    assert detection.min_cllr == pytest.approx(min_cllr(pav))
    assert detection.min_dcf(KALDI) == pytest.approx(ROCCH(pav).Bayes_error_rate(odds).item())
    assert detection.actual_dcf(KALDI) == pytest.approx(
        fast_Bayes_error_rate(scores, is_target.astype(int), odds).item()
    )


def test_a_threshold_for_each_speaker_ignores_their_offsets():
    scores, is_target = np.array([1, 0, 11, 10, 5.0]), np.array([1, 0, 1, 0, 0], bool)
    assert eers_by_model(scores, is_target, np.array([0, 0, 2, 2, 3])) == {0: 0, 2: 0}
    assert Detection.of(scores, is_target).eer > 0.3


def test_a_draw_weighs_trials_as_repeating_its_speakers_would(random):
    claimed, speaking = random.integers(0, 6, (2, 900))
    is_target = claimed == speaking
    scores, draws = random.normal(size=900) + 1.5 * is_target, draw_speakers(6, 20)
    kinds = (Resampled(claimed[own], speaking[own], draws) for own in (is_target, ~is_target))
    found = resampled_curve(scores, is_target, *kinds).eer
    for draw, eer in zip(draws.astype(int), found, strict=True):
        times = draw[claimed] * np.where(is_target, 1, draw[speaking])
        assert eer == pytest.approx(Detection.of(scores.repeat(times), is_target.repeat(times)).eer, abs=1e-6)
    assert interval(np.arange(1001.0)) == (25, 975)

from pathlib import Path

import numpy as np
import pytest
from support import load, needs_kaldi, plain_posteriors, refusal, sat, scores_in, step, write_data

from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.kaldi.trials import read_scores, read_trials
from pykaldi_sat.scoring.metrics import Detection
from pykaldi_sat.store.model_dir import read_hmm


def eer(lab, path):
    trials = read_trials(lab.trials)
    return Detection.of(read_scores(Path(path), trials), trials.is_target).eer


def test_three_jobs_give_what_one_gives(lab):
    step("train_compact_models", "--num-gauss", 8, lab.enroll, "models", nj=3)
    step(
        "train_pooled_model",
        "--num-gauss",
        8,
        "--num-iters",
        1,
        "--compact-models",
        "models",
        lab.enroll,
        "pooled",
        nj=3,
    )
    step("score_compact", "models", "pooled", lab.test, lab.trials, "three", nj=3)
    step("score_compact", lab.compact, lab.pooled, lab.test, lab.trials, "one")
    assert scores_in("three/scores") == pytest.approx(scores_in("one/scores"), abs=1e-4)
    assert eer(lab, "one/scores") < 0.2


@needs_kaldi
def test_scores_are_the_difference_of_kaldis_likelihoods(lab):
    step("score_compact", lab.compact, lab.pooled, lab.test, lab.trials, "out")
    frames = f"'ark:select-voiced-frames scp:{lab.test}/feats.scp scp:{lab.test}/vad.scp ark:- |'"
    speaker, pooled = (
        load(f"ark:gmm-global-get-frame-likes {model} {frames} ark:- |")
        for model in (read_map(lab.compact / "models.scp")["s17"], lab.pooled / "final.dubm")
    )
    for test in speaker:
        assert scores_in("out/scores")["s17", test] == pytest.approx((speaker[test] - pooled[test]).mean(), abs=1e-4)


def test_the_step_and_the_system_allow_for_the_tests_bias_alike(lab):
    step("train_pooled_model", "--num-gauss", 8, "--compact-models", lab.compact, lab.enroll, "pooled")
    step("score_compact", "--bias-prior", lab.compact, lab.compact, "pooled", lab.test, lab.trials, "by_step")
    sizes = "--set", "speaker_gauss=8", "--set", "pooled_gauss=8"
    step("train_system", "--system", "csm_cpm_prior", *sizes, lab.enroll, "system")
    step("enroll_system", "system", lab.enroll, "speakers")
    step("score_system", "system", "speakers", lab.test, lab.trials, "by_system")
    assert scores_in("by_system/scores") == pytest.approx(scores_in("by_step/scores"), abs=1e-3)
    step("score_compact", lab.compact, "pooled", lab.test, lab.trials, "by_step")
    assert scores_in("by_system/scores") != pytest.approx(scores_in("by_step/scores"), abs=1e-2)

    step("train_compact_models", "--num-gauss", 2, lab.test, "single")
    line = refusal("score-compact", "--bias-prior=single", lab.compact, "pooled", lab.test, lab.trials, "out")
    assert "has no session biases" in line


def test_the_compact_pooled_model_is_eq_8_and_9_with_the_speakers_biases(lab):
    biases, voiced = load(f"scp:{lab.compact}/bias.scp"), load(f"scp:{lab.enroll}/vad.scp")
    frames = np.concatenate(
        [own[voiced[key] == 1] - biases[key[:5]] for key, own in load(f"scp:{lab.enroll}/feats.scp").items()]
    )
    sat(
        "accumulate-gmm",
        "--prune=0",
        f"--compact-models={lab.compact}",
        lab.enroll,
        lab.pooled,
        lab.pooled / "final.dubm",
        "acc",
    )
    sat("update-gmm", "next", "acc")
    posteriors, found = (
        plain_posteriors(read_hmm(lab.pooled / "final.dubm").emissions, frames),
        read_hmm("next").emissions,
    )
    posteriors /= posteriors.sum(axis=0)
    np.testing.assert_allclose(found.means, posteriors.T @ frames, atol=1e-4)
    np.testing.assert_allclose(found.variances, posteriors.T @ frames**2 - (posteriors.T @ frames) ** 2, atol=1e-3)


def test_sessions_are_grouped_by_utt2session_and_their_biases_can_be_removed(lab):
    base = load(f"scp:{lab.enroll}/feats.scp")["s16-0-0"]
    shifts = {"a-1": 0.3, "a-2": -0.3, "a-3": 0.3, "a-4": -0.3, "b-1": 0.2, "b-2": -0.2}
    data = write_data(Path("data"), {key: base + shift for key, shift in shifts.items()}, utt2session=None)
    write_map("sessions", {key: 1 + (shift < 0) for key, shift in shifts.items()})
    step("train_compact_models", "--num-gauss", 2, "--num-iters", 20, "--utt2session", "sessions", data, "models")
    assert "4 sessions, from " in Path("models/log/train_compact_models.log").read_text()
    biases = {key: bias.mean() for key, bias in load("scp:models/bias.scp").items()}
    assert biases == pytest.approx({"a-1": 0.3, "a-2": -0.3, "b-1": 0.2, "b-2": -0.2}, abs=0.01)

    step("remove_session_bias", "--utt2session", "sessions", "models", data, "clean", nj=2)
    np.testing.assert_allclose(list(load("scp:clean/feats.scp").values()), [base] * 6, atol=0.02)
    assert read_map("clean/spk2utt") == {"a": "a-1 a-2 a-3 a-4", "b": "b-1 b-2"}


@pytest.mark.parametrize("topology", ["ergodic", "left-to-right"])
def test_hmms_and_a_cohort(lab, topology):
    shape = ["--num-states", 2, "--num-gauss", 4, "--topology", topology, "--num-iters", 2]
    step("train_compact_models", *shape, lab.enroll, "models")
    step("train_pooled_model", *shape, lab.train, "pooled", nj=2)
    step("score_compact", "--cohort", lab.train, "--norm", "t", "models", "pooled", lab.test, lab.trials, "out")
    assert read_hmm("pooled/final.hmm").transitions.shape == (2, 2)
    assert np.load("out/cohort/cohort.npz")["models"].shape == (48, 2 + 4 + 8 * (1 + 4 + 4))
    assert eer(lab, "out/scores") < 0.35


def test_other_features_on_either_side_are_refused(lab):
    step("train_pooled_model", "--num-gauss", 2, "--num-iters", 0, "--cmn-window", 300, lab.train, "pooled")
    line = refusal("score-compact", lab.compact, "pooled", lab.test, lab.trials, "out")
    assert f"{lab.compact} has --cmn-window=0 but pooled has --cmn-window=300" in line


def test_a_speaker_with_fewer_frames_than_gaussians_is_named(lab):
    data = write_data(Path("data"), {"a-1-1": load(f"scp:{lab.enroll}/feats.scp")["s16-0-0"][:9]})
    assert "a: 9 voiced frames cannot train 16 Gaussians" in refusal("train-compact", data, "models")


def test_a_test_without_speech_scores_zero(lab):
    data = write_data(Path("data"), load(f"scp:{lab.test}/feats.scp"), {"s16-2-1": np.zeros(120)})
    assert "6 trial(s) have no speech" in step("score_compact", lab.compact, lab.pooled, data, lab.trials, "out")
    assert all((score == 0) == (test == "s16-2-1") for (_, test), score in scores_in("out/scores").items())


def test_biases_are_removed_without_a_vad_but_not_from_single_sessions(lab):
    base = load(f"scp:{lab.enroll}/feats.scp")["s16-0-0"]
    data = write_data(Path("data"), {"a-1-1": base + 0.3, "a-2-1": base - 0.3, "b-1-1": base + 1})
    (data / "vad.scp").unlink()
    assert "all its frames count" in step("train_compact_models", "--num-gauss", 2, "--num-iters", 20, data, "models")
    assert "1 speaker(s) have one session" in step("remove_session_bias", "models", data, "clean")
    np.testing.assert_allclose(list(load("scp:clean/feats.scp").values()), [base, base, base + 1], atol=0.02)
    write_map(data / "utt2spk", {key: key for key in read_map(data / "utt2spk")})
    assert "each speaker of data has one session" in refusal("remove-session-bias", "models", data, "same")

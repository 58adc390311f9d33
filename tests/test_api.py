import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, load, scores_in, step, write_data

from pykaldi_sat.api import CompactSystem, InputError, JfaSystem, Speech, analyse
from pykaldi_sat.frontend.processing import Processing


def recordings(data):
    voiced = load(f"scp:{data}/vad.scp")
    return {key: Speech(features, voiced[key]) for key, features in load(f"scp:{data}/feats.scp").items()}


def by_speaker(data):
    speakers = {}
    for key, speech in recordings(data).items():
        speakers.setdefault(key[:3], []).append(speech)
    return speakers


def assert_scores_as(system, path, lab):
    tests = recordings(lab.test)
    expected = scores_in(path)
    assert {(model, test): system.score(model, tests[test]) for model, test in expected} == pytest.approx(
        expected, abs=1e-4
    )


def test_the_documented_example_runs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-api.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["genuine"] > names["impostor"]


def test_models_of_the_steps_score_the_same_here(lab):
    step("enroll_jfa", lab.within, lab.enroll, "models")
    step("score_jfa", "models", lab.test, lab.trials, "jfa")
    assert_scores_as(JfaSystem.load("models"), "jfa/scores", lab)
    step("score_compact", lab.compact, lab.pooled, lab.test, lab.trials, "compact")
    assert_scores_as(CompactSystem.load(lab.compact, lab.pooled), "compact/scores", lab)


@pytest.mark.parametrize("kind", [JfaSystem, CompactSystem])
def test_models_made_here_score_the_same_in_the_steps_and_after_loading(lab, kind):
    sizes = (8, 4, 3, 2, 8, Processing(0, 2, 0)) if kind is JfaSystem else (8, 8)
    system = kind.train(by_speaker(lab.train), *sizes)
    for name, sessions in by_speaker(lab.enroll).items():
        system.enrol(name, sessions)
    system.save("saved")
    models = ["score_jfa", "saved"] if kind is JfaSystem else ["score_compact", "saved", "saved/pooled"]
    step(*models, lab.test, lab.trials, "out")
    assert_scores_as(system, "out/scores", lab)
    assert_scores_as(kind.load(Path("saved")), "out/scores", lab)
    scores = scores_in("out/scores")
    assert np.mean([s for (m, t), s in scores.items() if t[:3] == m]) > np.mean(list(scores.values())) + 0.2
    assert system.score("s16", Speech(np.ones((9, 4)), np.zeros(9))) == 0


def test_mistakes_are_named(lab, random):
    system = JfaSystem.load(lab.speakers)
    for call, message in (
        (lambda: system.score("nobody", np.ones((9, 4))), "nobody is not enrolled"),
        (lambda: system.score("s16", np.ones((9, 5))), "dimension 5 but"),
        (lambda: system.score("s16", np.full((9, 4), np.nan)), "NaN"),
        (lambda: system.enrol("new", np.ones((9, 4))), "a list of recordings"),
        (lambda: analyse(np.zeros((900, 2)), 16000), "choose one channel"),
        (lambda: analyse(np.full(900, 3000.0), 16000), "within -1 and 1"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    noise = [random.normal(0, 0.1, 8000) for _ in range(2)]
    wideband = CompactSystem.train({"a": [analyse(own, 16000) for own in noise]}, 2, 2)
    with pytest.raises(InputError, match=r"--sample-frequency=16000.* a recording has --sample-frequency=8000"):
        wideband.enrol("b", [analyse(noise[0], 8000)])


@pytest.mark.parametrize("kind", [JfaSystem, CompactSystem])
def test_a_copy_keeps_its_own_models_and_a_move_loses_none(lab, kind):
    system = JfaSystem.load(lab.jfa) if kind is JfaSystem else CompactSystem.load(lab.compact, lab.pooled)
    speakers, test = by_speaker(lab.enroll), recordings(lab.test)["s16-2-0"]
    system.enrol("alice", speakers["s16"])
    system.save("a")
    shutil.copytree("a", "b")
    before = system.score("alice", test)
    system.enrol("alice", speakers["s17"])
    system.save("a")
    assert kind.load("b").score("alice", test) == pytest.approx(before, abs=1e-5)
    Path("a").rename("c")
    assert kind.load("c").score("alice", test) == pytest.approx(system.score("alice", test), abs=1e-5)
    assert abs(system.score("alice", test) - before) > 0.1


def test_training_here_is_training_by_the_steps(lab):
    features = {key: own.features for key, own in recordings(lab.train).items()}
    data = write_data(Path("data"), features, utt2session=None)
    step("train_ubm", data, 8, "ubm")
    step("train_jfa", "--speaker-rank", 4, "--session-rank", 3, "ubm", data, "jfa")
    speakers = {name: [own.features for own in sessions] for name, sessions in by_speaker(lab.train).items()}
    here, there = JfaSystem.train(speakers, 8, 4, 3).jfa, JfaSystem.load("jfa").jfa
    np.testing.assert_array_equal(here.ubm.variances, there.ubm.variances)
    np.testing.assert_array_equal(here.session.basis, there.session.basis)

"""Directories that the release of format 1 wrote, somewhere else, open whole and score as they did. See make.sh."""

import subprocess
from pathlib import Path

import pytest
from support import load, sat, scores_in

from pykaldi_sat.api import CompactSystem, JfaSystem, Speech


@pytest.fixture(autouse=True)
def _stored(_own_directory):
    subprocess.run(["tar", "-xzf", Path(__file__).with_name("stored.tar.gz")], check=True)
    for script in [*Path("data").glob("*/*.scp"), *Path("stats").glob("source.*")]:  # features are the user's to move
        script.write_text(script.read_text().replace("/tmp/format1", str(Path.cwd())))


@pytest.mark.parametrize(
    "name,words",
    [
        ("jfa", ["score-jfa", "--cohort=data/train", "jfa_speakers"]),
        ("jfa", ["score-jfa", "--cohort=data/train", "--stats-dir=stats", "jfa_speakers"]),
        ("joint", ["score-jfa", "--scoring=cosine", "joint_speakers"]),
        ("compact", ["score-compact", "compact", "pooled"]),
    ],
)
def test_speakers_and_statistics(name, words):
    sat(*words, "--nj=1", "data/test", "trials/eval", "out")
    assert scores_in("out/scores") == pytest.approx(scores_in(f"scores/{name}/scores"), abs=1e-4)


def test_models_enrol_and_a_fusion_applies():
    sat("enroll-jfa", "--nj=1", "joint", "data/enroll", "speakers")
    sat("score-jfa", "--nj=1", "--scoring=cosine", "speakers", "data/test", "trials/eval", "joint_scores")
    assert scores_in("joint_scores/scores") == pytest.approx(scores_in("scores/joint/scores"), abs=1e-4)
    sat("apply-fusion", "fusion", "trials/eval", "out", "scores/jfa", "scores/compact")
    assert scores_in("out/scores") == pytest.approx(scores_in("scores/fused/scores"), abs=1e-4)


def test_python_reads_them():
    voiced = load("scp:data/test/vad.scp")
    tests = {key: Speech(features, voiced[key]) for key, features in load("scp:data/test/feats.scp").items()}
    for system, path in (
        (JfaSystem.load("jfa_speakers"), "jfa/scores.raw"),
        (CompactSystem.load("compact", "pooled"), "compact/scores"),
    ):
        expected = scores_in(f"scores/{path}")
        assert {trial: system.score(trial[0], tests[trial[1]]) for trial in expected} == pytest.approx(
            expected, abs=1e-4
        )

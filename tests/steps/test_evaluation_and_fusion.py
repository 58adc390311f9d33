import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import refusal, sat, scores_in, step

from pykaldi_sat.kaldi.text import write_lines, write_map


def metrics(trials, scores):
    write_lines("trials", trials)
    write_lines("out/scores", scores)
    log = sat("evaluate", "--plot=false", "trials", "out")
    return json.loads(Path("out/metrics.json").read_text()), log


def test_labels_and_scores_are_joined_by_key():
    found, _ = metrics(
        ["a x target", "a y nontarget", "b x nontarget", "b y target"], ["b y 12", "b x 11", "a y 1", "a x 2"]
    )
    assert (found["eer"], found["eer_per_speaker"], found["targets"]) == (50, 0, 2)
    assert (found["min_dcf"], found["min_dcf_sre08"]) == pytest.approx((0.5, 0.05))


def test_unlabelled_trials_are_counted_and_one_class_is_refused():
    found, log = metrics(["a x", "a y"], ["a x 1", "a y 2"])
    assert found == {"trials": 2} and "not evaluated" in log
    write_lines("trials", ["a x nontarget", "a y nontarget"])
    assert "trials has no target trials" in refusal("evaluate", "trials", "out")


def test_any_score_files_can_be_fused_and_ours_add_durations(random):
    is_target = random.random(20_000) < 0.3
    ratios = random.normal(np.where(is_target, 1, -1), 2**0.5, (2, 20_000))
    write_lines("trials", (f"m t{n} {'target' if own else 'nontarget'}" for n, own in enumerate(is_target)))
    write_lines("plda.txt", (f"m t{n} {30 * ratios[0, n] - 70}" for n in reversed(range(20_000))))
    write_lines("ours/scores", (f"m t{n} {ratios[1, n] / 9}" for n in range(20_000)))
    write_map("ours/model2num_frames", {"m": 500})
    write_map("ours/test2num_frames", {f"t{n}": 100 * (n % 7) for n in range(20_000)})
    step("train_fusion", "trials", "fusion", "plda.txt", "ours")
    step("apply_fusion", "fusion", "trials", "fused", "plda.txt", "ours")
    fused, is_silent = np.array(list(scores_in("fused/scores").values())), np.arange(20_000) % 7 == 0
    assert not fused[is_silent].any() and abs(fused - ratios.sum(axis=0))[~is_silent].mean() < 0.2
    assert "fuses 2 system(s) but 1" in refusal("apply-fusion", "fusion", "trials", "x", "plda.txt")
    assert "needs durations" in refusal("apply-fusion", "fusion", "trials", "x", "plda.txt", "plda.txt")
    assert "ours/scores is not like score file 1" in refusal(
        "apply-fusion", "fusion", "trials", "x", "ours", "plda.txt"
    )
    assert "would be overwritten" in step("apply_fusion", "fusion", "trials", "ours", "plda.txt", "ours", fails=True)


def test_a_fusion_refuses_scores_of_another_system_or_normalisation(lab):
    runs = {"t": ["--norm=t"], "z": ["--norm=z"], "cosine": ["--norm=t", "--scoring=cosine"]}
    for name, options in runs.items():
        sat("score-jfa", "--nj=1", f"--cohort={lab.train}", *options, lab.speakers, lab.test, lab.trials, name)
    sat("train-fusion", lab.trials, "fusion", "t", "z")
    sat("apply-fusion", "fusion", lab.trials, "out", "t", "z")
    for given, message in (
        (["z", "t"], "norm was t and is z"),
        (["t/scores.raw", "z"], "norm was t and is none"),
        (["cosine", "z"], "scoring was dot and is cosine"),
    ):
        assert message in refusal("apply-fusion", "fusion", lab.trials, "out", *given)
    sat("apply-fusion", "--check=false", "fusion", lab.trials, "out", "z", "t")


def test_a_fusion_tells_apart_systems_of_one_size(lab):
    for name in ("csm_pm", "csm_cpm"):
        sizes = ["--set=pooled_gauss=4", "--set=speaker_gauss=2"]
        sat("train-system", "--nj=1", f"--system={name}", *sizes, lab.enroll, f"{name}/system")
        sat("enroll-system", "--nj=1", f"{name}/system", lab.enroll, f"{name}/people")
        sat("score-system", "--nj=1", f"{name}/system", f"{name}/people", lab.test, lab.trials, name)
    sat("train-fusion", lab.trials, "fusion", "csm_pm", "csm_cpm")
    said = refusal("apply-fusion", "fusion", lab.trials, "out", "csm_cpm", "csm_pm")
    assert "system was csm_pm and is csm_cpm" in said

    shutil.copytree("csm_pm", "twin")  # one record, as single steps may leave, and another scale
    write_lines("twin/scores", (f"{m} {t} {5 * own}" for (m, t), own in scores_in("csm_pm/scores").items()))
    sat("train-fusion", lab.trials, "fusion", "csm_pm", "twin")
    sat("apply-fusion", "fusion", lab.trials, "out", "csm_pm", "twin")
    assert "is not like score file 1" in refusal("apply-fusion", "fusion", lab.trials, "out", "twin", "csm_pm")

"""run.sh and local/, from end to end."""

import fcntl
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from support import ENVIRONMENT, ROOT, TINY_BEST, load, refusal, sat, scores_in, script, write_data

from pykaldi_sat.errors import InputError
from pykaldi_sat.experiments.choices import matched_length, may_pool_enrolment
from pykaldi_sat.experiments.comparison import Comparison
from pykaldi_sat.kaldi.text import read_map, write_lines, write_map
from pykaldi_sat.kaldi.trials import read_trials
from pykaldi_sat.systems.definitions import Catalogue

TINY = "ubm_gauss=8 speaker_rank=4 session_rank=3 within_rank=2 jfa_iters=1 delta_order=0 cmn_window=0"


@pytest.fixture
def run():
    write_lines("tiny.conf", TINY.split())
    return lambda *words, **how: script("run.sh", "--config", "tiny.conf", "--nj", 1, *words, **how)


def metrics(system, condition="eval"):
    return json.loads(Path("exp", system, condition, "metrics.json").read_text())


def state_of(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


def test_installed_from_a_wheel_it_runs_on_the_built_in_corpus():
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", "wheel", ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", "site", *Path("wheel").iterdir()], check=True)
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "PYKALDI_SAT_PYTHON"}
    environment["PYTHONPATH"] = str(Path("site").absolute())
    commands = "site/bin/pykaldi-sat init recipe && cd recipe && ./run.sh --nj 1 --conditions multi1"
    done = subprocess.run(["bash", "-c", commands], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert Path("site/pykaldi_sat/recipe/run.sh").exists() and "synthetic" in done.stdout
    rates = dict(re.findall(r"^\| (\w+) +\| ([\d.]+)", done.stdout, re.MULTILINE))
    assert list(rates) == ["sm_pm", "csm_pm", "csm_cpm", "csm_cpm_prior", "jfa", "jfa_within", "best"]
    assert all(float(rate) < 35 for rate in rates.values())
    assert len((done.stdout + done.stderr).splitlines()) <= 30
    assert re.findall(r"^Stage (\d): .*\(\d+ s\)", done.stderr, re.MULTILINE) == list("012345")
    (suggested,) = re.findall(r"pykaldi-sat (verify .*)", done.stderr)
    verified = subprocess.check_output(f"cd recipe && ../site/bin/pykaldi-sat {suggested}", shell=True, env=environment)
    assert float(verified.split()[0]) > 0
    assert done.stdout.strip() in Path("recipe/exp/RESULTS.md").read_text()


def test_init_adds_only_sat_to_a_kaldi_recipe_and_overwrites_nothing():
    Path("shared").mkdir()
    Path("egs").mkdir()
    for name in ("steps", "utils"):
        Path("egs", name).symlink_to("../shared")
    sat("init", "egs")
    assert sorted(path.name for path in Path("egs").iterdir()) == ["sat", "steps", "utils"] and not list(
        Path("shared").iterdir()
    )
    assert Path("egs/sat/conf/systems/best.conf").exists()
    assert "usage: train_ubm.sh" in script(Path("egs/sat/train_ubm.sh").absolute(), "--help").stdout
    write_lines("mine/run.sh", ["my own"])
    assert "mine/run.sh exists and differs" in refusal("init", "mine")
    assert [path.name for path in Path("mine").iterdir()] == ["run.sh"]


def test_own_data_is_only_read_and_work_is_shared_and_kept(lab, run):
    before = state_of(lab.protocol)
    write_lines("unlabelled", (" ".join(line.split()[:2]) for line in lab.trials.read_text().splitlines()))
    words = ["--train", lab.train, "--enroll", lab.enroll, "--test", lab.test, "--systems", "map isv"]
    run(*words, "--trials", lab.trials)
    assert len(list(Path("exp/shared").glob("ubm-*"))) == 1 and not list(Path("exp").rglob("*.ark"))
    assert metrics("map")["eer"] < 20 and metrics("isv")["eer"] < 20
    results = [
        path
        for name in ("system/system.json", "speakers/*/*.sqlite", "eval/scores")
        for path in Path("exp").glob(f"*/{name}")
    ]
    written = [path.stat().st_mtime_ns for path in results]
    run(*words, "--trials", lab.trials)
    assert len(results) == 6 and [path.stat().st_mtime_ns for path in results] == written

    labelled = scores_in("exp/isv/eval/scores")
    assert "scored but not evaluated" in run(*words, "--trials", "unlabelled", "--stage", 4).stderr
    assert scores_in("exp/isv/eval/scores") == labelled
    assert state_of(lab.protocol) == before


def test_the_best_systems_run_and_best_is_calibrated(lab, run):
    run("--protocol", lab.protocol, "--systems", "best compact_best")
    assert metrics("best")["eer"] < 20 and metrics("compact_best")["eer"] < 20
    assert metrics("best")["cllr"] < 0.7


@pytest.mark.parametrize(
    "words,message",
    [
        (["--systems", "nothing"], "there is no system 'nothing'"),
        (["--config", "exported.conf"], "exported.conf sets ubm_gaus, which nothing reads"),
        (["--config", "spaced.conf"], "spaced.conf is not made of name=value lines"),
        (["--set", "ubm_gaus=8"], "--set sets ubm_gaus, which nothing reads"),
        (["--set", "jfa_bset.ubm_gauss=8"], "there is no system 'jfa_bset'"),
        (["--set", "ubm_gauss=many"], "ubm_gauss must be a whole number"),
        (["--train", "a"], "go together"),
        (["--train", "a", "--protocol", "b"], "only one of"),
        (["--corpus", "folder"], "needs a --corpus-dir"),
        (["--config", ROOT / "conf/systems/jfa.conf", "--config", "typo.conf"], "sets ubm_guass, which nothing reads"),
        (["--stage", 4, "--train", ".", "--enroll", ".", "--test", ".", "--trials", "."], "leave --stage out"),
        (["--protocol", "nowhere"], "nowhere/conditions: No such file"),
    ],
)
def test_bad_command_lines(run, words, message):
    write_lines("typo.conf", ["ubm_guass=4"])
    write_lines("exported.conf", ["export ubm_gaus=8"])
    write_lines("spaced.conf", ["ubm_gauss = 8"])
    assert message in run(*words, fails=True).stderr


def test_the_pool_is_the_enrolment_unless_that_holds_tested_audio(lab):
    write_lines("trials", ["s16 s17-0-0"])
    assert may_pool_enrolment(lab.enroll, lab.test, read_trials(lab.trials))
    assert not may_pool_enrolment(lab.enroll, lab.enroll, read_trials(Path("trials")))


def test_set_wins_over_every_file_and_an_overruled_config_is_reported(lab, run):
    sets = ["--set", "ubm_gauss=4", "--set", "jfa_best.speaker_rank=3"]
    said = run("--protocol", lab.protocol, "--systems", "best", "--stop-stage", 2, *sets).stderr
    components = {
        own["name"]: own["settings"]
        for own in json.loads(Path("exp/best/system/system.json").read_text())["components"]
    }
    assert len(components) > 1 and {own["ubm_gauss"] for own in components.values()} == {4}
    assert [name for name, own in components.items() if own["speaker_rank"] == 3] == ["jfa_best"]
    assert re.search(r"jfa_best.conf sets session_rank=\d+, which wins over 3 in tiny.conf", said)
    assert "ubm_gauss" not in said


def test_set_may_name_a_whole_fusion(caplog):
    catalogue = Catalogue(set=("best.ubm_gauss=4", "jfa_best.ubm_gauss=2", "ubm_gauss=8"))
    best, jfa = catalogue.define("best"), catalogue.define("jfa")
    sizes = {name: own.ubm_gauss for name, own in (best.components | jfa.components).items()}
    assert (sizes.pop("jfa_best"), sizes.pop("jfa"), set(sizes.values())) == (2, 8, {4})
    catalogue.check([best, jfa], ())
    assert not caplog.text


def test_the_built_in_corpus_caps_our_systems_but_not_the_users():
    write_lines("mine/big.conf", ["family=jfa", "ubm_gauss=128"])
    catalogue = Catalogue(system_dir=Path("mine"), shell_config=(Catalogue().synthetic_config,))
    assert [catalogue.define(name).components[name].ubm_gauss for name in ("jfa_best", "big")] == [64, 128]


def test_a_config_may_name_the_launcher(lab, run):
    write_lines("queue.conf", ["export train_cmd=false"])
    said = run("--config", "queue.conf", "--protocol", lab.protocol, "--systems", "map", fails=True).stderr
    assert "a job failed with status 1" in said


def test_trials_may_name_utterances_as_models_and_unknown_keys_fail_before_training(lab, run):
    keys = sorted(read_map(lab.test / "utt2spk"))
    write_lines(
        "trials", (f"{a} {b} {'target' if a[:3] == b[:3] else 'nontarget'}" for a in keys for b in keys if a < b)
    )
    words = ["--train", lab.train, "--enroll", lab.test, "--test", lab.test, "--systems", "map", "--trials", "trials"]
    run(*words)
    assert metrics("map")["targets"] == 6 and metrics("map")["eer"] < 20
    write_lines("trials", ["s16 nothing"])
    assert "first nothing" in run(*words, "--exp", "other", fails=True).stderr
    assert not list(Path("other").rglob("final.dubm"))


def test_the_users_files_and_another_run_are_never_overwritten(lab, run):
    words = ["--train", lab.train, "--test", lab.test, "--trials", lab.trials, "--systems", "map", "--stop-stage", 1]
    write_lines("mine/data/mfcc/train/utt2spk", ["my own"])
    assert "was not made by the recipe" in run(*words, "--enroll", lab.enroll, "--exp", "mine", fails=True).stderr
    assert Path("mine/data/mfcc/train/utt2spk").read_text() == "my own\n"

    run(*words, "--enroll", lab.enroll)
    assert "which this run would overwrite" in run(*words, "--enroll", "exp/data/mfcc/test", fails=True).stderr
    with Path("exp/.lock").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another run is using" in run(*words, "--enroll", lab.enroll, fails=True).stderr
    run(*words, "--enroll", lab.enroll)  # the lock went with its holder


def test_a_system_that_was_trained_by_hand_is_never_overwritten(lab, run):
    sat("train-system", "--nj=1", "--system=map", "--set=ubm_gauss=2", lab.train, "exp/map/system")
    before = Path("exp/map/system/system.json").read_bytes()
    assert "was not made by the recipe" in run("--protocol", lab.protocol, "--systems", "map", fails=True).stderr
    assert Path("exp/map/system/system.json").read_bytes() == before


def test_models_of_an_earlier_release_do_not_pass_for_the_new_systems(lab, run):
    for name in (".train_fusion.begun", "final.fusion"):
        write_lines(f"exp/map/models/{name}", ["old"])
    run("--protocol", lab.protocol, "--systems", "map", "--stop-stage", 2)
    assert Path("exp/map/models").resolve() == Path("exp/map/system/map").resolve()
    assert Path("exp/map/models.old/final.fusion").read_text() == "old\n"


def test_a_system_takes_what_it_does_not_set_from_the_one_that_it_is_like():
    write_lines("mine.conf", ["like=jfa_narrow", "top=7"])
    write_lines("hen.conf", ["like=egg"])
    write_lines("egg.conf", ["like=hen"])
    catalogue = Catalogue(system_dir=Path())
    own = catalogue.define("mine").components["mine"]
    assert (own.normalisation.top, own.front_end, own.jfa_iters, own.ubm_gauss) == (7, "cepstra_narrow", 3, 256)
    with pytest.raises(InputError, match=r"hen\.conf is like itself"):
        catalogue.define("hen")


def test_a_later_stage_refuses_another_calibration(studio):
    shutil.copytree(studio.system, "exp/best/system")
    sets = [f"--set={name}={value}" for name, value in TINY_BEST.items()]
    words = "plan-steps", "--trained", "--systems=best", "--conditions=multi1", *sets
    Path("exp/best/.synthetic").touch()
    sat(*words, studio.root / "protocol", "exp")
    assert "qualities=true, not false" in refusal(*words, "--set=qualities=false", studio.root / "protocol", "exp")


def test_conditions_with_the_same_tests_share_a_call(lab):
    for name in ("train", "enroll", "test"):
        sat("copy-data", lab.protocol / "data" / name, f"protocol/data/{name}")
    write_lines("protocol/conditions", ["one enroll test", "apart enroll enroll", "two train test"])
    for name, trial in (("one", "s16 s17-2-0"), ("apart", "s16 s17-0-0"), ("two", "s01 s17-2-0")):
        write_lines(f"protocol/trials/{name}", [trial])
    script("run.sh", "--nj", 1, "--protocol", "protocol", "--systems", "map", "--set", "ubm_gauss=2", "--stop-stage", 4)
    calls = Path("exp/shared/score_system.calls").read_text().splitlines()
    assert [re.findall(r"protocol/trials/(\w+)", call) for call in calls] == [["one", "two"], ["apart"]]
    assert list(scores_in("exp/map/two/scores")) == [("s01", "s17-2-0")]


def test_a_later_stage_refuses_a_system_that_was_trained_otherwise(lab, run):
    for name in ("train", "enroll", "test"):
        sat("copy-data", lab.protocol / "data" / name, f"protocol/data/{name}")
    write_lines("protocol/conditions", ["apart enroll test", "heard enroll enroll"])  # each has its own pool
    write_lines("protocol/trials/apart", ["s16 s17-2-0"])
    write_lines("protocol/trials/heard", ["s16 s17-0-0"])
    words = ["--protocol", "protocol", "--systems", "sm_pm", "--set", "pooled_gauss=2", "--set", "speaker_gauss=2"]
    run(*words, "--stop-stage", 3)
    words += ["--stage", 4, "--stop-stage", 4]
    assert "trained with norm=none, not z" in run(*words, "--set", "norm=z", fails=True).stderr
    assert "trained with data=enroll, not train" in run(*words, "--conditions", "heard", fails=True).stderr
    assert "is not trained yet; leave --stage out" in run(*words, "--systems", "csm_pm", fails=True).stderr
    run(*words)


@pytest.mark.parametrize("command", ["check-experiment", "train-system", "enroll-system"])
def test_a_run_that_is_told_to_end_stops_its_steps_and_frees_the_directory(lab, run, command):
    stall = f'if [ "$4" = {command} ]; then touch waiting; exec sleep 30; fi'
    write_lines("python", ["#!/bin/sh", stall, f'exec "{sys.executable}" "$@"'])
    Path("python").chmod(0o755)
    words = [ROOT / "run.sh", "--config", "tiny.conf", "--nj", "1", "--protocol", lab.protocol, "--systems", "map"]
    with subprocess.Popen(words, env=ENVIRONMENT | {"PYKALDI_SAT_PYTHON": "./python"}) as process:
        while process.poll() is None and not Path("waiting").exists():
            time.sleep(0.05)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    with Path("exp/.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_synthetic_corpus_never_replaces_a_system_of_real_data(lab, run):
    shutil.copytree(lab.protocol, "toy")
    write_lines("toy/synthetic", ["yes"])
    words = ["--systems", "map", "--stop-stage", 2, "--protocol"]
    for protocol in ("toy", "toy", lab.protocol):
        run(*words, protocol)
    before = Path("exp/map/system/system.json").read_text()
    assert "the synthetic corpus would replace it" in run(*words, "toy", fails=True).stderr
    assert Path("exp/map/system/system.json").read_text() == before


def test_a_cure_is_named_as_a_setting(lab, run):
    single = {key: own for key, own in load(f"scp:{lab.train}/feats.scp").items() if key[4] == "0"}
    words = ["--train", write_data(Path("single"), single), "--enroll", lab.enroll, "--test", lab.test]
    words += ["--trials", lab.trials, "--systems", "jfa"]
    assert "jfa needs a speaker with two sessions" in run(*words, fails=True).stderr
    words += ["--set", "session_rank=0"]
    assert "change it (--set held_out=VALUE)" in run(*words, "--set", "held_out=0.99", fails=True).stderr
    run(*words)


def test_a_matched_length_is_judged_against_the_sessions_that_train_u():
    def speech(seconds):
        return np.zeros((100 * seconds, 1), np.float32)

    once = {f"{name}-1-0": speech(10) for name in "bcd"}
    write_data(Path("train"), {"a-1-0": speech(60), "a-2-0": speech(60)} | once)
    for seconds in (14, 55):
        write_data(Path(f"test{seconds}"), {"e-1-0": speech(seconds)})
    assert [matched_length(Path("train"), Path(name), "session") for name in ("test14", "test55")] == [15, None]
    with pytest.raises(InputError, match="no speaker of test14 has two sessions"):
        matched_length(Path("test14"), Path("test55"), "session")


def test_a_comparison_finds_the_people_and_pairs_its_draws(lab, random):
    sat("copy-data", lab.enroll, "protocol/data/enroll")
    sat("copy-data", lab.test, "protocol/data/test")
    Path("protocol/data/test/utt2spk").unlink()  # tests need no labels: target trials tell who speaks
    sat("copy-data", lab.train, "protocol/data/train")
    lines = lab.trials.read_text().splitlines()
    write_lines("protocol/trials/eval", lines)
    write_lines("protocol/conditions", ["eval enroll test"])
    write_map("protocol/session2book", {f"s{n}-{k}": f"{n}-{k * (n < 18)}" for n in range(16, 22) for k in range(3)})
    noise = random.normal(size=len(lines))
    for system, gain in (("poor", 0.5), ("same", 0.5), ("good", 9)):
        write_lines(
            f"exp/{system}/eval/scores",
            (
                f"{line.rsplit(' ', 1)[0]} {own + gain * (' target' in line)}"
                for line, own in zip(lines, noise, strict=True)
            ),
        )
    study = Comparison(Path("protocol"), Path("exp"))
    poor, same, good = (study.figure(system, ["eval"]) for system in ("poor", "same", "good"))
    assert len(set(study.people.values())) == 6 and np.std(poor.samples) > 1
    assert (same - poor).with_interval == "+0.00 [+0.00, +0.00]"
    assert [(good - poor).verdict, (poor - good).verdict, (same - poor).verdict] == ["holds", "fails", "not shown"]
    assert (study.kept("eval", "other book") & study.trials["eval"].is_target).sum() == 4


def report_rows(path):
    text = Path(path, "REPORT.md").read_text()
    assert all(Path(path, name).read_bytes().startswith(b"\x89PNG") for name in re.findall(r"\((\w+\.png)\)", text))
    assert "nan" not in text
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")]


def test_the_study_of_vogt_et_al(lab, run):
    script("local/reproduce_vogt.sh", "--config", "tiny.conf", "--nj", 1, "--variants", "false", lab.protocol, "exp")
    rows = report_rows("exp")
    (stacked,) = [row for row in rows if row[:2] == ["full-10", "U stacked"]]
    assert float(stacked[2]) < 25 and re.fullmatch(r"[+-][\d.]+ \[[+-][\d.]+, [+-][\d.]+\]", stacked[3])
    assert sum(row[-1] in ("holds", "fails", "not shown") for row in rows) == 7


def test_a_study_on_channels_sets_each_system_against_its_baseline(lab, run):
    write_lines("small.conf", ["speaker_gauss=8", "pooled_gauss=8"])
    script("local/reproduce_matsui.sh", "--config", "small.conf", "--nj", 1, "--channels", "true", lab.protocol, "exp")
    names, _, rates, pairs, _, gaps = report_rows("exp")
    rate = dict(zip(names[1:], map(float, rates[1:]), strict=True))
    for pair, gap in zip(pairs[1:], gaps[1:], strict=True):
        system, base = pair.split(" - ")
        assert float(gap.split()[0]) == pytest.approx(rate[system] - rate[base], abs=0.011)
    with_prior, without = (scores_in(f"exp/{name}/eval/scores") for name in ("csm_cpm_prior", "csm_cpm"))
    assert len(pairs) == 5 and with_prior != pytest.approx(without, abs=0.001)


def test_the_study_of_matsui_and_aikawa():
    sat("prepare-synthetic", "--train-speakers=1", "--eval-speakers=8", "--utterances=4", "protocol")
    for table in ("utt2spk", "segments", "utt2session"):  # the last two speakers become impostors
        path = Path("protocol/data/multi1_enroll", table)
        write_lines(path, (line for line in path.read_text().splitlines() if line < "eval006"))
    write_lines("protocol/conditions", ["multi1 multi1_enroll multi_test"])
    write_lines(
        "protocol/trials/multi1",
        (line for line in Path("protocol/trials/multi1").read_text().splitlines() if line < "eval006"),
    )
    script("local/reproduce_matsui.sh", "--nj", 1, "--variants", "false", "protocol", "exp")

    trials = [line.split() for line in Path("exp/protocol/trials/A").read_text().splitlines()]
    assert all((test[:9] == f"{model}-1") if label == "target" else test >= "eval006" for model, test, label in trials)
    rows = report_rows("exp")
    assert [row[:3] for row in rows if row[0] in "XA"][:2] == [["X", "6", "24"], ["A", "6", "24"]]
    assert float(next(row for row in rows if row[-1] == "1.01 [1.06]")[1].split()[0]) > 1


def test_the_documented_steps_run(lab):
    (commands,) = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/steps.md").read_text(), re.DOTALL)
    for name, target in (
        ("steps", ROOT / "steps"),
        ("data", lab.protocol / "data"),
        ("trials", lab.protocol / "trials"),
    ):
        Path(name).symlink_to(target)
    subprocess.run(["bash", "-ec", commands], env=ENVIRONMENT, check=True)
    assert json.loads(Path("exp/scores/metrics.json").read_text())["targets"] == 12

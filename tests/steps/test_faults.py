"""Options, launchers, failures and resuming: what every step has."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pytest
from support import ENVIRONMENT, ROOT, load, sat, scores_in, script, step, write_data

from pykaldi_sat.errors import InputError
from pykaldi_sat.jobs.fingerprint import fingerprint
from pykaldi_sat.jobs.launcher import CORES, Jobs, Launcher
from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.store.model_dir import read_hmm

SMALL = ["--speaker-rank", 4, "--session-rank", 3, "--num-iters", 2]


def executable(name, text):
    Path(name).write_text(f"#!/usr/bin/env bash\n{text}\n")
    Path(name).chmod(0o755)
    return Path(name).absolute()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    "path",
    [path for path in [ROOT / "run.sh", *ROOT.glob("[sl]*/*.sh")] if 'lib.sh"\n' in path.read_text()],
    ids=lambda path: path.name,
)
def test_every_script_explains_itself(path):
    usage = script(path, "--help").stdout
    assert f"usage: {path.name} [options]" in usage and "  --nj " in usage and "shellcheck" not in usage
    assert "/bin/env" not in usage and usage[0].isupper()


@pytest.mark.parametrize(
    "words,message",
    [
        (["--nonsense", 1, "a", "b"], "there is no option --nonsense"),
        (["--plot=false", "a", "b"], "write '--plot false'"),
        (["--plot", "no", "a", "b"], "must be true or false"),
        (["--nj", "a[$(touch ran)]", "a", "b"], "--nj must be a whole number"),
        (["--config", ROOT / "conf/mfcc.conf", "a", "b"], "give it to --mfcc-config"),
        (["--config", "yes.conf", "a", "b"], "yes.conf: --plot must be true or false, not 'yes'"),
        (["a"], "expected 2 argument(s)"),
        (["a", "b"], " a does not exist"),
    ],
)
def test_bad_command_lines(words, message):
    Path("yes.conf").write_text("plot=yes\n")
    assert message in step("evaluate", *words, fails=True)
    assert not Path("ran").exists()


def test_the_command_line_beats_a_config_saved_on_windows(lab):
    Path("ubm.conf").write_bytes(b"\xef\xbb\xbfdelta_order=1\r\nnum_iters=0 # quick\r\ndelta_window=9\r\n")
    step("train_ubm", "--delta-window", 2, "--config", "ubm.conf", lab.enroll, 2, "ubm")
    assert Path("ubm/delta_opts").read_text() == "--delta-window=2 --delta-order=1\n"


def test_paths_and_keys_stay_text(lab):
    folder = Path("a b;$(touch ran) `touch ran` 'JOB' \"é\",x.JOB.y [1] *|")
    features = {
        f"$(touch{n}ran);é-1-{n}": own for n, own in enumerate(list(load(f"scp:{lab.train}/feats.scp").values())[:3])
    }
    data = write_data(folder / "data", features)
    step("train_compact_models", "--num-gauss", 2, data, folder / "models", nj=2)
    step("train_pooled_model", "--num-gauss", 2, "--num-iters", 1, data, folder / "pooled", nj=2)
    (folder / "trials").write_text(
        "".join(f"$(touch0ran);é {key} {'non' * bool(n)}target\n" for n, key in enumerate(features))
    )
    step("score_compact", folder / "models", folder / "pooled", data, folder / "trials", folder / "$out$", nj=2)
    step("evaluate", folder / "trials", folder / "$out$")
    assert len(scores_in(folder / "$out$/scores")) == 3 and (folder / "$out$/det.png").read_bytes().startswith(
        b"\x89PNG"
    )
    assert list(Path().iterdir()) == [folder]
    assert "cannot take the space" in step("train_ubm", "--cmd", "run.pl", data, 2, folder / "ubm", fails=True)


def test_the_contract_with_kaldis_launchers(lab):
    """As run.pl does: options first, JOB replaced everywhere, and the words pasted into a shell."""
    launcher = executable(
        "record.sh",
        'echo "$*" >>calls; shift 2; last=${1#JOB=1:} log=$2; shift 2\n'
        'for job in $(seq "$last"); do\n'
        'env -i PATH="$PATH" bash -c "${*//JOB/$job}" >"${log//JOB/$job}" 2>&1 || exit 1; done',
    )
    step("score_jfa", "--cmd", f"{launcher} --mem 4G", lab.speakers, lab.test, lab.trials, "far", nj=3)
    log = Path("far/log").absolute()
    assert Path("calls").read_text().splitlines() == [f"--mem 4G JOB=1:3 {log}/score.JOB.log bash {log}/score.sh JOB"]
    assert sorted(path.name for path in log.iterdir()) == [
        *(f"score.{job}.log" for job in "123"),
        "score.log",
        "score.sh",
    ]
    step("score_jfa", lab.speakers, lab.test, lab.trials, "near")
    assert scores_in("far/scores") == pytest.approx(scores_in("near/scores"), abs=1e-5)


def test_work_is_redone_exactly_when_something_it_depends_on_changes(lab):
    features = load(f"scp:{lab.enroll}/feats.scp")
    data = write_data(Path("data"), features)

    def redone(*options):
        said = step("accumulate_stats", *options, lab.ubm, data, "stats", nj=1 + len(options))
        said += step("enroll_jfa", "--stats-dir", "stats", lab.jfa, data, "models")
        return re.findall(r"making (\w+)", said)

    both = ["stats", "models"]
    assert redone() == both
    assert redone("--stage", 0) == []  # nor does another --nj count
    write_map(data / "utt2session", {key: key for key in features})
    assert redone() == ["models"]
    Path("models/models.1.ark").unlink()
    assert redone() == ["models"]
    write_data(data, {key: values + 1 for key, values in features.items()})  # feats.scp itself stays the same
    assert redone() == both
    assert redone("--prune", 0.5) == both


@pytest.mark.parametrize("moment", ["0.jfa", "log/accumulate.3.1.log", "3.jfa"])
def test_after_sigkill_the_same_command_gives_the_same_model(lab, moment):
    words = [*SMALL, "--stats-dir", lab.stats, lab.ubm, lab.train, "jfa"]
    slow = executable("slow.sh", 'bash "$4" 1 >"${2/JOB/1}" 2>&1 && sleep 0.2')
    command = [ROOT / "steps/train_jfa.sh", "--nj", 1, "--cmd", slow, *words]
    with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, start_new_session=True) as process:
        wait_for(Path("jfa", moment).exists)
        os.killpg(process.pid, signal.SIGKILL)
    assert not Path("jfa/final.jfa").exists()
    step("train_jfa", *words)
    assert Path("jfa/final.jfa").read_bytes() == (lab.jfa / "final.jfa").read_bytes()


@pytest.mark.parametrize("value", ["ali:ark:a.1.txt", "ali:ark:cat a.*.txt |", "scp:a.scp", "ctm:a.1.txt"])
def test_files_that_an_option_names_count_as_inputs(value):
    Path("a.scp").write_text("key a.1.txt:3\n")
    digests = set()
    for content in ("first", "second"):
        Path("a.1.txt").write_text(content)
        digests.add(fingerprint(value))
    assert len(digests) == 2


def test_a_step_does_not_write_over_its_own_model(lab):
    shutil.copytree(lab.ubm, "ubm")
    assert "holds one of this step's inputs" in step("accumulate_stats", "ubm", lab.test, "ubm", fails=True)


def test_a_stage_resumes_only_the_same_work(lab):
    words = ["--delta-order", 0, "--cmn-window", 0, "--num-iters", 2, lab.train, 8, "ubm"]
    failing = executable("fail.sh", '[[ $2 != *accumulate.2* ]] && bash "$4" 1 >"${2/JOB/1}" 2>&1')
    assert "a job failed" in step("train_ubm", "--cmd", failing, *words, fails=True)
    assert "leave --stage out" in step("train_ubm", "--stage", 2, "--prune", 0, *words, fails=True)
    Path("ubm/log/init.1.log").unlink()
    step("train_ubm", "--stage", 2, *words)
    assert not Path("ubm/log/init.1.log").exists()
    np.testing.assert_array_equal(*(read_hmm(Path(path, "final.dubm")).emissions.means for path in ("ubm", lab.ubm)))


def test_a_full_disk_leaves_no_output_and_a_rerun_completes(lab):
    small = executable("small.sh", 'ulimit -f 4; bash "$4" 1 >"${2/JOB/1}" 2>&1')
    said = step("accumulate_stats", "--cmd", small, lab.ubm, lab.train, "stats", fails=True)
    assert re.search(r"ERROR .*stats\.1\.(ark|scp): File too large .*log/stats\.1\.log", said)
    assert not list(Path("stats").glob("*stats.[0-9s]*"))
    step("accumulate_stats", lab.ubm, lab.train, "stats")
    assert Path("stats/stats.1.ark").read_bytes() == (lab.stats / "stats.1.ark").read_bytes()


def test_a_failure_shows_its_log_and_removes_the_old_result(lab):
    shutil.copytree(lab.test, "data")
    step("score_jfa", lab.speakers, "data", lab.trials, "out", nj=2)
    write_map("data/feats.scp", read_map("data/feats.scp") | {"s21-2-1": "gone.ark:9"})
    assert "s21-2-1 (gone.ark:9): No such file" in step(
        "score_jfa", lab.speakers, "data", lab.trials, "out", nj=2, fails=True
    )
    assert not Path("out/scores").exists()


def _fails_or_sleeps(shard):
    if shard.job == 1:
        Path("pid").write_text(str(os.getpid()))
        time.sleep(600)
    wait_for(lambda: Path("pid").exists() and Path("pid").read_text())
    os._exit(7)


@pytest.mark.skipif(CORES < 2, reason="jobs run side by side only on two cores")
def test_the_launcher_stops_the_other_jobs():
    with pytest.raises(InputError, match="a job failed with status 7"):
        Launcher(Jobs(nj=2), Path("log")).run("work", _fails_or_sleeps)
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    work = """
import pathlib, time
from pykaldi_sat.jobs import launcher, shards
slowly = lambda shard: [time.sleep(0.6) for _ in shards.with_progress("abc")]
launcher.Launcher(launcher.Jobs(nj=2), pathlib.Path("log")).run("work", slowly)
"""
    subprocess.run([sys.executable, "-c", work], stderr=theirs, check=True)
    assert re.search(rb"work +[1-9]\d*%\|", os.read(ours, 65536))


def test_the_users_own_modules_do_not_stand_in_for_pythons(lab):
    Path("random.py").write_text("raise SystemExit('imported')")
    launcher = executable("here.sh", 'bash "$4" 1 >"${2/JOB/1}" 2>&1')
    step("accumulate_stats", "--cmd", launcher, lab.ubm, lab.test, "stats")
    assert len(load("scp:stats/stats.scp")) == 12


def test_changed_code_is_not_served_old_results(lab, monkeypatch):
    words = ["make-stats", "--nj=1", lab.ubm, lab.test, "stats"]
    assert "making" in sat(*words) and "making" not in sat(*words)
    monkeypatch.setattr("pykaldi_sat.jobs.step.code_fingerprint", lambda: "edited")
    assert "making" in sat(*words)


def test_recordings_of_one_size_and_date_that_are_swapped_count_as_changed():
    for name in "ab":
        Path(name).write_text(name)
        os.utime(name, (0, 0))
    write_map("wav.scp", {"a": "a", "b": "b"})
    before = fingerprint(Path("wav.scp"))
    time.sleep(0.02)  # the clock of file times is coarse
    for old, new in ("ac", "ba", "cb"):
        Path(old).rename(new)
    assert fingerprint(Path("wav.scp")) != before

import errno
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, load, refusal, sat, save

from pykaldi_sat.cli import main


def test_every_command_has_help(capsys):
    assert main(["--help"]) == 0
    for_users, plumbing = capsys.readouterr().out.rsplit(":\n", 1)
    commands = re.findall(r"^  ([a-z-]+) ", for_users, re.MULTILINE) + re.findall(r"[a-z-]+", plumbing)
    assert commands[:3] == ["verify", "enroll", "identify"] and "run-job" not in for_users
    assert len(commands) == len(list((ROOT / "pykaldi_sat/cli").glob("[a-z]*.py")))
    for command in commands:
        assert main([command, "--help"]) == 0
        assert f"usage: pykaldi-sat {command} [options]" in capsys.readouterr().out


def test_a_command_loads_the_testing_tools_of_numpy_only_when_they_are_used():
    program = """
import sys, pykaldi_sat.cli
pykaldi_sat.cli.main(["settings"])
import numpy, scipy.sparse
assert "unittest" not in sys.modules
numpy.testing.assert_equal(numpy.ma.masked_less([1, 2], 2).sum(), 2)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_data_goes_to_stdout_and_logs_to_stderr():
    command = [sys.executable, "-m", "pykaldi_sat", "compute-vad", "--vad_energy_threshold=0", "ark:-", "ark,t:-"]
    done = subprocess.run(command, input="u [\n 9\n 1\n 9 ]\n", capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["u", "[", "1.0", "0.0", "1.0", "]"]
    assert done.stderr == "INFO (compute-vad) done 1 utterances, skipped 0\n"


def test_the_command_line_beats_a_config_wherever_it_stands():
    save("ark:x", {"u": np.ones((5, 2))})
    Path("conf").write_text("--delta-order=3\n--cmn-window=0\n")
    sat("process-features", "--delta-order=1", "--config=conf", "ark:x", "ark:y")
    np.testing.assert_allclose(load("ark:y")["u"], [[1, 1, 0, 0]] * 5, atol=1e-6)


@pytest.mark.parametrize(
    "switch,value", [(["--voiced-cmn", "false"], 1), (["--voiced-cmn", "true"], 0), (["--voiced-cmn"], 0)]
)
def test_a_value_may_be_the_next_word_as_in_the_scripts(switch, value):
    save("ark:x", {"u": np.ones((5, 2))})
    sat("process-features", "--delta-order", 0, "--cmn-window", 0, *switch, "ark:x", "ark:y")
    np.testing.assert_allclose(load("ark:y")["u"], np.full((5, 2), value), atol=1e-6)


@pytest.mark.parametrize(
    "words,message",
    [
        (["nothing"], "no such command"),
        (["compute-mfcc", "--colour=red", "a", "b"], "there is no option --colour"),
        (["compute-mfcc", "--num-ceps=many", "a", "b"], "--num-ceps must be a whole number, not 'many'"),
        (["compute-mfcc", "--num-ceps=99", "a", "b"], "at least --num-ceps"),
        (["compute-mfcc", "--window-type=round", "a", "b"], "must be one of povey"),
        (["compute-mfcc", "--dither=nan", "a", "b"], "must be finite"),
        (["compute-mfcc", "--config=nowhere", "a", "b"], "nowhere: No such file"),
        (["enroll-system", "--replace=", "a", "b", "c"], "--replace must be true or false, not ''"),
        (["train-system", "--set=within=", "a", "b"], "within must be true or false, not ''"),
        (["compute-mfcc", "a", "b", "--num-ceps"], "--num-ceps needs a value"),
        (["train-system", "data", ""], "<system_folder> is empty"),
        (["compute-mfcc", "a"], "expected <wav-rspecifier> <feats-wspecifier>"),
    ],
)
def test_bad_command_lines(words, message):
    assert message in refusal(*words)


def test_info_describes_every_file_that_the_steps_write(lab, capsys):
    said = {}
    for path in sorted(lab.ubm.parent.rglob("[!.]*")):
        if path.is_file():
            sat("info", path)
            said[str(path.relative_to(lab.ubm.parent))] = capsys.readouterr().out
    assert all(said.values())
    assert "GMM of 8 Gaussians in 4 dimensions" in said["ubm/final.dubm"]
    assert "Within: matrix of 32 x 2" in said["within/final.jfa"]
    assert "96 matrix object(s)\nfirst: s00-0-0, matrix of 8 x 5" in said["stats/stats.scp"]
    assert "6 GMM object(s)" in said["compact/models.1.ark"]


def test_a_config_may_hold_any_letters_under_any_locale():
    Path("conf").write_bytes("# by Zoë\nubm_gauss=8\n".encode())
    command = [sys.executable, "-m", "pykaldi_sat", "settings", "--system=jfa", "--shell-config=conf"]
    assert b"ubm_gauss=8 " in subprocess.check_output(command, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"})


def test_a_disk_without_locks_is_named_as_the_cause(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    assert "cannot lock files" in refusal("prepare-protocol", "protocol")


def test_a_step_passes_over_other_steps_settings_but_not_a_misspelt_one():
    Path("conf").write_text("export speker_rank=4\nsession_rank=3\nnum_gauss=8\ninit_iters=2\n")
    (warning,) = re.findall("WARNING.*", sat("train-jfa", "--shell-config=conf", "ubm", "data", "jfa", status=1))
    assert warning.endswith("conf sets speker_rank, which this step does not read; is it speaker_rank?")


def test_help_ends_quietly_when_its_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "pykaldi_sat", "--help"], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert not done.stderr


def test_a_place_that_cannot_take_the_system_is_refused_before_training(lab):
    Path("notes").write_text("mine")
    assert "notes is not a directory" in refusal(
        "train-system", "--system=map", "--set=ubm_gauss=2", lab.train, "notes"
    )
    assert not Path("notes.work").exists()

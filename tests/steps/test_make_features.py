import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import ROOT, kaldi, load, needs_kaldi, refusal, sat, step

from pykaldi_sat.kaldi.text import read_map, write_map


@pytest.fixture
def data(random):
    for name in "abc":
        soundfile.write(f"{name}.wav", random.normal(size=32000) * np.repeat([0.1, 0.0001] * 4, 4000), 16000)
    write_map("data/wav.scp", {name: f"{name}.wav" for name in "cab"})
    write_map("data/utt2spk", dict.fromkeys("abc", "s"))
    return Path("data")


def make(data, *options, **how):
    return step("make_features", *options, data, "log", "feats", **how)


def test_tables_are_sorted_and_the_same_for_any_number_of_jobs(data):
    make(data, nj=5)
    sat("compute-mfcc", "--write-vad=ark:vad.ark", "scp:data/wav.scp", "ark:feats.ark")
    assert read_map(data / "utt2num_frames") == dict.fromkeys("abc", "198")
    for name in ("feats", "vad"):
        np.testing.assert_equal(list(load(f"scp:data/{name}.scp").items()), list(load(f"ark:{name}.ark").items()))
    assert all(entry.startswith("/") for entry in read_map(data / "feats.scp").values())


def test_changed_audio_or_settings_are_noticed(data):
    Path("conf").mkdir()
    assert make(data) and not make(data)
    shutil.copy("a.wav", "b.wav")
    assert make(data)
    Path("conf/mfcc.conf").write_text("--num-ceps=7\n")
    assert make(data) and load("scp:data/feats.scp")["a"].shape[1] == 7
    Path("conf/vad.conf").write_text("vad_energy_threshold=7\n")
    assert "vad.conf:1: expected --name=value" in make(data, fails=True)


def test_a_vad_from_elsewhere_is_kept_and_features_are_on_request(data):
    make(data)
    copy = shutil.copytree(data, Path("other/data"))
    make(copy, "--mfcc-config", ROOT / "conf/mfcc.conf")
    assert read_map(copy / "vad.scp") == read_map(data / "vad.scp")
    assert read_map(copy / ".backup/feats.scp") == read_map(data / "feats.scp")
    assert (load("scp:data/feats.scp")["a"].shape[1], load(f"scp:{copy}/feats.scp")["a"].shape[1]) == (13, 20)

    again = shutil.copytree(data, Path("again"))
    make(again, "--vad-config", ROOT / "conf/vad_off.conf")
    assert load("scp:again/vad.scp")["a"].all()

    sat("copy-data", "--without=vad.scp", data, "bare")
    make("bare", "--keep-features", "true")
    assert read_map("bare/feats.scp") == read_map(data / "feats.scp")
    np.testing.assert_equal(load("scp:bare/vad.scp"), load("scp:data/vad.scp"))


@pytest.mark.parametrize("setting", ["--sample-frequency=8000 --allow-downsample=true", "--num-mel-bins=30"])
def test_another_front_end_is_an_error_that_names_both(data, setting):
    make(data)
    step("train_ubm", "--num-iters", 0, data, 2, "ubm")
    Path("other.conf").write_text(setting.replace(" ", "\n"))
    sat("copy-data", data, "other")
    make("other", "--mfcc-config", "other.conf")
    line = refusal("accumulate-stats", "ubm", "other", "ark:x")
    assert f"ubm has {setting.split('=')[0]}=" in line and f"other has {setting.split()[0]}" in line


@needs_kaldi
def test_kaldis_compressed_features_pass_and_their_settings_are_checked(data):
    make(data)
    step("train_ubm", "--num-iters", 0, data, 2, "ubm")
    kaldi(
        "compute-mfcc-feats --dither=0 scp:data/wav.scp ark:- |"
        " copy-feats --compress=true ark:- ark,scp:k.ark,data/feats.scp"
    )
    (data / "conf").mkdir()
    (data / "conf/mfcc.conf").write_text("--use-energy=true # as ours\n--vtln-low=100\n--dither=0\n")
    sat("accumulate-stats", "ubm", data, "ark:x")
    (data / "conf/mfcc.conf").write_text("--high-freq=7000\n--dither=0\n")
    assert "--high-freq=8000.0 but data has --high-freq=7000.0" in refusal("accumulate-stats", "ubm", data, "ark:x")


def test_what_kaldi_recorded_of_the_old_features_does_not_go_stale(data):
    (data / "conf").mkdir()
    for name, text in {
        "frame_shift": "0.01\n",
        "conf/mfcc.conf": "--num-ceps=13\n",
        "cmvn.scp": "s old.ark:2\n",
    }.items():
        (data / name).write_text(text)
    make(data, "--feature-type", "lpcc")
    assert (data / "frame_shift").read_text() == "0.008\n"
    assert not (data / "cmvn.scp").exists() and not (data / "conf/mfcc.conf").exists()
    assert sorted(path.name for path in (data / ".backup").iterdir()) == ["cmvn.scp", "mfcc.conf"]

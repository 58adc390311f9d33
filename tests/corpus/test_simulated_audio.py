import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import needs_kaldi, refusal, sat, step

from pykaldi_sat.corpus.features import AudioReader
from pykaldi_sat.experiments.protocol import read_conditions
from pykaldi_sat.experiments.synthetic import Corpus, write_corpus
from pykaldi_sat.kaldi.data_dir import DataDir


@pytest.fixture(scope="module")
def protocol(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    write_corpus(root, Corpus(train_speakers=2, eval_speakers=4, utterances=2))
    return root


def audio_of(path):
    data = DataDir(Path(path))
    return {key: AudioReader(data).read(key)[0].astype(float) for key in data.utterances}


def share_above(samples, hertz):
    power = abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    return power[np.fft.rfftfreq(len(samples), 1 / 16000) > hertz].sum() / power.sum()


def test_copies_are_further_sessions_and_do_not_depend_on_the_jobs(protocol):
    train = protocol / "data/train"
    step("simulate_channels", train, "two", nj=2)
    sat("simulate-channels", "--nj=1", train, "one")
    sat("simulate-channels", "--nj=1", "--simulation-seed=1", train, "other")
    before, after = DataDir(train), DataDir(Path("two"))
    assert len(after.units("session")) == 3 * len(before.units("session"))
    assert after.sexes == before.sexes and after.people == before.people
    original, one, two, other = map(audio_of, (train, "one", "two", "other"))
    for key, samples in original.items():
        assert np.array_equal(two[key], samples) and after.optional_map("utt2uniq")[f"{key}-sim2"] == key
        assert np.array_equal(one[f"{key}-sim1"], two[f"{key}-sim1"]) and len(two[f"{key}-sim1"]) == len(samples)
        assert (
            len({own.tobytes() for own in (samples, two[f"{key}-sim1"], two[f"{key}-sim2"], other[f"{key}-sim1"])}) == 4
        )


@needs_kaldi
def test_kaldi_reads_the_copies(protocol):
    sat("simulate-channels", "--nj=1", "--copies=1", protocol / "data/train", "data")
    command = "extract-segments scp:data/wav.scp data/segments ark:- | wav-to-duration --read-entire-file ark:- ark,t:-"
    assert len(subprocess.check_output(command, shell=True).splitlines()) == len(DataDir(Path("data")).utterances) == 24


def test_users_noises_are_heard_and_bad_input_is_refused(protocol):
    train = protocol / "data/train"
    Path("my noises/deep").mkdir(parents=True)
    assert "holds no audio" in refusal("simulate-channels", "--noise-dir=my noises", train, "data")
    whistle = 0.3 * np.sin(2 * np.pi * 2500 * np.arange(44100) / 44100)
    soundfile.write("my noises/deep/whistle.FLAC", np.column_stack([whistle, whistle]), 44100)
    sat("simulate-channels", "--nj=1", "--noise-dir=my noises", train, "data")
    sat("simulate-channels", "--nj=1", train, "plain")
    peaks = [max(share_above(x, 2497) - share_above(x, 2503) for x in audio_of(d).values()) for d in ("data", "plain")]
    assert peaks[0] > 3 * peaks[1]
    assert "holds other files" in refusal("simulate-channels", train, "my noises")
    assert "holds other files" in refusal("simulate-channels", "data", "data")
    assert "already has the copy" in refusal("simulate-channels", "--nj=1", "plain", "again")


def test_a_channel_protocol_keeps_the_trials_and_changes_the_audio(protocol):
    sat("prepare-channels", "--nj=1", "--condition=multi1", protocol, "new")
    conditions = {own.name: own for own in read_conditions(Path("new"))}
    assert list(conditions) == ["clean", "quiet", "mic", "noise", "room", "phone", "oneroom"]
    assert {own.enroll for own in conditions.values()} == {"enroll_clean", "enroll_oneroom"}
    assert Path("new/trials/room").read_text() == (protocol / "trials/multi1").read_text()
    tests = {name: audio_of(f"new/data/{own.test}") for name, own in conditions.items()}
    for key, samples in audio_of(protocol / "data/multi_test").items():
        assert len({own[key].tobytes() for own in tests.values()}) == 7 and np.array_equal(tests["clean"][key], samples)
        assert tests["quiet"][key] == pytest.approx(samples / 10, abs=0.51)
    assert np.median([share_above(own, 4200) for own in tests["phone"].values()]) < 1e-3
    assert "holds other files" in refusal("prepare-channels", "new", protocol)

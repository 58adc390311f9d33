"""The embedding family from end to end, with a tiny network and with ready vectors."""

import shutil
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from networks import write_network
from scipy.signal import fftconvolve
from support import TINY_BEST, load, refusal, sat, save, scores_in, script, step

from pykaldi_sat.api import System
from pykaldi_sat.corpus.features import AudioReader
from pykaldi_sat.experiments.synthetic import RATE, Corpus, write_corpus
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import read_map, write_lines, write_map
from pykaldi_sat.kaldi.trials import read_trials
from pykaldi_sat.scoring.metrics import Detection
from pykaldi_sat.systems.folder import load_system


def run(*words, **how):
    return script("run.sh", "--nj", 1, *words, **how)


def detection(scores_path, trials_path):
    scores = scores_in(scores_path)
    rows = [line.split() for line in Path(trials_path).read_text().splitlines()]
    return Detection.of(np.array([scores[m, t] for m, t, _ in rows]), np.array([row[2] == "target" for row in rows]))


# --- With a network


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The systems, from run.sh. The network that they were given is gone."""
    root = tmp_path_factory.mktemp("neural")
    protocol, network = root / "protocol", write_network(root / "my net.onnx")
    write_corpus(protocol, Corpus(train_speakers=12, eval_speakers=8, sessions=2, utterances=8))
    settings = [word for name, value in TINY_BEST.items() for word in ("--set", f"{name}={value}")]
    options = ["--protocol", protocol, "--conditions", "10-10", "--extractor", network.name, *settings]
    run("--systems", "embedding neural best_neural", *options, cwd=root)
    network.unlink()
    trials = protocol / "trials" / "10-10"
    model, test = (keys[0] for keys in (read_trials(trials).models, read_trials(trials).tests))
    data = [DataDir(protocol / "data" / name) for name in ("enroll_10", "test_10")]
    audio = [(AudioReader(own).read(key)[0] / 32768, RATE) for own, key in zip(data, (model, test), strict=True)]
    return SimpleNamespace(exp=root / "exp", protocol=protocol, trials=trials, trial=(model, test), audio=audio)


def test_even_random_weights_tell_speakers_apart_and_calibration_claims_no_more_than_they_show(trained):
    raw, alone, fused = (
        detection(trained.exp / name / "10-10" / "scores", trained.trials)
        for name in ("embedding", "neural", "best_neural")
    )
    assert raw.eer < 0.3 and fused.eer < 0.4
    assert alone.nontargets.mean() < alone.targets.mean() < 1


@pytest.mark.parametrize("name", ["neural", "best_neural"])
def test_a_copy_of_the_folder_scores_as_the_recipe_did(trained, name):
    scores = trained.exp / name / "10-10" / "scores"
    shutil.copytree(trained.exp / name / "system", "system")
    assert str(trained.exp.parent) not in Path("system/system.json").read_text()
    assert System.load("system").verify(*trained.audio).score == pytest.approx(
        scores_in(scores)[trained.trial], abs=1e-3
    )


@pytest.mark.parametrize("name", ["neural", "best_neural"])
def test_gain_and_pauses_change_little_and_noise_is_no_speaker(trained, name, random):
    system, (enrolment, (samples, _)) = System.load(trained.exp / name / "system"), trained.audio
    padded = np.r_[np.zeros(RATE), samples, np.zeros(5 * RATE)]
    plain, *changed = system.score(enrolment, [(own, RATE) for own in (samples, samples / 30, padded)])
    assert changed == [pytest.approx(plain, abs=0.01), pytest.approx(plain, abs=0.6)]
    noises = [(random.normal(0, 0.05, 5 * RATE), RATE) for _ in range(2)]
    assert system.verify(*noises)[:2] == (0, "unsure")


def test_impostors_in_one_room_are_not_sure(trained, random):
    room = random.normal(size=6000) * np.exp(-np.arange(6000) / 1000) / 30
    voices = (soundfile.read(path)[0] for path in sorted(trained.protocol.glob("wav/eval*-1.wav")))
    heard = [(fftconvolve(own[: 10 * RATE], room), RATE) for own in voices]
    system = System.load(trained.exp / "best_neural" / "system")
    impostors = np.concatenate([system.score(heard[number], heard[:number]) for number in range(1, len(heard))])
    assert len(impostors) == 28 and impostors.max() < 4.6


def test_audio_of_any_rate_and_length_is_heard(trained):
    system, (enrolment, (samples, _)) = System.load(trained.exp / "neural" / "system"), trained.audio
    soundfile.write("phone.wav", samples[::2], RATE // 2)
    scores = system.score(enrolment, ["phone.wav", (samples[: RATE // 2], RATE), (samples[:100], RATE)])
    assert np.isfinite(scores).all() and scores[0] != 0 and scores[2] == 0


def test_the_step_and_python_train_one_system_within_its_hours(trained):
    data, network = trained.protocol / "data" / "train", write_network("net.onnx", metadata={"framework": "wespeaker"})
    bound = ["--set", "background_hours=0.02"]
    step("train_system", "--system", "embedding", "--extractor", network, *bound, data, "by_step", nj=2)
    systems = [System.load("by_step")]
    for number, settings in enumerate([{}, {"background_hours": 1}, {"window_type": "povey"}]):
        settings = {"background_hours": 0.02, **settings}
        systems.append(System.train(data, f"by_python{number}", "embedding", extractor=network, **settings))
    by_step, by_python, *others = (own.verify(*trained.audio).score for own in systems)
    assert by_python == pytest.approx(by_step) and by_step not in map(pytest.approx, others)


def test_without_a_network_or_vectors_the_cure_is_named(trained):
    assert "--extractor MODEL.onnx" in refusal(
        "train-system", "--system=neural", trained.protocol / "data/train", "out"
    )


# --- With ready vectors


def write_vector_protocol(path, table="xvector.scp", dimension=16):
    """No audio. A speaker has three sessions of three utterances, of which the first lasts 1 s and the others 10."""
    random, sets, seconds = np.random.default_rng(0), {"train": {}, "enroll": {}, "test": {}}, {}
    for number in range(60):
        voice = random.normal(3, 1, dimension)
        for session in range(3):
            channel = random.normal(size=dimension) * np.r_[3, 3, np.full(dimension - 2, 0.3)]
            for utterance, length in enumerate((1, 10, 10)):
                key, name = (
                    f"s{number}-{session}-{utterance}",
                    "train" if number < 40 else "enroll" if session else "test",
                )
                sets[name][key], seconds[key] = voice + channel + random.normal(0, length**-0.5, dimension), length
    for name, vectors in sets.items():
        data = path / "data" / name
        save(f"ark,scp:{data}/vectors.ark,{data}/{table}", vectors)
        write_map(data / "utt2spk", {key: key.split("-")[0] for key in vectors})
        write_map(data / "utt2session", {key: key[:-2] for key in vectors})
        write_map(data / "utt2dur", {key: seconds[key] for key in vectors})
    labels = {True: "target", False: "nontarget"}
    trials = (f"s{n} {key} {labels[key.startswith(f's{n}-')]}" for n in range(40, 60) for key in sets["test"])
    write_lines(path / "trials" / "eval", trials)
    write_lines(path / "conditions", ["eval enroll test"])
    return path


@pytest.mark.parametrize("table", ["xvector.scp", "ivector.scp"])
def test_ready_vectors_without_audio_give_calibrated_scores(table):
    protocol = write_vector_protocol(Path("protocol").absolute(), table)
    said = run("--protocol", protocol, "--systems", "cosine neural best_neural").stderr
    assert "best_neural needs audio or features" in said and "neural takes ready vectors" in said
    found = detection("exp/neural/eval/scores", protocol / "trials/eval")
    assert found.eer < 0.1 and found.cllr < 0.45 and np.mean(found.nontargets > 4.6) <= 0.01
    assert detection("exp/cosine/eval/scores", protocol / "trials/eval").eer > 2 * found.eer
    shortest = load_system(Path("exp/neural/system")).system.calibration.seen[0, 0]
    assert shortest == pytest.approx(np.log(100))  # no vector was taken for a piece of its utterance
    frames = read_map("exp/neural/eval/test2num_frames")
    assert (frames["s40-0-0"], frames["s40-0-1"]) == ("100", "1000")


def test_ready_vectors_are_fused_with_our_components_on_the_audio(studio, random):
    voices = defaultdict(lambda: random.normal(size=16))
    for name in ("train", "enroll", "test"):
        sat("copy-data", getattr(studio, name), name)
        vectors = {key: voices[key.split("-")[0]] + random.normal(0, 0.4, 16) for key in read_map(f"{name}/utt2spk")}
        save(f"ark,scp:{name}/xvector.ark,{name}/xvector.scp", vectors)
    small = [f"--set={name}={value}" for name, value in TINY_BEST.items()]
    sat("train-system", "--system=best_neural", "--nj=1", *small, "train", "system")
    sat("enroll-system", "--nj=1", "system", "enroll", "speakers")
    sat("score-system", "--nj=1", "system", "speakers", "test", studio.trials, "out")
    assert (
        detection("out/scores", studio.trials).eer
        < 0.1
        < detection(studio.root / "exp/best/multi1/scores", studio.trials).eer
    )


def test_the_baseline_is_the_plain_cosine():
    data = write_vector_protocol(Path("protocol").absolute()) / "data"
    sat("train-system", "--system=cosine", "--nj=1", data / "train", "system")
    sat("enroll-system", "--nj=1", "--per=utterance", "system", data / "enroll", "speakers")
    write_lines("trials", ["s40-1-1 s41-0-1"])
    sat("score-system", "--nj=1", "system", "speakers", data / "test", "trials", "scored")
    first, second = load(f"scp:{data}/enroll/xvector.scp")["s40-1-1"], load(f"scp:{data}/test/xvector.scp")["s41-0-1"]
    (score,) = scores_in("scored/scores").values()
    assert score == pytest.approx(first @ second / np.linalg.norm(first) / np.linalg.norm(second), abs=1e-5)


@pytest.fixture
def vector_system():
    data = write_vector_protocol(Path("protocol").absolute()) / "data"
    sat("train-system", "--system=embedding", "--nj=1", data / "train", "system")
    sat("enroll-system", "--nj=1", "system", data / "enroll", "speakers")
    return data / "test"


def scoring(data):
    return "score-system", "--nj=1", "system", "speakers", data, "protocol/trials/eval", "scored"


def test_audio_beside_vectors_tells_where_there_is_no_speech(vector_system, trained, random):
    soundfile.write("speech.wav", *trained.audio[0])
    soundfile.write("hiss.wav", random.normal(0, 0.05, RATE), RATE)
    vectors = read_map(vector_system / "xvector.scp")
    write_map(
        vector_system / "wav.scp",
        dict.fromkeys(vectors, "hiss.wav") | {"s40-0-1": "speech.wav", "s40-0-2": "speech.wav"},
    )
    del vectors["s40-0-2"]
    write_map(vector_system / "xvector.scp", vectors)
    assert "lacks utterances, first s40-0-2" in sat(*scoring(vector_system))
    assert {test for (_, test), score in scores_in("scored/scores").items() if score} == {"s40-0-1"}


def test_other_vectors_and_audio_are_refused(vector_system):
    soundfile.write("a.wav", np.zeros(RATE), RATE)
    assert "no network to hear audio" in refusal("enroll", "system", "people", "ann", "a.wav")
    keys = read_map(vector_system / "xvector.scp")
    for vector, cause in [(np.ones(8), "8 dimensions, not 16"), (np.full(16, np.nan), "NaN")]:
        save(f"ark,scp:other.ark,{vector_system}/xvector.scp", dict.fromkeys(keys, vector))
        assert cause in refusal(*scoring(vector_system))
    (vector_system / "xvector.scp").rename(vector_system / "ivector.scp")
    assert "has no xvector.scp" in refusal(*scoring(vector_system))

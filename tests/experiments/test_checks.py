import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import refusal, sat, scores_in, script, step, write_data

from pykaldi_sat.corpus.overlap import Overlaps
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.experiments import synthetic
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import write_lines, write_map


def record(name, seed, seconds=0.5, rate=8000, channels=1):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    samples = np.random.default_rng(seed).integers(-3000, 3000, (int(seconds * rate), channels), np.int16)
    soundfile.write(name, samples, rate)
    return name


def data(name, entries, **tables):
    for table, content in {
        "wav.scp": entries,
        "utt2spk": {key: key.split("-")[0] for key in entries},
        **tables,
    }.items():
        write_map(Path(name, table), content)
    return Survey(DataDir(Path(name)))


def rows_of(text):
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|"))
    return {name: cells for name, *cells in rows}


def test_it_counts_and_says_what_each_system_lacks(capsys):
    entries = {f"{name}-1": record(f"{name}.wav", seed, 18 * (seed + 1)) for seed, name in enumerate("abc")}
    data("train", entries, spk2gender={"a": "f", "b": "f", "c": "m"})
    sat("check", "train")
    rows = rows_of(said := capsys.readouterr().out)
    assert rows["train"] == ["3", "2 / 1", "3", "0", "3", "0.03", "18.0, 36.0, 54.0", "3 at 8000 Hz"]
    assert [rows[name][0] for name in ("best", "jfa", "jfa_best", "map", "sm_pm")] == ["no", "no", "yes", "yes", "yes"]
    assert rows["jfa"][1] == "a speaker with two sessions" and not rows["map"][1]
    assert "best needs 8 speakers with two sessions, but train has 0" in said
    data("low", {"d-1": record("d.wav", 9, rate=4000)})
    assert "(d.wav) has 4000 Hz" in refusal("check", "--systems=map", "train", "low")
    data("stereo", {"d-1": record("d.wav", 9, channels=2)})
    assert "has 2 channels" in refusal("check", "--systems=map", "train", "stereo")
    assert "jfa needs a speaker with two sessions" in step("train_system", "--system", "jfa", "train", "s", fails=True)
    assert not list(Path().rglob("*.ark"))


@pytest.mark.parametrize("most_decoded", [50, 0])
def test_overlap_by_path_and_by_content(monkeypatch, most_decoded):
    monkeypatch.setattr("pykaldi_sat.corpus.survey._MOST_DECODED", most_decoded)
    names = ["0.wav", "1.wav", "2.wav", "3.wav", "4.ogg", "5.wav"]
    train = data("train", {f"t-{seed}": record(name, seed) for seed, name in enumerate(names)})
    Path("link.wav").symlink_to("0.wav")
    copies = ["link.wav", shutil.copy("1.wav", "copy.wav"), record("2.flac", 2), "cat 3.wav |"]
    copies += [shutil.copy("4.ogg", "copy.ogg"), record("other.wav", 9)]
    test = data("test", {f"e-{number}": entry for number, entry in enumerate(copies)})
    assert Overlaps().between(train, test) == {f"e-{number}": f"t-{number}" for number in range(5)}


def test_overlap_of_features_and_not_of_another_channel(random):
    first, second, third = random.normal(size=(3, 20, 4)).astype(np.float32)
    train = write_data(Path("train"), {"a-1-0": first, "a-2-0": second})
    test = write_data(Path("test"), {"b-1-0": third, "b-2-0": first})
    assert Overlaps().between(Survey(DataDir(train)), Survey(DataDir(test))) == {"b-2-0": "a-1-0"}
    call = {"r": record("call.wav", 0, channels=2)}
    sides = [data(name, call, segments={"u": f"r 0 0.5 {n}"}, utt2spk={"u": name}) for n, name in enumerate("AB")]
    assert not Overlaps().between(*sides) and Overlaps().between(sides[0], sides[0])


def test_a_tiny_lab_gets_scores_and_hears_of_its_overlap():
    corpus = synthetic.Corpus(utterances=1)
    voices = [voice for _, _, voice, _ in synthetic.speakers(corpus)]
    Path("audio").mkdir()
    for seed, (speaker, word) in enumerate(np.ndindex(6, 4)):
        spoken = synthetic.record(voices[speaker], corpus, np.random.default_rng(seed), np.zeros(6))[0][1600:]
        soundfile.write(f"audio/s{speaker}_{word}.wav", spoken[: 1920 if word == 3 else 11200], synthetic.RATE)
    sat("prepare-folder", "--pattern={speaker}_*", "audio", "p")
    trained, tested = (next(iter(Survey(DataDir(Path("p/data", n))).entries.values())) for n in ("train", "test_full"))
    shutil.copy(tested, trained)
    said = script("run.sh", "--nj", 1, "--protocol", "p", "--systems", "best sm_pm jfa jfa_best").stderr
    assert re.search(r"best needs 8 speakers.*going on without it", said[: said.index("Stage 1")])
    assert "1 utterance(s) of test_full are from recordings that are in train too" in said
    assert "in train too" in Path("exp/RESULTS.md").read_text()
    for system in ("sm_pm", "jfa", "jfa_best"):
        assert len(set(scores_in(f"exp/{system}/full-full/scores").values())) > 60
    write_lines("p/data/train/wav.scp", [])
    assert "wav.scp is empty" in refusal("check", "p")

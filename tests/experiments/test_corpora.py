import hashlib
import os
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import soundfile
from support import refusal, sat

from pykaldi_sat.errors import InputError
from pykaldi_sat.experiments.download import download_librispeech
from pykaldi_sat.experiments.listing import corpus_fingerprint
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import read_map, write_lines

RATE = 1000  # nothing here listens to the audio


def write_tree(root, speakers, name="{speaker}-{session}-{number:04d}.flac", utterances=3):
    for speaker in speakers:
        for session in (7, 8, 9):
            folder = Path(root, str(speaker), str(session))
            folder.mkdir(parents=True)
            for number in range(utterances):
                level = np.full(8 * RATE, 1000 * session + number, np.int16)
                soundfile.write(folder / name.format(speaker=speaker, session=session, number=number), level, RATE)


@pytest.fixture
def librispeech():
    write_tree("LibriSpeech/dev-clean", [1, 2])
    write_tree("LibriSpeech/test-other", [11, 12, 13], utterances=17)
    rows = (f"{n:<4} | {'F' if n == 13 else 'M'} | any | 9.0 | |CBW|Simon" for n in (1, 2, 11, 12, 13, 99))
    write_lines("LibriSpeech/SPEAKERS.TXT", ["; comment", ";ID |SEX| SUBSET |MINUTES| NAME", *rows])
    write_lines("LibriSpeech/CHAPTERS.TXT", ["; comment", "7 | 11 | 2.0 | test-other | 55 | 66 | A | B | C"])


def test_librispeech(librispeech):
    sat("prepare-librispeech", ".", "out")
    assert list(read_map("out/conditions")) == "full-full 20-20 10-10 full-20 full-10 10-2 multi1 multi2 multi3".split()  # noqa: SIM905
    assert {name: len(unit.sessions) for name, unit in DataDir(Path("out/data/train")).units("speaker").items()} == {
        "1": 3,
        "2": 3,
    }
    assert read_map("out/session2book") == {"11-7": "55"}
    joined, _ = soundfile.read(read_map("out/data/test_2/wav.scp")["12-8"], dtype="int16")
    assert joined[:: 8 * RATE].tolist() == list(range(8000, 8015))  # two minutes of it, in order
    assert read_map("out/data/multi_test/segments")["12-8-0001-1s"] == "12-8 11.50 12.50"
    for condition in read_map("out/conditions"):
        for model, test, label in map(str.split, Path("out/trials", condition).read_text().splitlines()):
            assert (label == "target") == (model[:2] == test[:2]) and (model[:2] == "13") == (test[:2] == "13")
            assert model[:4] != test[:4] and (
                not condition.startswith("multi") or int(test[3]) == 6 + int(condition[-1])
            )


def test_a_folder_is_split_by_speaker():
    write_tree("my audio", [f"speaker {n}" for n in range(6)], "take {number}.WAV")
    sat("prepare-folder", "my audio", "out")
    trained, tested = (set(read_map(f"out/data/{name}/spk2utt")) for name in ("train", "multi1_enroll"))
    assert len(trained) == len(tested) == 3 and trained | tested == {f"speaker_{n}" for n in range(6)}
    assert "has no audio that fits" in refusal("prepare-folder", "out", "x")


def test_a_trial_list_in_voxcelebs_form():
    write_tree("vox", ["id1", "id2", "id3"], "{number:05d}.wav")
    Path("list").write_bytes(b"1 id1/7/00000.wav id1/8/00001.wav\r\n0 id1/7/00000.wav id2/9/00002.wav\r\n" * 2)
    sat("prepare-folder", "--trial-list=list", "vox", "out")
    assert Path("out/trials/eval").read_text() == "id1-7-00000 id1-8-00001 target\nid1-7-00000 id2-9-00002 nontarget\n"
    assert list(read_map("out/data/train/spk2utt")) == ["id3"]
    assert read_map("out/data/enroll/utt2spk") == {"id1-7-00000": "id1-7-00000"}
    write_lines("list", ["1 id1/7/00000.wav id1/8/00009.wav"])
    assert "list: there is no id1/8/00009.wav" in refusal("prepare-folder", "--trial-list=list", "vox", "out")


def touch(*names):
    for name in names:
        write_lines(f"corpus/{name}", [name])


def test_a_pattern_finds_speakers_and_sessions():
    for speaker in "abcd":
        for day in (1, 2):
            Path(f"corpus/{speaker}-{day}-x-y/wav").mkdir(parents=True)
            soundfile.write(f"corpus/{speaker}-{day}-x-y/wav/1.wav", np.ones(RATE // 2, np.int16), RATE)
    assert "0 of the 8 speaker(s) have several sessions" in refusal("prepare-folder", "corpus", "out")
    pattern = "--pattern={speaker}-{session}-*/wav/*.wav"
    sat("prepare-data", pattern, "corpus", "data")
    assert read_map("data/utt2session") == {f"{s}-{day}-1": f"{s}-{day}" for s in "abcd" for day in (1, 2)}
    sat("prepare-folder", pattern, "corpus", "out")
    assert list(read_map("out/conditions")) == ["full-full"] and len(read_map("out/data/train/spk2utt")) == 2
    touch("a-1-x-y/feats.scp")
    assert "would be lost" in refusal("prepare-data", pattern, "corpus", "corpus/a-1-x-y")


@pytest.mark.parametrize(
    "text",
    [
        'path,speaker,session,sex\n"x/a,1.wav",Ann B,1,F\ny/b.mp3,07,1,male\n',
        "\ufeffOur corpus\r\nGender\tSpeaker ID\tage\tSession\tFile\r\nf\tAnn B\t\t1\tx\\a,1.wav\r\n"
        "\t\r\nm\t07\t9\t1\ty/b.mp3",
        "path; speaker; session; sex\nx/a,1.wav; Ann B; 1; f\ny/b.mp3; 07; 1; m\n",
    ],
)
def test_a_table_as_it_is_saved(text):
    touch("x/a,1.wav", "y/b.mp3", "y/c.wav")
    Path("corpus/list.csv").write_text(text, newline="")
    assert "left out 1 file(s) that list.csv does not list" in sat("prepare-data", "corpus/list.csv", "data")
    assert read_map("data/wav.scp") == {
        "07-1-b": f"{Path.cwd()}/corpus/y/b.mp3",
        "Ann_B-1-a,1": f"{Path.cwd()}/corpus/x/a,1.wav",
    }
    assert read_map("data/spk2gender") == {"07": "m", "Ann_B": "f"}


@pytest.mark.parametrize(
    "lines,message",
    [
        (["a.wav,x"], "no header"),
        (["path,speaker", "c.wav,x"], "t:2: there is no file"),
        (["path,speaker", "a.wav,"], "t:2 has no speaker"),
        (["path,speaker", "a.wav,Lee, Ann"], "t:2 has more cells"),
        (["path,speaker", "a.wav,x", "a.wav,y"], "t:3: a.wav appears twice"),
        (["path,speaker", "a.wav,x y", "b.wav,x_y"], "two speakers would both be called x_y"),
        (["path,speaker", "a.wav,Ann", "b.wav,ANN"], "is ANN Ann?"),
        (["path,speaker,sex", "a.wav,x,m", "b.wav,x,f"], "both sexes"),
        (["path,speaker,start,end", "a.wav,x,1,2"], "lists parts of files"),
    ],
)
def test_bad_tables(lines, message):
    touch("a.wav", "b.wav")
    write_lines("t", lines)
    assert message in refusal("prepare-data", "--table=t", "corpus", "data")


def test_every_file_is_taken_or_named():
    taken = ["a/1/x.m4a", "a/1/y.wav", "b/1/x.OPUS"]
    left = ["a/1/y.m4a", "a/1/deeper/z.wav", "a/z.flac", "b/1/x.xyz", "README.txt"]
    touch(*taken, *left)
    log = sat("prepare-data", "corpus", "data")
    assert list(read_map("data/wav.scp").values()) == [f"{Path.cwd()}/corpus/{name}" for name in taken]
    assert set(read_map("data/left_out")) == {f"{Path.cwd()}/corpus/{name}" for name in left}
    assert "left out 2 file(s) that do not fit" in log and "x.xyz" in log


def test_an_experiment_in_the_corpus_is_no_part_of_it():
    write_tree("corpus", range(4), utterances=1)
    before, protocol = corpus_fingerprint(Path("corpus"), Path("x")), Path("corpus/exp/protocol-folder")
    for output in (protocol, protocol, "corpus/protocol", "corpus/protocol"):
        assert "left out" not in sat("prepare-folder", "--pattern={speaker}/{session}/**", "corpus", output)
        assert len(read_map(f"{output}/data/train/wav.scp")) == 6
    assert corpus_fingerprint(Path("corpus"), protocol) == before
    assert "cannot take the output too" in refusal("prepare-folder", "corpus", "corpus/protocol-folder")


def test_swapped_files_of_one_size_and_time_change_the_fingerprint():
    touch("a.wav", "b.wav")
    for name in "ab":
        os.utime(f"corpus/{name}.wav", (0, 0))
    before = corpus_fingerprint(Path("corpus"), Path("out"))
    for old, new in ("ac", "ba", "cb"):
        Path(f"corpus/{old}.wav").rename(f"corpus/{new}.wav")
    assert corpus_fingerprint(Path("corpus"), Path("out")) != before


@pytest.fixture
def server(librispeech, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    archive = shutil.make_archive("site/dev-clean", "gztar", ".", "LibriSpeech")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site")) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", hashlib.md5(Path(archive).read_bytes()).hexdigest()
        server.shutdown()


def test_a_download_is_checked_resumed_and_appears_whole(server):
    url, checksum = server
    corpus = Path("corpus")
    assert f"has the MD5 {checksum}, not 42e2" in refusal("download-librispeech", f"--url={url}", corpus)
    with pytest.raises(InputError, match=r"test-clean\.tar\.gz cannot be fetched .*404"):
        download_librispeech(corpus, url, {"dev-clean": checksum, "test-clean": checksum})
    assert not (corpus / "LibriSpeech").exists()
    Path("site/dev-clean.tar.gz").rename("site/test-clean.tar.gz")  # the first need not be fetched again
    download_librispeech(corpus, url, {"dev-clean": checksum, "test-clean": checksum})
    assert [path.name for path in corpus.iterdir()] == ["LibriSpeech"]
    sat("download-librispeech", f"--url={url}/nothing", corpus)  # nor is anything now
    sat("prepare-librispeech", corpus, "out")


def test_a_speakers_folder_cannot_be_the_experiment():
    write_tree("audio", range(6))
    assert "holds audio of the corpus" in refusal("prepare-folder", "audio", "audio/3/protocol-folder")

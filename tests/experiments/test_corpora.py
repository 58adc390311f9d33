import hashlib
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
    assert "has no speaker/session" in refusal("prepare-folder", "out", "x")


def test_a_trial_list_in_voxcelebs_form():
    write_tree("vox", ["id1", "id2", "id3"], "{number:05d}.wav")
    Path("list").write_bytes(b"1 id1/7/00000.wav id1/8/00001.wav\r\n0 id1/7/00000.wav id2/9/00002.wav\r\n" * 2)
    sat("prepare-folder", "--trial-list=list", "vox", "out")
    assert Path("out/trials/eval").read_text() == "id1-7-00000 id1-8-00001 target\nid1-7-00000 id2-9-00002 nontarget\n"
    assert list(read_map("out/data/train/spk2utt")) == ["id3"]
    assert read_map("out/data/enroll/utt2spk") == {"id1-7-00000": "id1-7-00000"}
    write_lines("list", ["1 id1/7/00000.wav id1/8/00009.wav"])
    assert "list:1: there is no id1/8/00009.wav" in refusal("prepare-folder", "--trial-list=list", "vox", "out")


@pytest.fixture
def server(librispeech, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    archive = shutil.make_archive("site/dev-clean", "gztar", ".", "LibriSpeech")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="site")) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", hashlib.md5(Path(archive).read_bytes()).hexdigest()
        server.shutdown()


def test_a_download_is_checked_resumed_and_appears_whole(server, monkeypatch):
    url, checksum = server
    monkeypatch.delattr("tarfile.TarFile.extractall")  # Python 3.11.2 has no safe form of it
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

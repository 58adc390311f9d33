from pathlib import Path

import numpy as np
from support import load, refusal, sat, write_data

from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import read_map, write_map


def numbered():
    """Each frame holds its own number, and every other one is voiced."""
    spans = {"a-1-x": (0, 300), "a-1-y": (300, 460), "a-2-x": (1000, 1050), "b-1-x": (2000, 2400)}
    features = {key: np.arange(*span, dtype=np.float32)[:, None] for key, span in spans.items()}
    return write_data(Path("data"), features, {key: own[:, 0] % 2 for key, own in features.items()})


def voiced_frames(path, per):
    features, voiced = load(f"scp:{path}/feats.scp"), load(f"scp:{path}/vad.scp")
    units = DataDir(Path(path)).units(per)
    return {
        name: np.concatenate([features[key][voiced[key] == 1, 0] for key in unit.utterances]).tolist()
        for name, unit in units.items()
    }


def odd(start, end):
    return list(range(start + 1, end, 2))


def test_truncation_counts_active_speech_and_keeps_the_keys():
    sat("truncate-data", numbered(), "short", 0.9)
    expected = {"a-1-x": odd(0, 180), "a-1-y": odd(300, 460), "a-2-x": odd(1000, 1050), "b-1-x": odd(2000, 2180)}
    assert voiced_frames("short", "utterance") == expected
    sat("truncate-data", "--per=speaker", "data", "short", 1.8)
    assert voiced_frames("short", "speaker") == {"a": odd(0, 360), "b": odd(2000, 2360)}


def test_pieces_run_across_utterances_and_can_be_cut_again():
    sat("cut-data", numbered(), "pieces", 1, 1.2)
    expected = {
        "a-1-000": odd(0, 200),
        "a-1-001": odd(200, 440),
        "b-1-000": odd(2000, 2200),
        "b-1-001": odd(2200, 2400),
    }
    assert voiced_frames("pieces", "session") == expected
    sat("truncate-data", "pieces", "again", 0.1)
    assert voiced_frames("again", "utterance")["b-1-x-001"] == odd(2200, 2220)
    assert read_map("again/utt2source")["b-1-x-001"] == "b-1-x 200 400"
    sat("cut-data", "--min-sessions=2", "--max-pieces=1", "data", "pieces", 0.2)
    assert voiced_frames("pieces", "session") == {"a-1-000": odd(0, 40), "a-2-000": odd(1000, 1040)}


def test_a_copy_follows_its_source_and_never_overwrites_it():
    data = numbered()
    write_map(data / "utt2session", read_map(data / "utt2session") | {"surplus": "1"})
    sat("copy-data", data, "copy")
    assert "surplus" not in read_map("copy/utt2session")
    (data / "utt2session").unlink()
    sat("copy-data", data, "copy")
    assert not Path("copy/utt2session").exists()
    assert "is the data directory itself" in refusal("cut-data", data, "./data/", 1)


def test_a_copy_keeps_what_a_recogniser_needs_and_no_stale_statistics():
    data = numbered()
    keys = list(read_map(data / "utt2spk"))
    tables = {name: dict.fromkeys(keys, "3") for name in ("utt2dur", "utt2num_frames", "utt2lang", "reco2dur")}
    tables |= {"text": dict.fromkeys(keys, "two words") | {keys[1]: ""}, "cmvn.scp": {"a": "c:1", "b": "c:2"}}
    for name, table in tables.items():
        write_map(data / name, table)
    sat("copy-data", data, "copy")
    for name in tables:
        assert Path("copy", name).read_text() == (data / name).read_text()
    sat("copy-data", "--without=feats.scp", data, "copy")
    assert {name for name in tables if not Path("copy", name).exists()} == {"cmvn.scp"}


def test_pieces_keep_the_sexes_that_are_known_and_info_reads_their_ranges(capsys):
    write_map(numbered() / "spk2gender", {"b": "f"})
    sat("cut-data", "data", "pieces", 0.2)
    assert read_map("pieces/spk2gender") == {"b": "f"}
    sat("info", "pieces/feats.scp")
    assert "first: a-1-x-000, matrix of 40 x 1" in capsys.readouterr().out

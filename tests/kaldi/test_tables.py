import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from support import kaldi, load, needs_kaldi, save

from pykaldi_sat.errors import InputError
from pykaldi_sat.kaldi.encoding import Decoder, Encoder
from pykaldi_sat.kaldi.tables import Lookup, write_table


@pytest.fixture
def matrices(random):
    shapes = {"a": (20, 3), "naïve　key": (1, 3), "c": (5, 3)}
    return {key: random.normal(size=shape).astype(np.float32) for key, shape in shapes.items()}


def assert_same(found, expected, tolerance=0.0):
    assert list(found) == list(expected)
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, atol=tolerance, rtol=1e-6, strict=False)
        assert found[key].shape == values.shape


@pytest.mark.parametrize("options", ["ark,scp", "ark,scp,t", "b,f,ark,scp"])
@pytest.mark.parametrize("seed", range(5))
def test_round_trip(options, seed):
    random = np.random.default_rng(seed)
    shapes = [tuple(random.integers(1, 6, random.integers(1, 3))) for _ in range(8)]
    table = {
        f"k{n}": (random.normal(size=s) * 10.0 ** random.integers(-9, 9)).astype(random.choice(["f4", "f8"]))
        for n, s in enumerate(shapes)
    }
    save(f"{options}:x.ark,x.scp", table)
    assert_same(load("ark:x.ark"), table)
    assert_same(load("scp:x.scp"), table)


@pytest.mark.parametrize(
    "wspecifier,encode", [("ark", Encoder.array), ("ark,t", Encoder.array), ("ark", Encoder.compressed_matrix)]
)
def test_a_cut_at_any_byte_gives_whole_entries_or_an_error(matrices, wspecifier, encode):
    save(f"{wspecifier}:x.ark", matrices, encode=encode)
    whole, content, refused = load("ark:x.ark"), Path("x.ark").read_bytes(), 0
    for size in range(len(content)):
        Path("cut.ark").write_bytes(content[:size])
        try:
            found = load("ark:cut.ark")
        except InputError:
            refused += 1
        else:
            assert_same(found, dict(list(whole.items())[: len(found)]))
    assert refused >= len(content) - 2 * len(matrices)


@needs_kaldi
@pytest.mark.parametrize(
    "options", ["", "--compress=true", *(f"--compress=true --compression-method={n}" for n in (2, 3, 5))]
)
@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_we_read_what_kaldi_writes(matrices, options, form):
    save("ark:ours.ark", matrices)
    kaldi(f"copy-feats {options} ark:ours.ark {form},scp:k.ark,k.scp; copy-feats ark:k.ark ark:plain.ark")
    assert_same(load("ark:k.ark"), load("ark:plain.ark"), 1e-5)
    assert_same(load("scp:k.scp"), matrices, 0.02)


@needs_kaldi
@pytest.mark.parametrize(
    "form,encode,tolerance",
    [("ark", Encoder.array, 0), ("ark,t", Encoder.array, 0), ("ark", Encoder.compressed_matrix, 0.03)],
)
def test_kaldi_reads_what_we_write(matrices, form, encode, tolerance):
    table = matrices | {"empty": np.zeros((0, 0), np.float32), "last": np.ones((2, 3), np.float32)}
    save(f"{form},scp:x.ark,x.scp", table, encode=encode)
    assert_same(load("ark:copy-feats ark:x.ark ark:- |"), table, tolerance)
    assert_same(load("ark:copy-feats scp:x.scp ark:- |"), table, tolerance)


@needs_kaldi
def test_reading_goes_on_after_kaldis_empty_compressed_matrix():
    kaldi("copy-feats --compress=true ark:- ark:k.ark", b"a [ ]\nb [ 1 2\n 3 4 ]\n")
    assert_same(load("ark:k.ark"), {"a": np.zeros((0, 0)), "b": np.array([[1, 2], [3, 4]])}, 1e-3)


@needs_kaldi
@pytest.mark.parametrize("span", ["2:4", "0:19", ":,1:2", "3:3,0:0", "17:22"])
def test_ranges_as_kaldi(matrices, span):
    save("ark:x.ark", matrices)
    Path("r.scp").write_text(f"r x.ark:2[{span}]\n")
    assert_same(load("scp:r.scp"), load("ark:copy-feats scp:r.scp ark:- |"))


@pytest.mark.parametrize("span", ["4:2", "0:23", "20:21", "0:1,0:3", "-1:3", "a:b", "", "0:1,0:1,0:1"])
def test_invalid_ranges_are_refused(matrices, span):
    save("ark:x.ark", matrices)
    Path("r.scp").write_text(f"r x.ark:2[{span}]\n")
    with pytest.raises(InputError, match=r"r\.scp: r .*range"):
        load("scp:r.scp")


def test_a_range_cuts_a_vector():
    save("ark:x.ark", {"v": np.arange(9.0)})
    Path("r.scp").write_text("r x.ark:2[3:5]\n")
    assert load("scp:r.scp")["r"].tolist() == [3, 4, 5]


@pytest.mark.parametrize(
    "text",
    [
        b"a [ 0 0.5 ]\nb [ 1e-05 1 ]\n",
        b"  a [ 0 0.5 ]\n\n\nb [ 1e-05 1 ]",
        b"a\t[ 0 0.5 ]\r\nb  [1e-05 1]\r\n",
        b"\xef\xbb\xbfa [ 0 0.5 ]\nb [ 1e-05 1 ]\n",
    ],
)
def test_text_archives_as_people_save_them(text):
    Path("x.ark").write_bytes(text)
    assert_same(load("ark:x.ark"), {"a": np.array([0, 0.5]), "b": np.array([1e-5, 1])})


def test_keys_that_are_not_utf8_survive():
    Path("x.ark").write_bytes(b"caf\xe9 [ 1 ]\n")
    save("ark,t:y.ark", load("ark:x.ark"))
    assert Path("y.ark").read_bytes().startswith(b"caf\xe9 ")


def test_every_reading_option_is_accepted(matrices):
    save("ark:x.ark", matrices)
    assert_same(load("b,t,o,no,np,s,ns,cs,ncs,bg,ark:x.ark"), matrices)


@pytest.mark.parametrize("rspecifier", ["x.ark", "ark,scp:x.ark", "ark,z:x.ark", "ark:"])
def test_bad_rspecifiers(rspecifier):
    with pytest.raises(InputError, match="not an rspecifier"):
        load(rspecifier)


def test_pipes_in_both_directions_and_in_scripts(matrices):
    save("ark:| gzip > x.gz", matrices)
    assert_same(load("ark:gunzip -c x.gz |"), matrices)
    Path("x.scp").write_text("a gunzip -c x.gz | tail -c +3 |\n")
    assert_same(load("scp:x.scp"), {"a": matrices["a"]})


@pytest.mark.parametrize(
    "pipe", ["no-such-program", "cat x.ark; exit 3", "false | cat x.ark", "head -c 30 x.ark; false"]
)
def test_a_failing_pipe_is_an_error(matrices, pipe):
    save("ark:x.ark", matrices)
    with pytest.raises(InputError, match="failed with status"):
        load(f"ark:{pipe} |")


def test_a_failing_output_pipe_is_an_error(matrices):
    with pytest.raises(InputError, match="status 4"):
        save("ark:| cat >/dev/null; exit 4", matrices)


def test_permissive_scripts_skip_bad_entries_and_go_on(matrices):
    save("ark:x.ark", matrices)
    Path("x.scp").write_text("a x.ark:2\nb missing.ark:2\nc x.ark:2\n")
    assert list(load("scp,p:x.scp")) == ["a", "c"]
    with pytest.raises(InputError, match=r"x\.scp: b .*No such file"):
        load("scp:x.scp")


def test_a_script_can_say_where_to_write_and_may_name_one_file_twice(matrices):
    Path("to.scp").write_text("a one file.mat\n")
    save("scp,p:to.scp", matrices)
    Path("x.scp").write_text("p one file.mat\nq one file.mat\n")
    assert_same(load("scp:x.scp"), {"p": matrices["a"], "q": matrices["a"]})


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


@pytest.mark.parametrize("mark", [b"", b"\0B"])
def test_pickles_are_refused_unread(mark):
    Path("x.ark").write_bytes(b"a " + mark + b"PKL" + pickle.dumps(Trap()))
    with pytest.raises(InputError, match="PKL"):
        load("ark:x.ark")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    "header",
    [
        b"FM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1),
        b"DV " + struct.pack("<bi", 4, 2**31 - 1),
        b"FM " + struct.pack("<bibi", 4, -5, 4, -5),
        b"CM " + struct.pack("<ffii", 0, 1, 2**31 - 1, 2**31 - 1),
        b"FV " + struct.pack("<bi", 4, 2**29),
    ],
)
def test_absurd_sizes_are_refused(header):
    Path("x.ark").write_bytes(b"a \0B" + header + b"1234")
    with pytest.raises(InputError, match=r"claims|damaged|cut short"):
        load("ark:x.ark")


@pytest.mark.parametrize("name,text", [("ark", "a [ 1 ]\na [ 2 ]\n"), ("scp", "a x:1\na x:2\n")])
def test_duplicate_keys_are_refused(name, text):
    Path("x").write_text(text)
    with pytest.raises(InputError, match="key a appears twice"):
        load(f"{name}:x")


def test_a_failed_write_leaves_the_old_files_and_no_others(matrices, tmp_path):
    save("ark,scp:x.ark,x.scp", matrices)
    with pytest.raises(InputError, match="white space"), write_table("ark,scp:x.ark,x.scp") as write:
        write("fine", matrices["a"])
        write("not fine", matrices["a"])
    assert_same(load("scp:x.scp"), matrices)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.ark", "x.scp"]


def test_lookup_finds_keys_of_an_archive_in_any_order(matrices):
    save("ark:x.ark", matrices)
    table = Lookup("ark:cat x.ark |", Decoder.array, ["c", "a"])
    assert table.pop("c").shape == (5, 3)
    assert table.pop("a").shape == (20, 3)
    assert table.pop("other") is None

import struct
from pathlib import Path

import numpy as np
import pytest
from support import kaldi, load, needs_kaldi

from pykaldi_sat.errors import InputError
from pykaldi_sat.kaldi.alignments import decode_phone_lengths, decode_posterior, read_ctm

POSTERIOR = b"u [ 0 0.75 2 0.25 ] [ ] [ 1 1 ]\n"


def integers(*values):
    return b"".join(struct.pack("<bi", 4, value) for value in values)


@needs_kaldi
@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_posteriors_as_kaldi_writes_them_and_cut(form):
    content = kaldi(f"copy-post ark:- {form}:-", POSTERIOR)
    Path("x").write_bytes(content)
    found = load("ark:x", decode_posterior)["u"]
    assert (found.sizes.tolist(), found.indices.tolist(), found.weights.tolist()) == (
        [2, 0, 1],
        [0, 2, 1],
        [0.75, 0.25, 1],
    )
    for size in range(1, len(content)):
        Path("x").write_bytes(content[:size])
        with pytest.raises(InputError):
            load("ark:x", decode_posterior)


@needs_kaldi
@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_phone_lengths_as_kaldi_writes_them(form):
    Path("topo").write_text(
        "<Topology> <TopologyEntry> <ForPhones> 1 2 </ForPhones> <State> 0 <PdfClass> 0 <Transition> 0 0.5"
        " <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>"
    )
    kaldi("gmm-init-mono topo 2 mono.mdl tree")
    kaldi(f"ali-to-phones --write-lengths mono.mdl ark:- {form}:x", b"u 1 1 2 3 3 3 3 4\nv 2\n")
    assert {key: own.tolist() for key, own in load("ark:x", decode_phone_lengths).items()} == {"u": [3, 5], "v": [1]}


@pytest.mark.parametrize("content", [b"u 1 3 ; 2 5 \n", b"u \0B" + integers(2, 1, 3, 2, 5)])
def test_no_cut_of_phone_lengths_is_read(content):
    Path("x").write_bytes(content)
    assert load("ark:x", decode_phone_lengths)["u"].tolist() == [3, 5]
    for size in range(1, len(content)):
        Path("x").write_bytes(content[:size])
        with pytest.raises(InputError):
            load("ark:x", decode_phone_lengths)


@pytest.mark.parametrize("decode", [decode_posterior, decode_phone_lengths])
@pytest.mark.parametrize("content", [b"u 0 1 2 ; 0 1 2 ;\n", b"u \0B" + integers(2, 2, 0, 1, 2, 0, 1)])
def test_gaussian_selections_are_not_mistaken_for_either(decode, content):
    Path("x").write_bytes(content)
    with pytest.raises(InputError):
        load("ark:x", decode)


def test_ctm_with_comments_confidences_and_any_order():
    Path("x").write_bytes(b";; by hand\r\nr 1 0.5 0.25 b 0.9\r\n\r\nr\t1\t0.0\t0.5\ta\r\nr 2 1 1 c\r\n")
    times = read_ctm(Path("x"))["r"]
    np.testing.assert_allclose(times["1"], [0, 0.5, 0.75])
    np.testing.assert_allclose(times["2"], [1, 2])


@pytest.mark.parametrize("line", ["r 1 0.5 0.2", "r 1 0,5 0,2 a", "r 1 0.5 -0.2 a", "r 1 nan 1 a"])
def test_a_bad_ctm_line_is_named(line):
    Path("x").write_text(f"r 1 0 0.5 a\n{line}\n")
    with pytest.raises(InputError, match="x:2: expected"):
        read_ctm(Path("x"))

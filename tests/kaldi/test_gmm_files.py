from pathlib import Path

import numpy as np
import pytest
from support import kaldi, load, needs_kaldi, random_gmm, sample, save

from pykaldi_sat.errors import InputError
from pykaldi_sat.gmm.hmm import Frames, Hmm
from pykaldi_sat.gmm.posteriors import align
from pykaldi_sat.gmm.training import Floors, accumulate, update
from pykaldi_sat.kaldi.encoding import decoding, encoding
from pykaldi_sat.kaldi.gmm_files import decode_accumulator, decode_hmm, encode_accumulator, encode_hmm
from pykaldi_sat.kaldi.records import decode_record, encode_record


def write(name, encode, value, binary=True):
    with encoding(name, binary) as encoder:
        encode(encoder, value)


def read(name, decode):
    with decoding(name) as decoder:
        return decode(decoder)


def assert_close(found, expected, tolerance=1e-4):
    for name in vars(expected).keys() & {"weights", "means", "variances", "counts", "first", "second"}:
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol=tolerance, atol=tolerance)


@pytest.fixture
def gmm(random):
    gmm = random_gmm(random, 5, 3)
    write("ours.mdl", encode_hmm, Hmm.of(gmm))
    return gmm


@pytest.fixture
def frames(random, gmm):
    frames = sample(random, gmm, 700)
    save("ark:feats.ark", {"u": frames})
    return frames


@needs_kaldi
@pytest.mark.parametrize("ours", [True, False])
@pytest.mark.parametrize("theirs", ["true", "false"])
def test_models_pass_through_kaldi(gmm, ours, theirs):
    write("x.mdl", encode_hmm, Hmm.of(gmm), ours)
    assert_close(read(f"gmm-global-copy --binary={theirs} x.mdl - |", decode_hmm).emissions, gmm)


@needs_kaldi
def test_likelihoods_agree_with_kaldi(gmm, frames):
    expected = load("ark:gmm-global-get-frame-likes ours.mdl ark:feats.ark ark:- |")["u"]
    np.testing.assert_allclose(align(gmm, frames, 0)[1], expected, atol=1e-4)


@needs_kaldi
@pytest.mark.parametrize("binary", ["true", "false"])
def test_statistics_agree_with_kaldi(gmm, frames, binary):
    theirs = read(f"gmm-global-acc-stats --binary={binary} ours.mdl ark:feats.ark - |", decode_accumulator)
    assert_close(accumulate(Hmm.of(gmm), Frames.of([frames])).moments, theirs.moments, 1e-3)


@needs_kaldi
@pytest.mark.parametrize("binary", [True, False])
def test_kaldi_sums_and_updates_from_our_accumulators(gmm, frames, binary):
    ours = accumulate(Hmm.of(gmm), Frames.of([frames]))
    write("x.acc", encode_accumulator, ours, binary)
    kaldi("gmm-global-sum-accs - x.acc x.acc | gmm-global-est ours.mdl - theirs.mdl")
    assert_close(read("theirs.mdl", decode_hmm).emissions, update(ours, Floors()).emissions, 1e-3)


@needs_kaldi
def test_blocks_that_kaldi_leaves_out_are_zero(gmm, frames):
    moments = read("gmm-global-acc-stats --update-flags=w ours.mdl ark:feats.ark - |", decode_accumulator).moments
    assert moments.counts.sum() == pytest.approx(len(frames))
    assert moments.first.shape == (5, 3) and not moments.first.any()


@pytest.mark.parametrize("binary", [True, False])
def test_an_hmm_survives_and_no_cut_of_it_is_read(random, binary):
    hmm = Hmm(random_gmm(random, 4, 2), np.array([1.0, 0]), np.array([[0.75, 0.25], [0, 1]]))
    write("x", encode_hmm, hmm, binary)
    found = read("x", decode_hmm)
    assert_close(found.emissions, hmm.emissions)
    assert found.transitions.tolist() == hmm.transitions.tolist()
    content = Path("x").read_bytes()
    for size in range(len(content) - 1):
        Path("cut").write_bytes(content[:size])
        with pytest.raises(InputError, match=r"^cut "):
            read("cut", decode_hmm)


@pytest.mark.parametrize("binary", [True, False])
def test_a_cut_accumulator_is_refused_or_has_all_its_sums(gmm, frames, binary):
    whole = accumulate(Hmm.of(gmm), Frames.of([frames]))
    write("x", encode_accumulator, whole, binary)
    content, accepted = Path("x").read_bytes(), 0
    for size in range(len(content) - 1):
        Path("cut").write_bytes(content[:size])
        try:
            assert_close(read("cut", decode_accumulator).moments, whole.moments)
            accepted += 1
        except InputError:
            pass
    assert accepted == 2  # where Kaldi's part ends, with and without its last space


def test_a_model_without_gconsts_is_read_and_a_bad_variance_is_not():
    text = "<DiagGMM>\n<WEIGHTS> [ 1 ]\n<MEANS_INVVARS> [\n 4 6 ]\n<INV_VARS> [\n 2 {} ]\n</DiagGMM>\n"
    Path("x").write_text(text.format(3))
    assert read("x", decode_hmm).emissions.means.tolist() == [[2, 2]]
    Path("x").write_text(text.format(-3))
    with pytest.raises(InputError, match="negative"):
        read("x", decode_hmm)


def test_a_record_of_a_later_version_is_refused():
    write("x", lambda encoder, arrays: encode_record(encoder, "SatThing", arrays), {"A": np.ones(2)}, binary=False)
    Path("x").write_text(Path("x").read_text().replace("<Version> 1", "<Version> 2"))
    with pytest.raises(InputError, match=r"version 2.*upgrade"):
        read("x", lambda decoder: decode_record(decoder, "SatThing"))

import sys
from pathlib import Path

import numpy as np
import pytest
from networks import plain_vector, write_network

from pykaldi_sat.embedding.network import Network, with_short_pauses
from pykaldi_sat.errors import InputError
from pykaldi_sat.frontend.fbank import Fbank


@pytest.fixture
def network():
    return Network.read(write_network("net.onnx"))


def centred(frames):
    return frames - frames.mean(axis=0)


def test_long_speech_goes_in_even_chunks_each_less_its_mean(network, random):
    frames = random.normal(15, 1, (1001, 80)) + np.linspace(0, 5, 1001)[:, None]
    vectors, counts = network.embed(frames)
    assert counts.tolist() == [334, 334, 333]
    expected = [plain_vector(centred(chunk)) for chunk in np.split(frames, [334, 668])]
    np.testing.assert_allclose(vectors, expected, atol=1e-3)


def test_very_short_speech_is_repeated_but_counts_for_its_length(network, random):
    frames = random.normal(15, 1, (7, 80))
    vectors, counts = network.embed(frames)
    assert counts.tolist() == [7]
    np.testing.assert_allclose(vectors[0], plain_vector(np.tile(centred(frames), (4, 1))[:25]), atol=1e-3)


def test_speech_keeps_the_edges_of_its_pauses_but_no_digital_silence(random):
    frames, voiced = random.normal(15, 1, (300, 80)), np.zeros(300, bool)
    voiced[50:100] = voiced[120:200] = True
    frames[205:] = -15.9
    np.testing.assert_array_equal(with_short_pauses(frames, voiced), frames[35:203])


def test_a_network_of_fixed_length_gets_that_length(random):
    vectors, counts = Network.read(write_network("net.onnx", (1, 200, 40))).embed(random.normal(size=(450, 40)))
    assert counts.tolist() == [150] * 3 and len(vectors) == 3


def test_neither_gain_nor_noise_far_below_the_speech_counts(network, random):
    frames = random.normal(15, 1, (300, 80))
    frames[:, 60:] -= 25
    other = frames - 9
    other[:, 60:] = random.permutation(other[:, 60:])
    np.testing.assert_allclose(network.embed(frames)[0], network.embed(other)[0], atol=1e-3)


@pytest.mark.parametrize(
    "bins,metadata,expected",
    [
        (80, {}, Fbank(num_mel_bins=80)),
        (80, {"framework": "3d-speaker", "sample_rate": "16000", "normalize_samples": "1"}, Fbank(num_mel_bins=80)),
        (40, {"framework": "wespeaker", "sample_rate": "8000"}, Fbank(8000, window_type="hamming", num_mel_bins=40)),
    ],
)
def test_the_model_tells_its_filterbank(bins, metadata, expected):
    assert Network.read(write_network("net.onnx", ("B", "T", bins), metadata)).fbank == expected


@pytest.mark.parametrize(
    "write,cause",
    [
        (lambda path: None, "there is no network"),
        (lambda path: path.write_text("version https://git-lfs"), "not a whole ONNX model"),
        (lambda path: path.write_bytes(b""), "not a whole ONNX model"),
        (lambda path: write_network(path, save_as_external_data=True, location="weights"), "in one file"),
        (lambda path: write_network(path, more_inputs=["length"]), r"takes feats .*, length"),
        (lambda path: write_network(path, ("B", 80, "T")), "no number of bins"),
        (lambda path: write_network(path, metadata={"sample_rate": "16k"}), "sample_rate"),
    ],
)
def test_other_files_are_refused_in_one_line(write, cause):
    write(Path("net.onnx"))
    with pytest.raises(InputError, match=cause) as refusal:
        Network.read(Path("net.onnx"))
    assert "\n" not in str(refusal.value)


def test_without_onnxruntime_the_cure_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="pip install onnxruntime"):
        Network.read(write_network("net.onnx"))

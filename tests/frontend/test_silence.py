"""Digital silence reaches no threshold, mean, delta or statistic."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import kaldi, load, needs_kaldi, sat, write_data

from pykaldi_sat.corpus.frames import FeatureSpec, FrameReader
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.frontend.silence import digital_silence
from pykaldi_sat.kaldi.data_dir import DataDir


@pytest.fixture
def speech(random):
    return (random.normal(size=32000) * np.repeat([3000, 20] * 4, 4000)).astype(np.int16)


def write_audio(speech, level=0):
    """`padded` has half a second of silence before and after. `plain` is the same without."""
    soundfile.write("plain.wav", speech, 16000)
    soundfile.write("padded.wav", np.pad(speech, 7680, constant_values=level), 16000)
    Path("wav.scp").write_text("padded padded.wav\nplain plain.wav\n")


def assert_padding_changes_nothing(tolerance=1e-3):
    sat("process-features", "--voiced-cmn=true", "--cmn-window=100", "--vad=ark:vad", "ark:feats", "ark:frames")
    voiced, frames = load("ark:vad"), load("ark:frames")
    assert 0.4 < voiced["plain"].mean() < 0.6
    np.testing.assert_array_equal(voiced["padded"], np.pad(voiced["plain"], 48))
    np.testing.assert_allclose(frames["padded"], frames["plain"], atol=tolerance)


@pytest.mark.parametrize(
    "command,level,tolerance",
    [
        ("compute-mfcc", 0, 1e-3),
        ("compute-mfcc", -1000, 1e-3),
        ("compute-mfcc --energy-floor=1", 8, 1e-3),
        ("compute-mfcc --htk-compat=true", 0, 1e-3),
        ("compute-mfcc --dither=0.01", 0, 0.1),
        ("compute-lpcc --frame-length=25 --frame-shift=10", 0, 1e-3),
    ],
)
def test_in_our_features(speech, command, level, tolerance):
    write_audio(speech, level)
    sat(*command.split(), "--write-vad=ark:vad", "scp:wav.scp", "ark:feats")
    assert_padding_changes_nothing(tolerance)


@needs_kaldi
@pytest.mark.parametrize("compress,tolerance", [("false", 1e-3), ("true", 1)])
def test_in_kaldis_features(speech, compress, tolerance):
    write_audio(speech)
    kaldi(f"compute-mfcc-feats --dither=0 scp:wav.scp ark:- | copy-feats --compress={compress} ark:- ark:feats")
    sat("compute-vad", "--vad-energy-threshold=7", "ark:feats", "ark:vad")
    assert_padding_changes_nothing(tolerance)


def test_a_vad_from_elsewhere_cannot_let_it_in(speech):
    signals = {"a-plain": speech, "a-padded": np.pad(speech, 8000)}
    data = DataDir(write_data(Path("data"), {key: Mfcc().compute(own)[0] for key, own in signals.items()}))
    plain, padded = FrameReader(data, FeatureSpec.of(data, Processing())).read(signals)
    np.testing.assert_allclose(padded.frames, plain.frames, atol=1e-3)


def test_steady_tones_and_the_faintest_noise_are_not_silence(random):
    for signal in (np.tile([0, 900, 0, -900], 4000), random.integers(0, 2, 16000)):
        assert not digital_silence(Mfcc().compute(signal)[0]).any()

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import lfilter
from support import ROOT, kaldi, load, needs_kaldi, sat, save

from pykaldi_sat.frontend.fbank import Fbank

pytestmark = needs_kaldi


def write_audio(random, rate=16000):
    """Coloured noise that swells and fades, on a DC offset."""
    times = np.arange(int(3.1 * rate)) / rate
    signal = lfilter([1], [1, -1.2, 0.6], random.normal(size=len(times))) * (20 + 2000 * np.sin(4 * times) ** 4) + 50
    soundfile.write("a.wav", signal.astype(np.int16), rate)
    Path("wav.scp").write_text("a a.wav\n")


@pytest.mark.parametrize(
    "options",
    [
        "",
        f"--config={ROOT}/conf/mfcc.conf",
        "--snip-edges=false",
        "--snip-edges=false --frame-length=5 --frame-shift=12.5 --num-mel-bins=8 --num-ceps=8",
        "--use-energy=false --cepstral-lifter=0",
        "--raw-energy=false --energy-floor=1e6",
        "--htk-compat=true --use-energy=false",
        "--htk-compat=true",
        "--round-to-power-of-two=false --preemphasis-coefficient=0 --remove-dc-offset=false",
        *(f"--window-type={name}" for name in ("hamming", "hanning", "sine", "rectangular", "blackman")),
        "--sample-frequency=8000 --allow-downsample=true --high-freq=3700 --num-ceps=20 --snip-edges=false",
        "--sample-frequency=11025 --allow-downsample=true --high-freq=-500",
        "--sample-frequency=22050 --allow-upsample=true --high-freq=7000",
    ],
)
def test_mfcc(random, options):
    write_audio(random)
    sat("compute-mfcc", *options.split(), "scp:wav.scp", "ark:ours.ark")
    expected = load(f"ark:compute-mfcc-feats --dither=0 {options} scp:wav.scp ark:- |")["a"]
    np.testing.assert_allclose(load("ark:ours.ark")["a"], expected, atol=1e-3, strict=True)


@pytest.mark.parametrize(
    "settings",
    [{}, {"num_mel_bins": 80}, {"num_mel_bins": 80, "window_type": "hamming"}, {"num_mel_bins": 40, "high_freq": -400}],
)
def test_fbank(random, settings):
    write_audio(random)
    features, energies = Fbank(**settings).compute(soundfile.read("a.wav", dtype="int16")[0])
    options = " ".join(f"--{name.replace('_', '-')}={value}" for name, value in settings.items())
    expected = load(f"ark:compute-fbank-feats --dither=0 --use-energy=true {options} scp:wav.scp ark:- |")["a"]
    np.testing.assert_allclose(np.column_stack([energies, features]), expected, atol=1e-3, strict=True)


def test_segments_round_to_the_nearest_sample(random):
    write_audio(random, 8000)
    Path("segments").write_text("p a 1.001 2.0263\nq a 2.5 -1\nr a 2.5 3.4\n")
    sat("compute-mfcc", "--sample-frequency=8000", "--segments=segments", "scp:wav.scp", "ark:ours.ark")
    kaldi(
        "extract-segments scp:wav.scp segments ark:- |"
        " compute-mfcc-feats --dither=0 --sample-frequency=8000 ark:- ark:k.ark"
    )
    assert list(load("ark:ours.ark")) == ["p", "q", "r"]
    for key, expected in load("ark:k.ark").items():
        np.testing.assert_allclose(load("ark:ours.ark")[key], expected, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        "--vad-energy-threshold=8",
        "--vad-energy-threshold=8 --vad-frames-context=2",
        "--vad-energy-mean-scale=0.7 --vad-frames-context=5 --vad-proportion-threshold=0.12",
    ],
)
def test_vad(random, options):
    write_audio(random)
    sat("compute-mfcc", *options.split(), "--write-vad=ark:direct.ark", "scp:wav.scp", "ark:feats.ark")
    sat("compute-vad", *options.split(), "ark:feats.ark", "ark:later.ark")
    expected = load(f"ark:compute-vad {options} ark:feats.ark ark:- |")["a"]
    assert 0.2 < expected.mean() < 0.9
    np.testing.assert_array_equal(load("ark:direct.ark")["a"], expected)
    np.testing.assert_array_equal(load("ark:later.ark")["a"], expected)


@pytest.mark.parametrize("order,window,cmn", [(2, 3, 300), (2, 2, 301), (1, 4, 10), (0, 2, 300)])
def test_deltas_cmn_and_selection(random, order, window, cmn):
    features = {
        f"u{count:04d}": random.normal(40, 9, (count, 5)).astype(np.float32) for count in (1, 2, 7, 300, 301, 302, 2000)
    }
    save("ark:feats.ark", features)
    save("ark:vad.ark", {key: (np.arange(len(own)) % 3 < 2).astype(np.float32) for key, own in features.items()})
    deltas = f"--delta-order={order} --delta-window={window}"
    sat(
        "process-features", *deltas.split(), f"--cmn-window={cmn}", "--vad=ark:vad.ark", "ark:feats.ark", "ark:ours.ark"
    )
    kaldi(
        f"add-deltas {deltas} ark:feats.ark ark:- | apply-cmvn-sliding --center=true --cmn-window={cmn}"
        " --min-cmn-window=1 ark:- ark:- | select-voiced-frames ark:- ark:vad.ark ark:k.ark"
    )
    ours, theirs = load("ark:ours.ark"), load("ark:k.ark")
    for key in features:
        np.testing.assert_allclose(ours[key], theirs[key], atol=1e-3, strict=True)

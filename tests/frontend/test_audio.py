import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import load, refusal, sat

from pykaldi_sat.errors import InputError
from pykaldi_sat.frontend.audio import decode_audio

TONE = (8000 * np.sin(np.arange(4000) / 7)).round()


def encoded(samples=TONE, rate=16000, **how):
    stream = io.BytesIO()
    soundfile.write(stream, samples / 32768, rate, **{"format": "WAV", "subtype": "PCM_16"} | how)
    return stream.getvalue()


def wav_scp(content, entry="a file.wav"):
    Path("a file.wav").write_bytes(content)
    Path("wav.scp").write_text(f"a {entry}\n")


@pytest.mark.parametrize(
    "how,tolerance",
    [
        *(({"subtype": subtype}, 1) for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *(({"subtype": subtype}, 256) for subtype in ("PCM_U8", "ULAW", "ALAW")),
        ({"endian": "BIG"}, 1),
        ({"format": "FLAC"}, 1),
        ({"format": "NIST"}, 1),
    ],
)
def test_every_encoding_comes_out_on_the_16_bit_scale(how, tolerance):
    samples, rate = decode_audio(encoded(**how), "x")
    assert rate == 16000
    np.testing.assert_allclose(samples[:, 0], TONE, atol=tolerance)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000])
def test_a_streamed_wav_is_read_to_its_end(size):
    content = encoded()
    assert len(decode_audio(content[:40] + size.to_bytes(4, "little") + content[44:], "x")[0]) == len(TONE)


@pytest.mark.parametrize("how", [{}, {"endian": "BIG"}, {"format": "FLAC"}, {"format": "NIST"}])
def test_cut_audio_is_refused(how):
    content = encoded(**how)
    for size in range(0, len(content) - 2, 37):
        with pytest.raises(InputError, match=r"^x "):
            decode_audio(content[:size], "x")


def test_shorten_is_refused_with_the_cure():
    content = encoded(format="NIST").replace(b"sample_coding -s3 pcm", b"sample_coding -s26 pcm,embedded-shorten-v2.00")
    with pytest.raises(InputError, match=r"pipe in wav\.scp"):
        decode_audio(content, "x")


def test_files_pipes_and_archives_give_the_same_features():
    wav_scp(encoded())
    Path("wav.ark").write_bytes(b"k " + encoded() + b"l " + encoded(TONE[:500]))
    Path("wav.scp").write_text("a a file.wav\nb cat 'a file.wav' |\nc wav.ark:2\n")
    sat("compute-mfcc", "scp:wav.scp", "ark:x.ark")
    features = load("ark:x.ark")
    assert features["a"].shape == (23, 13)
    assert features["a"].tolist() == features["b"].tolist() == features["c"].tolist()


def test_stereo_needs_a_channel_and_gives_the_chosen_one():
    wav_scp(encoded(np.column_stack([TONE / 8, TONE])))
    assert "2 channel(s); choose one" in refusal("compute-mfcc", "scp:wav.scp", "ark:x.ark")
    Path("segments").write_text("left a 0 -1 0\nright a 0 -1 1\n")
    sat("compute-mfcc", "--segments=segments", "scp:wav.scp", "ark:both.ark")
    sat("compute-mfcc", "--channel=1", "scp:wav.scp", "ark:x.ark")
    both = load("ark:both.ark")
    np.testing.assert_allclose(both["right"][:, 0] - both["left"][:, 0], np.log(64), atol=0.01)
    assert load("ark:x.ark")["a"].tolist() == both["right"].tolist()


@pytest.mark.parametrize("samples,frames", [(TONE[:160], 1), (TONE[:0], 1), (np.zeros(4000), 23)])
def test_silence_and_tiny_files_stay_in_the_table_unvoiced(samples, frames):
    wav_scp(encoded(samples))
    log = sat("compute-mfcc", "--write-vad=ark:vad.ark", "scp:wav.scp", "ark:x.ark")
    assert "1 utterance(s) have no voiced frames, first a" in log
    assert load("ark:vad.ark")["a"].tolist() == [0] * frames
    assert np.isfinite(load("ark:x.ark")["a"]).all()


@pytest.mark.parametrize(
    "content,entry,message",
    [
        (encoded(rate=8000), "a file.wav", "8000 Hz but --sample-frequency is 16000"),
        (encoded(), "nowhere.wav", "wav.scp: a (nowhere.wav): No such file"),
        (encoded(), "$(touch ran).wav", "No such file"),
        (encoded(), "cat 'a file.wav'; false |", "wav.scp: a (cat"),
        (b"", "a file.wav", "cannot be decoded"),
        (encoded(np.full(900, np.nan), subtype="FLOAT"), "a file.wav", "NaN"),
    ],
    ids=range(6),
)
def test_bad_audio_is_named(content, entry, message):
    wav_scp(content, entry)
    assert message in refusal("compute-mfcc", "scp:wav.scp", "ark:x.ark")
    assert not Path("x.ark").exists() and not Path("ran").exists()


def test_a_segment_past_the_end_is_refused():
    wav_scp(encoded())
    Path("segments").write_text("late a 0.1 0.8\n")
    assert "lasts 0.25 s, and late runs past" in refusal("compute-mfcc", "--segments=segments", "scp:wav.scp", "ark:x")


def test_a_recording_is_decoded_once_for_all_its_segments():
    wav_scp(encoded(), "echo >>calls; cat 'a file.wav' |")
    Path("segments").write_text("p a 0 0.1\nq a 0.1 0.2\nr a 0 0.2\n")
    assert "done 3 utterances" in sat("compute-mfcc", "--segments=segments", "scp:wav.scp", "ark:x")
    assert Path("calls").read_text() == "\n"


def test_dither_changes_features_the_same_way_every_time():
    wav_scp(encoded())
    for name, dither in (("plain", 0), ("first", 1), ("second", 1)):
        sat("compute-mfcc", f"--dither={dither}", "scp:wav.scp", f"ark:{name}")
    assert Path("first").read_bytes() == Path("second").read_bytes() != Path("plain").read_bytes()

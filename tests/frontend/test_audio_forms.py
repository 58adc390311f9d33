"""Audio whose length or form is not plain is decoded to its true end, or refused."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import needs_converters

from pykaldi_sat.corpus.features import read_recording, recording_info
from pykaldi_sat.errors import InputError
from pykaldi_sat.frontend import audio
from pykaldi_sat.frontend.audio import AudioInfo, audio_info, decode_audio, read_audio

LENGTH = 48000
_TIMES = np.arange(LENGTH)
# It opens with noise, from which a decoder would guess too short a length for a variable bit rate.
SIGNAL = 0.3 * np.sin(_TIMES / 7) * np.sin(_TIMES / 900) + np.random.default_rng(0).normal(0, 0.1, LENGTH) * (
    _TIMES < 2000
)
UNWRITABLE = {"DWVW_12", "MPEG_LAYER_I", "MPEG_LAYER_II", "WAV MPEG_LAYER_III"}
FORMS = [
    (form, subtype)
    for form in sorted(soundfile.available_formats().keys() - {"RAW", "SD2"})  # these keep no header in the file
    for subtype in soundfile.available_subtypes(form)
    if not {subtype, f"{form} {subtype}"} & UNWRITABLE
]
WITHOUT_LENGTH = ("PAF", "PVF", "IRCAM", "XI")  # nothing shows that one of these is cut


def encoded(form="WAV", subtype=None, signal=SIGNAL):
    stream = io.BytesIO()
    soundfile.write(stream, signal, 8000, format=form, subtype=subtype)
    return stream.getvalue()


def output_of(command):
    Path("a.wav").write_bytes(encoded())
    return subprocess.run(["bash", "-c", command], capture_output=True, check=True).stdout


def assert_is_whole(samples, padding=2400):
    """Codecs add a delay and fill their last block."""
    assert LENGTH <= len(samples) <= LENGTH + padding
    end = SIGNAL[-3000:]
    match = np.correlate(samples[LENGTH - 3000 :, 0] / 32768, end).max() / (end @ end)
    assert match == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("form,subtype", FORMS)
def test_every_format_of_libsndfile_is_read_whole_and_refused_if_cut(form, subtype):
    content = encoded(form, subtype)
    Path("x").write_bytes(content)
    samples, rate = read_audio(Path("x"))
    assert_is_whole(samples, padding=500)
    assert audio_info(Path("x")) == AudioInfo(rate, 1, len(samples))
    for share in (0.5, 0.98) if form not in WITHOUT_LENGTH else ():
        with pytest.raises(InputError, match=r"^x .*; (copy the file again|install ffmpeg)"):
            decode_audio(content[: int(share * len(content))], "x")


@needs_converters
@pytest.mark.parametrize(
    "options",
    [
        *("-q:a 4 -f mp3", "-f mp3", "-f mp3 -write_id3v1 1 -metadata title=t", "-f wav -c:a libmp3lame"),
        *("-f wav -rf64 always", "-c:a flac -f oga", "-f mp4 -movflags frag_keyframe+empty_moov"),
        *(f"-f {form}" for form in ("flac", "wav", "w64", "aiff", "au", "caf", "voc", "adts", "matroska")),
    ],
)
def test_what_ffmpeg_streams_is_read_to_its_end(options):
    Path("x").write_bytes(output_of(f"ffmpeg -i a.wav {options} -"))
    samples, rate = read_audio(Path("x"))
    assert_is_whole(samples)
    assert audio_info(Path("x")) == AudioInfo(rate, 1, len(samples))


@needs_converters
@pytest.mark.parametrize("form", ["wav", "aiff", "au", "sph", "flac"])
def test_what_sox_streams_is_read_to_its_end(form):
    content = output_of(f"tail -c +45 a.wav | sox -t s16 -r 8000 -c 1 - -t {form} -")
    np.testing.assert_array_equal(decode_audio(content, "x")[0], decode_audio(encoded(), "x")[0])


def test_a_pipe_may_claim_an_mp3_frame_more_than_it_writes_as_sox_does():
    Path("slightly").write_bytes(encoded()[:-1152])
    Path("much").write_bytes(encoded()[:-20000])
    assert recording_info("cat slightly |", "x") == AudioInfo(8000, 1, LENGTH - 576)
    for entry in ("slightly", "cat much |"):
        with pytest.raises(InputError, match="is cut short"):
            read_recording(entry, "x")


@pytest.mark.parametrize("form", ["WAV", "AIFF", "W64", "FLAC", "OGG", "MP3", "NIST", "AU"])
def test_files_joined_by_cat_are_not_taken_for_the_first(form):
    with pytest.raises(InputError, match="joined by cat"):
        decode_audio(2 * encoded(form), "x")


def test_samples_past_a_stale_size_are_read_but_tags_are_not():
    content = encoded()
    stale = content[:4] + (9036).to_bytes(4, "little") + content[8:40] + (9000).to_bytes(4, "little") + content[44:]
    tails = (b"LIST\0\x08\0\0" + b"x" * 2048, b"TAG" + bytes(125), bytes(3000), b"\n")
    for whole in (stale, *(content + tail for tail in tails)):
        assert len(decode_audio(whole, "x")[0]) == LENGTH


@needs_converters
def test_mp3_with_a_large_tag_and_no_length():
    content = output_of("ffmpeg -i a.wav -q:a 4 -id3v2_version 0 -f mp3 -")
    tag = b"ID3\3\0\0\0\x10\0\0" + bytes(1 << 18)
    assert_is_whole(decode_audio(tag + content + b"APETAGEX" + bytes(24), "x")[0])


@needs_converters
@pytest.mark.parametrize("options", ["x.m4a", "-movflags +faststart x.m4a", "-c:a alac x.m4a", "x.aac", "x.wv"])
def test_other_formats_go_through_ffmpeg_under_any_name(options):
    output_of(f"ffmpeg -i a.wav {options}")
    path = Path(options.split()[-1]).rename("-i concat:$(touch ran):7 |")
    assert_is_whole(read_audio(path)[0])
    assert not Path("ran").exists()
    with pytest.raises(InputError, match=r"^x cannot be decoded \(ffmpeg: \w"):
        decode_audio(path.read_bytes()[: path.stat().st_size * 2 // 3], "x")


@needs_converters
def test_a_playlist_does_not_lead_ffmpeg_to_other_files():
    output_of("ffmpeg -i a.wav x.aac")
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{Path('x.aac').absolute()}\n#EXT-X-ENDLIST\n"
    with pytest.raises(InputError, match="cannot be decoded"):
        decode_audio(playlist.encode(), "x")


def test_without_ffmpeg_the_cure_is_to_install_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="install ffmpeg"):
        decode_audio(b"\0\0\0\x1cftypM4A " + bytes(99), "x")


@pytest.mark.parametrize("form", ["WAV", "FLAC", "NIST"])
def test_a_trustworthy_header_spares_the_decoding(form, monkeypatch):
    Path("x").write_bytes(encoded(form, signal=np.zeros((900, 2))))
    with pytest.raises(InputError, match="nowhere: No such file"):
        audio_info(Path("nowhere"))
    monkeypatch.delattr(audio, "decode_audio")
    assert recording_info("x", "x") == AudioInfo(8000, 2, 900)

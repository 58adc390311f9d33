"""Decoding and resampling audio. Samples are floats on the 16-bit scale, as in Kaldi."""

import math
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from mmap import ACCESS_READ, mmap
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Thread

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.containers import CUT_CURE, after_id3, require_single, with_true_size

FULL_SCALE = 32768
_UNKNOWN_LENGTH = 1 << 62  # libsndfile reports this much or more
_BLOCK_SAMPLES = 1 << 22
_SINC_ZEROS = 6
_FLAC_HEADER = b"fLaC\0\0\0\x22"
_WITH_EXACT_HEADER = ("WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "NIST", "FLAC")
# Of these rare formats, libsndfile logs the length that the header claims and then ignores it.
_LOGGED_LENGTH = {"AVR": "Frames", "MPC2K": "Frames", "MAT4": "Cols", "MAT5": "Cols", "WVE": "Data length"}
# Containers that hold their own audio. A playlist could make ffmpeg open other files.
_FFMPEG_FORMATS = "mov,matroska,aac,ogg,amr,asf,avi,flv,mpeg,mpegts,ac3,eac3,wv,ape,tta,wav,w64,aiff,au,caf,voc,mp3"


@dataclass(frozen=True)
class AudioInfo:
    rate: int
    channels: int
    length: int  # samples in each channel


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        return False  # soundfile would seek after each read, which fails in a FLAC of unknown length and garbles MP3


def decode_audio(data: bytes, where: str, piped: bool = False) -> tuple[np.ndarray, int]:
    """Samples (N, channels) and the sampling rate of a whole audio file, which errors call `where`.

    What libsndfile does not know goes through ffmpeg. `piped` says that a command has just written the data.
    """
    require(data, f"{where} cannot be decoded, as it is empty; copy the file again")
    mended = bytes(with_true_size(data, where, piped))
    try:
        audio = _Stream(BytesIO(mended))
    except soundfile.LibsndfileError as error:
        return decode_audio(_through_ffmpeg(data, where, error.error_string), where)
    with audio:
        if audio.format == "VOC" and abs(31 + int.from_bytes(data[27:30], "little") - len(data)) > 1:
            # libsndfile would take the headers of further blocks for samples.
            return decode_audio(_through_ffmpeg(data, where, "a VOC file that is not one block"), where)
        require_single(audio.format != "FLAC" or data.count(_FLAC_HEADER) < 2, where)
        try:
            if not audio.subtype.startswith("MPEG"):
                return _read_to_end(audio, where), audio.samplerate
            # Of a file without a length header, libsndfile reads only as much as it guesses; of a pipe, everything.
            with _pipe_of(mended[after_id3(mended) :]) as pipe, _Stream(pipe, closefd=False) as stream:
                return _read_to_end(stream, where), stream.samplerate
        except soundfile.LibsndfileError:
            raise InputError(f"{where} is cut short or damaged; {CUT_CURE}") from None


def read_audio(path: Path, where: str = "") -> tuple[np.ndarray, int]:
    """Samples (N, channels) and the sampling rate of a file. Its name is never taken for a pipe or an offset."""
    try:
        return decode_audio(path.read_bytes(), where or str(path))
    except OSError as error:
        raise InputError(f"{where or path}: {error.strerror}; correct the path") from None


def audio_info(path: Path, where: str = "") -> AudioInfo:
    """The rate, channels and length of a file: from its header if that can be trusted, or else by decoding it."""
    if path.is_file():
        with (
            suppress(OSError, ValueError, soundfile.LibsndfileError),  # decoding says what is wrong
            path.open("rb") as file,
            mmap(file.fileno(), 0, access=ACCESS_READ) as data,
        ):
            if with_true_size(data, where or str(path)) is data:
                with _Stream(file.fileno(), closefd=False) as audio:
                    is_exact = audio.format in _WITH_EXACT_HEADER and not audio.subtype.startswith("MPEG")
                    if is_exact and audio.frames < _UNKNOWN_LENGTH:
                        return AudioInfo(audio.samplerate, audio.channels, audio.frames)
    samples, rate = read_audio(path, where)
    return AudioInfo(rate, samples.shape[1], len(samples))


def _read_to_end(audio: _Stream, where: str) -> np.ndarray:
    is_16_bit = audio.subtype == "PCM_16"  # half the memory; floats would be read as zeros this way
    size, blocks = min(audio.frames + 1, _BLOCK_SAMPLES), list[np.ndarray]()
    while not blocks or len(blocks[-1]) == size:
        blocks.append(audio.read(size, dtype="int16" if is_16_bit else "float32", always_2d=True))
    samples = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]

    claimed = audio.frames
    if audio.format in _LOGGED_LENGTH:
        claimed = int([claimed, *re.findall(rf"{_LOGGED_LENGTH[audio.format]}[ :]+(\d+)", audio.extra_info)][-1])
    require(
        len(samples) == claimed or claimed >= _UNKNOWN_LENGTH,
        f"{where} is cut short or damaged, with {len(samples)} samples where it claims {claimed}; {CUT_CURE}",
    )
    if not is_16_bit:
        require(np.isfinite(samples).all(), f"{where} holds NaN or infinite samples; repair or remove it")
        samples *= FULL_SCALE
    return samples


@contextmanager
def _pipe_of(data: bytes) -> Iterator[int]:
    """A file descriptor from which the data can be read once."""
    reading, writing = os.pipe()

    def write() -> None:
        with open(writing, "wb") as stream:  # noqa: PTH123 (a descriptor)
            stream.write(data)

    Thread(target=write, daemon=True).start()
    with open(reading, "rb") as rest:  # noqa: PTH123
        try:
            yield reading
        finally:
            rest.read()  # lets the writer finish


def _through_ffmpeg(data: bytes, where: str, problem: str) -> bytes:
    """The audio as a file that libsndfile reads. ffmpeg sees a copy under another name, and may open nothing else."""
    require(
        shutil.which("ffmpeg"),
        f"{where} cannot be decoded ({problem.rstrip('.')}); install ffmpeg, which adds m4a and other formats",
    )
    with NamedTemporaryFile() as copy:  # MP4 cannot be read from a pipe
        copy.write(data)
        copy.flush()
        source = ["-protocol_whitelist", "file", "-format_whitelist", _FFMPEG_FORMATS, "-i", f"file:{copy.name}"]
        target = ["-map", "0:a", "-codec:a", "pcm_f32be", "-f", "au", "-"]
        command = ["ffmpeg", "-nostdin", "-loglevel", "error", "-xerror", *source, *target]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
    complaint = re.sub(r"^\[.*?\] ", "", complaint.removeprefix(f"file:{copy.name}: "))
    require(
        not (done.returncode or complaint),
        f"{where} cannot be decoded (ffmpeg: {complaint.rstrip('.')}); copy the file again, or convert it to WAV",
    )
    return done.stdout


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Kaldi's Hann-windowed sinc filter, one phase at a time."""
    cutoff = 0.99 * 0.5 * min(rate, new_rate)
    half_width = _SINC_ZEROS / (2 * cutoff)
    reach = math.ceil(half_width * rate) + 1
    step, phases = (value // math.gcd(rate, new_rate) for value in (rate, new_rate))
    output = np.empty(math.ceil(len(samples) * new_rate / rate), np.float32)
    windows = sliding_window_view(np.pad(samples.astype(np.float32), (reach, reach + 1)), 2 * reach + 1)
    for phase in range(min(phases, len(output))):
        nearest = phase * step // phases
        times = (nearest + np.arange(-reach, reach + 1)) / rate - phase / new_rate
        taper = np.where(abs(times) < half_width, 0.5 + 0.5 * np.cos(np.pi * times / half_width), 0)
        kernel = taper * 2 * cutoff * np.sinc(2 * cutoff * times) / rate
        outputs = output[phase::phases]
        outputs[:] = np.einsum("nk,k->n", windows[nearest::step][: len(outputs)], kernel.astype(np.float32))
    return output

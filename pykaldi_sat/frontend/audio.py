"""Decoding and resampling audio. Samples are floats on the 16-bit scale, as in Kaldi."""

import math
import re
from io import BytesIO
from typing import Literal

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from pykaldi_sat.errors import InputError, require

FULL_SCALE = 32768
_UNKNOWN_SIZE = 0x7FFF0000  # a program that writes WAV into a pipe claims about this much or more, or 0
_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"RIFF": "little", b"RIFX": "big"}
_SINC_ZEROS = 6


def decode_audio(data: bytes, where: str) -> tuple[np.ndarray, int]:
    """Samples (N, channels) and the sampling rate."""
    try:
        with soundfile.SoundFile(BytesIO(_with_true_size(data, where))) as audio:
            is_16_bit = audio.subtype == "PCM_16"  # half the memory; floats would be read as zeros this way
            samples = audio.read(dtype="int16" if is_16_bit else "float32", always_2d=True)
            require(len(samples) == audio.frames, f"{where} is cut short; copy the file again")
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{where} cannot be decoded ({error.error_string.rstrip('.')}); convert it to WAV by a pipe in wav.scp"
        ) from None
    if not is_16_bit:
        require(np.isfinite(samples).all(), f"{where} holds NaN or infinite samples; repair or remove it")
        samples *= FULL_SCALE
    return samples, audio.samplerate


def _with_true_size(data: bytes, where: str) -> bytes:
    """libsndfile reads a streamed WAV as empty, and a cut WAV or SPHERE file without a word."""
    if data.startswith(b"NIST_1A") and b"shorten" not in data[:1024]:
        fields = dict(re.findall(rb"(sample_count|channel_count|sample_n_bytes) -\w+ (\d+)", data[:1024]))
        size = math.prod(map(int, fields.values()))
        require(size <= len(data) - 1024, f"{where} is cut short of {size} bytes; copy the file again")
    order = _BYTE_ORDERS.get(data[:4])
    start = 12
    while order and start + 8 <= len(data):
        size = int.from_bytes(data[start + 4 : start + 8], order)
        if data[start : start + 4] == b"data":
            present = len(data) - start - 8
            if size == 0 or size >= max(_UNKNOWN_SIZE, present):
                return data[: start + 4] + present.to_bytes(4, order) + data[start + 8 :]
            require(size <= present, f"{where} is cut short, {present} bytes of {size}; copy the file again")
            break
        start += 8 + size + size % 2
    return data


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

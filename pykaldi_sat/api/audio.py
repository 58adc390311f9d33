"""Audio as Python callers give it: a path, or samples with their rate."""

import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.frontend.audio import FULL_SCALE, read_audio

_CODEC_NOISE = 0.01  # as a share of the energy

Audio = str | os.PathLike | tuple[np.ndarray, int]


def is_audio(value: object) -> bool:
    is_pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Real)
    return is_pair or isinstance(value, str | os.PathLike)


def as_list(audio: Audio | Sequence[Audio]) -> list[Audio]:
    """One recording, or several. What is neither is left for `read_signal` to refuse."""
    are_several = isinstance(audio, Iterable) and not is_audio(audio) and not isinstance(audio, np.ndarray)
    return list(audio) if are_several else [audio]  # type: ignore[list-item, arg-type]


def name_of(audio: Audio) -> str:
    return "the array" if isinstance(audio, tuple) else str(audio)


def read_signal(audio: Audio, channel: int | None) -> tuple[np.ndarray, int, str]:
    """Mono samples on the 16-bit scale, their rate, and a name for errors."""
    require(is_audio(audio), "audio must be a path, or a pair (samples, rate) as soundfile.read returns")
    where = name_of(audio)
    if isinstance(audio, tuple):
        samples, rate = on_16_bit_scale(np.asarray(audio[0])), int(audio[1])
        require(
            rate > 0 and (samples.ndim == 1 or (samples.ndim == 2 and not 0 < len(samples) < samples.shape[1])),
            f"{where} has the shape {samples.shape}, and needs (samples,) or (samples, channels), and a rate above 0",
        )
        samples = samples[:, None] if samples.ndim == 1 else samples
    else:
        samples, rate = read_audio(Path(audio))
    channels = samples.shape[1]
    if channel is None and (channels == 1 or _is_mono(samples)):
        channel = 0
    require(
        channel is not None and 0 <= channel < channels,
        f"{where} has {channels} channel(s); choose one, counting from 0, with --channel or, in Python, channel=",
    )
    return samples[:, channel], rate, where


def _is_mono(samples: np.ndarray) -> bool:
    """Whether the channels (N, channels) are one signal, but for what a lossy codec adds."""
    first = samples[:, :1].astype(np.float32)
    return bool((np.square(samples - first).sum(axis=0) <= _CODEC_NOISE * np.square(first).sum()).all())


def on_16_bit_scale(samples: np.ndarray) -> np.ndarray:
    if samples.dtype == np.int16:
        return samples
    is_in_range = samples.dtype.kind == "f" and abs(samples).max(initial=0) < 2
    require(is_in_range, "samples must be int16, or finite floats within -1 and 1")
    return (samples * FULL_SCALE).astype(np.float32)

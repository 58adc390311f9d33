"""Simulated copies of a data directory's sessions: each is a further session of its speaker, in another channel."""

import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from pykaldi_sat.corpus.features import AudioReader
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.audio import read_audio, resample
from pykaldi_sat.frontend.simulation import Simulator
from pykaldi_sat.kaldi.data_dir import DataDir, write_speakers
from pykaldi_sat.kaldi.text import to_bytes, write_map

_VOICES, _VOICE_SECONDS = 24, 10
_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aif", ".aiff", ".sph")


@dataclass(frozen=True)
class Sources:
    """What simulated channels are drawn from, beside our own rooms and noises."""

    noise_dir: Annotated[Path | None, "a folder of your own noises, for half of the simulated ones"] = None
    rir_dir: Annotated[Path | None, "a folder of your own impulse responses, for half of the simulated rooms"] = None
    simulation_seed: Annotated[int, "another gives other channels"] = 0

    def __post_init__(self) -> None:
        require(self.simulation_seed >= 0, "--simulation-seed cannot be negative")

    def files(self) -> list[Path]:
        """All the user's audio, which results depend on."""
        return _audio_in(self.noise_dir) + _audio_in(self.rir_dir)

    def simulator(self, data: DataDir, rate: int) -> Simulator:
        """For audio at `rate` Hz. Its babble is of utterances in `data`."""
        reader = AudioReader(data)
        keys = sorted(random.Random(0).sample(data.utterances, min(_VOICES, len(data.utterances))))
        voices = [resampled(own[: _VOICE_SECONDS * was], was, rate) for own, was, _ in map(reader.read, keys)]
        noises, rooms = (_AudioFiles(_audio_in(folder), rate) for folder in (self.noise_dir, self.rir_dir))
        return Simulator(rate, [own for own in voices if own.any()], noises, rooms)

    def generator(self, *names: object) -> np.random.Generator:
        """Seeded by the `names`, so that a draw depends neither on the jobs nor on the other draws."""
        return np.random.default_rng([self.simulation_seed, *(zlib.crc32(to_bytes(str(name))) for name in names)])


def copy_name(original: str, number: int) -> str:
    """Of an utterance or a session. It sorts beside the original, as Kaldi wants."""
    return f"{original}-sim{number}"


def write_labels(data: DataDir, target: Path, copies: Mapping[str, tuple[str, int]]) -> None:
    """The speakers and sessions of `data` and of its `copies`, each of which has its original utterance and number."""
    origins, uniq = {key: (key, 0) for key in data.utterances} | dict(copies), data.optional_map("utt2uniq")
    sessions = {key: data.utt2session[own] for key, (own, _) in origins.items()}
    sessions |= {key: copy_name(sessions[key], number) for key, (_, number) in copies.items()}
    write_speakers(target, {key: data.utt2spk[own] for key, (own, _) in origins.items()})
    write_map(target / "utt2session", sessions)
    write_map(target / "utt2uniq", {key: uniq.get(own, own) for key, (own, _) in origins.items()})
    for name, table in (("spk2gender", data.sexes), ("spk2person", data.has("spk2person") and data.people)):
        (target / name).unlink(missing_ok=True)
        if table:
            write_map(target / name, table)


def resampled(samples: np.ndarray, rate: int, wanted: int) -> np.ndarray:
    return samples if rate == wanted else resample(samples, rate, wanted)


def joined_audio(signals: Iterator[tuple[np.ndarray, int, str]], rate: int, seconds: float) -> np.ndarray:
    """What an `AudioReader` read, end to end at `rate` Hz. No more is taken once there are `seconds`."""
    parts, wanted = [], round(seconds * rate)
    for samples, was, _ in signals:
        parts.append(resampled(samples[: round(seconds * was)], was, rate))
        if sum(map(len, parts)) >= wanted:
            break
    return np.concatenate(parts)[:wanted]


def spread(length: int, size: int, number: int, count: int) -> slice:
    """The `number`th of `count` stretches of `size` that are spread evenly over `length`."""
    start = max(0, length - size) * (2 * number + 1) // (2 * count)
    return slice(start, start + size)


def _audio_in(folder: Path | None) -> list[Path]:
    if not folder:
        return []
    require(folder.is_dir(), f"{folder} is not a folder; give one that holds audio files")
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in _SUFFIXES and path.is_file())
    require(paths, f"{folder} holds no audio ({' '.join(_SUFFIXES)}); add some, or leave the folder out")
    return paths


class _AudioFiles(Sequence[np.ndarray]):
    """The first channel of each, read when it is drawn, since a folder may hold hours."""

    def __init__(self, paths: Sequence[Path], rate: int) -> None:
        self._paths, self._rate = paths, rate

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: Any) -> Any:
        samples, rate = read_audio(self._paths[index])
        require(samples[:, 0].any(), f"{self._paths[index]} is silent; remove it")
        return resampled(samples[:, 0], rate, self._rate)

"""Data directories whose audio has passed through simulated channels, and is stored for any program to read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

import numpy as np
import soundfile

from pykaldi_sat.corpus.augmentation import Sources, copy_name, write_labels
from pykaldi_sat.corpus.features import AudioReader
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import read_map, to_bytes, write_map

_OWN_MARK = ".simulate_channels.begun"  # the step leaves it, so what lies beside it is ours to replace


@dataclass(frozen=True)
class Treatment:
    """How channels are drawn."""

    name: str  # seeds the draws
    kinds: tuple[str, ...] | None = None  # their parts, from frontend.simulation.KINDS; unset, a random choice
    is_shared: bool = False  # one channel for all sessions
    gain: float = 1.0


def write_copies(data: DataDir, target: Path, copies: int, sources: Sources, jobs: Jobs) -> None:
    """Makes `target` hold all of `data`, and `copies` of each session as further sessions. Audio goes to target/wav."""
    require(copies >= 1, "--copies must be at least 1")
    treatments = [Treatment(copy_name("", number)) for number in range(1, copies + 1)]
    with _step(data, target, treatments, sources, jobs) as step:
        if step.is_done:
            return
        written = list(step.stream("simulate", partial(_write_shard, data, target, treatments, sources)))
        origins = {copy_name(key, number): (key, number) for key in data.utterances for number in range(1, copies + 1)}
        audio = read_map(data.path / "wav.scp")
        clash = min(origins.keys() & {*audio, *data.utterances}, default=None)
        require(not clash, f"{data.path} already has the copy {clash}; give the original data, with more --copies")
        write_labels(data, target, origins)
        (target / "segments").unlink(missing_ok=True)
        if data.has("segments"):
            rows = {key: f"{key} 0 {seconds:.4f}" for key, _, seconds in written}
            write_map(target / "segments", read_map(data.path / "segments") | rows)
        write_map(target / "wav.scp", audio | {key: path for key, path, _ in written})


def write_treated(data: DataDir, target: Path, treatment: Treatment, sources: Sources, jobs: Jobs) -> None:
    """Makes `target` hold the utterances of `data`, under the same keys, after the `treatment`."""
    with _step(data, target, [treatment], sources, jobs) as step:
        if not step.is_done:
            written = step.stream("simulate", partial(_write_shard, data, target, [treatment], sources))
            write_labels(data, target, {})
            write_map(target / "wav.scp", {key.removesuffix(treatment.name): path for key, path, _ in written})


def _step(data: DataDir, target: Path, treatments: Sequence[Treatment], sources: Sources, jobs: Jobs) -> Step:
    require(data.has("wav.scp"), f"{data.path} has no wav.scp; channels can only be simulated on audio")
    is_free = (target / _OWN_MARK).exists() or not any(target.glob("[!.]*"))
    require(is_free and target.resolve() != data.path.resolve(), f"{target} holds other files; give a new directory")
    require(not (target / "feats.scp").exists(), f"{target} has features, which would go stale; give a new directory")
    inputs = [data.path, data.tables("wav.scp"), data.session_names, treatments, sources, sources.files()]
    return Step("simulate_channels", target, jobs, inputs, [target / "wav.scp"])


def _write_shard(
    data: DataDir, target: Path, treatments: Sequence[Treatment], sources: Sources, shard: Shard
) -> Iterator[tuple[str, Path, float]]:
    """The name, the file and the seconds of each utterance after each treatment. A session keeps one channel."""
    reader, simulator_at = AudioReader(data), cache(partial(sources.simulator, data))
    for session, unit in with_progress(shard.of(list(data.units("session").items()))):
        for key in unit.utterances:
            samples, rate, _ = reader.read(key)
            for own in treatments:
                channel = simulator_at(rate).draw(sources.generator(own.name, own.is_shared or session), own.kinds)
                heard = own.gain * channel.apply(samples, sources.generator(own.name, key, "noise"))
                path, encoded = target.absolute() / "wav" / f"{quote(to_bytes(key + own.name), '')}.wav", BytesIO()
                soundfile.write(encoded, np.rint(heard).astype(np.int16), rate, format="WAV")
                with open_output(path) as stream:
                    stream.write(encoded.getbuffer())
                yield key + own.name, path, len(heard) / rate

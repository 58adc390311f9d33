"""From wav.scp to tables of features and voice activity."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.corpus.frames import Detector, as_voiced, check_finite
from pykaldi_sat.corpus.front_ends import describe, record_beside
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.audio import AudioInfo, audio_info, decode_audio, resample
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.frontend.robust import RobustCepstra
from pykaldi_sat.frontend.silence import digital_silence
from pykaldi_sat.frontend.spectrum import Spectrum
from pykaldi_sat.frontend.speech import Sound, SpeechDetection
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Segment, read_segments
from pykaldi_sat.kaldi.encoding import Decoder, Encoder
from pykaldi_sat.kaldi.specifiers import Rspecifier, Wspecifier
from pykaldi_sat.kaldi.streams import is_file_name, open_input, split_offset
from pykaldi_sat.kaldi.tables import Lookup, read_table, tolerated, write_table
from pykaldi_sat.kaldi.text import read_map, to_bytes, write_json, write_map

log = logging.getLogger(__name__)

_MAX_OVERSHOOT_SECONDS = 0.5  # as Kaldi's extract-segments


@dataclass(frozen=True)
class AudioOptions:
    segments: Annotated[Path | None, "a segments file; each recording is decoded once"] = None


@dataclass(frozen=True)
class Outputs:
    write_vad: Annotated[str | None, "wspecifier for voice activity"] = None
    write_num_frames: Annotated[Path | None, "file for the frames in each utterance"] = None
    compress: Annotated[bool, "store features in Kaldi's lossy form"] = False


def read_recording(entry: str, where: str) -> tuple[np.ndarray, int]:
    """Samples (N, channels) and rate of one wav.scp entry."""
    try:
        with open_input(entry) as stream:
            head = stream.read(8)
            in_archive = is_file_name(entry) and split_offset(entry)[1] and head.startswith(b"RIFF")
            data = head + stream.read(int.from_bytes(head[4:], "little") if in_archive else -1)
    except OSError as error:
        raise InputError(f"{where}: {error.strerror}; correct the path") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return decode_audio(data, where, piped=not is_file_name(entry))


class AudioReader:
    """The samples of utterances. A recording is decoded once for a run of its segments."""

    def __init__(self, data: DataDir, channel: int = Framing.channel) -> None:
        self._data, self._entries, self._channel = data, data.optional_map("wav.scp"), channel
        self._last: tuple[str, np.ndarray, int] | None = None

    def read(self, key: str) -> tuple[np.ndarray, int, str]:
        """Mono samples on the 16-bit scale, their rate, and how errors should name them."""
        segment, table = self._data.segments[key], self._data.path / "wav.scp"
        require(segment.recording in self._entries, f"{table} lacks {segment.recording}, which {key} needs; add it")
        entry = self._entries[segment.recording]
        where = f"{table}: {segment.recording} ({entry})"
        if not self._last or self._last[0] != entry:
            self._last = entry, *read_recording(entry, where)
        _, samples, rate = self._last
        return cut_segment(samples, rate, key, segment, self._channel, where), rate, where


def recording_info(entry: str, where: str) -> AudioInfo:
    """The rate, channels and length of one wav.scp entry. A pipe is run; of most files, only the header is read."""
    if is_file_name(entry) and not split_offset(entry)[1]:
        return audio_info(Path(entry), where)
    samples, rate = read_recording(entry, where)
    return AudioInfo(rate, samples.shape[1], len(samples))


def detect_speech(
    signal: np.ndarray, cepstra: Framing, vad: Detector, seed: int = 0, sound: Sound | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Features, and whether each frame is voiced. Audio shorter than a frame gives one that is not.

    `sound` is that of the signal, if other front ends share it.
    """
    if not cepstra.num_frames(len(signal)):  # Kaldi allows no empty utterance, and dropping it would lose its trials
        return cepstra.compute(np.zeros(cepstra.length + cepstra.shift))[0][:1], np.zeros(1, bool)
    sound = sound or Sound(signal, Spectrum.of(cepstra))
    if isinstance(cepstra, RobustCepstra):
        require(isinstance(vad, SpeechDetection), "cepstra that ignore gain have no energy for Kaldi's VAD; use speech")
        features = cepstra.of(sound)
    else:
        features, energies = cepstra.compute(signal, seed)
    if isinstance(vad, SpeechDetection):
        return features, vad.speech_in(sound) & ~digital_silence(features)
    return features, vad.voiced(energies, digital_silence(features))


def compute_features(
    wav: str, features: str, audio: AudioOptions, cepstra: Framing, vad: Detector, outputs: Outputs, shard: Shard
) -> None:
    source = Rspecifier.parse(wav)
    require(source.is_script, f"audio is read from scp:wav.scp, not from '{wav}'")
    entries = read_map(source.name)
    segments = read_segments(audio.segments) if audio.segments else {key: Segment(key) for key in entries}
    by_recording: dict[str, dict[str, Segment]] = defaultdict(dict)
    for key, segment in segments.items():
        require(segment.recording in entries, f"{source.name} lacks {segment.recording}, which {key} needs; add it")
        by_recording[segment.recording][key] = segment
    recordings = shard.of(list(by_recording))

    def computed() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for recording in with_progress(recordings):
            where = f"{source.name}: {recording} ({entries[recording]})"
            with tolerated(source.permissive):
                samples, rate = read_recording(entries[recording], where)
                for key, segment in by_recording[recording].items():
                    signal = _at_rate(
                        cut_segment(samples, rate, key, segment, cepstra.channel, where), rate, cepstra, where
                    )
                    yield key, *detect_speech(signal, cepstra, vad, zlib.crc32(to_bytes(key)))

    archive = Wspecifier.parse(features).archive
    if archive and is_file_name(archive) and not archive.startswith("/dev/"):
        write_json(record_beside(archive), describe(cepstra))
    write_features(computed(), features, outputs, sum(len(by_recording[recording]) for recording in recordings))


def write_features(
    utterances: Iterable[tuple[str, np.ndarray, np.ndarray]], features: str | None, outputs: Outputs, expected: int = 0
) -> None:
    """Each utterance is a key, its features and whether each frame is voiced."""
    lengths, silent = {}, []
    with ExitStack() as tables:
        encode = Encoder.compressed_matrix if outputs.compress else Encoder.array
        write_matrix = features and tables.enter_context(write_table(features, encode))
        write_vad = outputs.write_vad and tables.enter_context(write_table(outputs.write_vad))
        for key, values, voiced in utterances:
            lengths[key] = len(values)
            if write_matrix:
                write_matrix(key, values)
            if write_vad:
                write_vad(key, voiced)
                silent += [] if voiced.any() else [key]
    if outputs.write_num_frames:
        write_map(outputs.write_num_frames, lengths)
    if silent:
        log.warning("%d utterance(s) have no voiced frames, first %s", len(silent), silent[0])
    log.info("done %d utterances, skipped %d", len(lengths), max(0, expected - len(lengths)))


def cut_segment(samples: np.ndarray, rate: int, key: str, segment: Segment, channel: int, where: str) -> np.ndarray:
    count, channels = samples.shape
    channel = channel if segment.channel is None else segment.channel
    require(
        0 <= channel < channels or (channel == -1 and channels == 1),
        f"{where} has {channels} channel(s); choose one, counting from 0, with --channel in the front end's options,"
        " a fifth field in segments, or a pipe in wav.scp",
    )
    require(
        max(segment.start, segment.end) <= count / rate + _MAX_OVERSHOOT_SECONDS,
        f"{where} lasts {count / rate:.2f} s, and {key} runs past its end; correct the times in segments",
    )
    end = count if segment.end == -1 else int(segment.end * rate + 0.5)
    return samples[int(segment.start * rate + 0.5) : end, channel]


def _at_rate(signal: np.ndarray, rate: int, cepstra: Framing, where: str) -> np.ndarray:
    wanted = round(cepstra.sample_frequency)
    if rate == wanted:
        return signal
    allowed, option = (cepstra.allow_downsample, "down") if rate > wanted else (cepstra.allow_upsample, "up")
    require(
        allowed,
        f"{where} is sampled at {rate} Hz but --sample-frequency is {wanted};"
        f" change that, or add --allow-{option}sample=true, in the front end's options (such as conf/mfcc.conf)",
    )
    return resample(signal, rate, wanted)


def voiced_by_energy(features: np.ndarray, vad: Detector) -> np.ndarray:
    """(T,) from features (T, D) whose first column is the log energy."""
    return vad.voiced(features[:, :1].ravel(), digital_silence(features))


def compute_vad(features: str, vad: Detector, outputs: Outputs, shard: Shard) -> None:
    own = islice(read_features(features), shard.job - 1, None, shard.num_jobs)
    write_features(((key, values, voiced_by_energy(values, vad)) for key, values in own), None, outputs)


def read_features(rspecifier: str) -> Iterator[tuple[str, np.ndarray]]:
    for key, features in read_table(rspecifier, Decoder.matrix):
        yield key, check_finite(features, f"{rspecifier}: {key}")


def process_features(source: str, target: str, processing: Processing, vad: str | None, compress: bool) -> None:
    decisions = Lookup(vad, Decoder.vector) if vad else None

    def processed() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for key, features in read_features(source):
            own = decisions.pop(key) if decisions else np.ones(len(features))
            require(own is not None, f"{vad} has no entry for {key}; compute the VAD again")
            voiced = as_voiced(own, len(features), f"{vad}: {key}")
            yield key, processing.apply(features, voiced), voiced

    write_features(processed(), target, Outputs(compress=compress))

"""A seeded source-filter synthesiser, and the small corpus that the recipe runs on when given no other.

A phone is a set of formants and a source. A speaker has a pitch, a length of vocal tract and a way of saying each
phone. A session has a channel, which adds a constant to the cepstra, and noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.experiments.protocol import ProtocolWriter, Session, write_recording
from pykaldi_sat.jobs.launcher import Launcher
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.text import write_lines

RATE = 16000
_FFT_SIZE = 4096  # holds the longest phone and its ringing
_FREQUENCIES = np.fft.rfftfreq(_FFT_SIZE, 1 / RATE)
_NUM_PHONES, _NUM_FRICATIVES = 24, 5
_FORMANT_RANGES = (280, 900, 2400, 3400, 4600), (850, 2300, 3200, 4200, 6200)
_PHONES_AN_UTTERANCE = 24
_PAUSE_SAMPLES = 2400
_CHANNEL_DB, _RIPPLES = 0.75, 6

Biased = Literal["all", "enrolment", "balanced", "none"]  # balanced: as enrolment, and the channels sum to zero


@dataclass(frozen=True)
class Corpus:
    train_speakers: int = 40
    eval_speakers: int = 12
    sessions: Annotated[int, "of each speaker"] = 3
    utterances: Annotated[int, "in each session, each of about 2.7 s"] = 8
    biased: Annotated[Biased, "the sessions with a channel; multi1 tests the first and enrols on the others"] = "all"
    seed: int = 0

    def __post_init__(self) -> None:
        require(
            min(self.train_speakers, self.eval_speakers, self.sessions, self.utterances) > 0, "sizes must be positive"
        )


@dataclass(frozen=True)
class Voice:
    pitch: float
    formants: np.ndarray  # (phones, 5)

    @classmethod
    def draw(cls, language: np.ndarray, sex: str, random: np.random.Generator) -> Voice:
        pitch, scale = (200, 1.08) if sex == "f" else (115, 0.94)
        deviations = random.normal(0, 0.02) + random.normal(0, 0.02, 5) + random.normal(0, 0.04, language.shape)
        return cls(pitch * np.exp(random.normal(0, 0.08)), language * scale * np.exp(deviations))

    def say(self, phone: int, length: int, random: np.random.Generator) -> np.ndarray:
        """The spectrum of one phone of `length` samples, at unit power. No two takes are alike."""
        formants = self.formants[phone] * np.exp(random.normal(0, 0.04, 5))
        source = random.normal(0, 0.02, length)
        if phone < _NUM_FRICATIVES:
            formants, gain = formants[2:], 0.3
        else:
            source[np.arange(0, length - 1, RATE / (self.pitch * np.exp(random.normal(0, 0.08)))).astype(int)] += 1
            gain = 1.0
        ratios = (_FREQUENCIES / formants[:, None]).astype(np.float32)
        resonances = 1 / (1 - ratios**2 + 0.1j * ratios)
        spectrum = np.fft.rfft(source, _FFT_SIZE) * resonances.sum(axis=0)
        return spectrum * gain * np.sqrt(length * _FFT_SIZE / 2) / np.linalg.norm(spectrum)


def record(
    voice: Voice, corpus: Corpus, random: np.random.Generator, channel: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One session: its samples, and the phones (utterances, P) with their edges in samples (utterances, P + 1).

    `channel` holds the depths in dB of ripples across the mel scale.
    """
    warped = np.log1p(_FREQUENCIES / 700) / np.log1p(RATE / 1400)
    response = 10 ** (channel / 20 @ np.cos(np.pi * np.outer(1 + np.arange(len(channel)), warped)))
    shape = corpus.utterances, _PHONES_AN_UTTERANCE
    phones = random.integers(1, _NUM_PHONES, shape).cumsum(axis=1) % _NUM_PHONES  # never the same one twice
    lengths = np.column_stack([np.full(len(phones), 2 * _PAUSE_SAMPLES), random.integers(960, 2240, shape)])
    edges = lengths.cumsum().reshape(lengths.shape) - _PAUSE_SAMPLES
    samples = random.normal(0, 0.0002, edges.max() + _FFT_SIZE)
    for phone, start, end in zip(phones.ravel().tolist(), edges[:, :-1].ravel(), edges[:, 1:].ravel(), strict=True):
        samples[start : start + _FFT_SIZE] += 0.04 * np.fft.irfft(voice.say(phone, end - start, random) * response)
    return samples.clip(-1, 1), phones, edges


def speakers(corpus: Corpus) -> Iterator[tuple[str, str, Voice, np.random.Generator]]:
    language = np.random.default_rng(corpus.seed).uniform(*_FORMANT_RANGES, (_NUM_PHONES, 5))
    for side, (prefix, count) in enumerate((("train", corpus.train_speakers), ("eval", corpus.eval_speakers))):
        for number in range(count):
            sex, random = "fm"[number % 2], np.random.default_rng([corpus.seed, side + 1, number])
            yield f"{prefix}{number:03d}", sex, Voice.draw(language, sex, random), random


def _channels(corpus: Corpus, random: np.random.Generator) -> np.ndarray:
    """(sessions, ripples)"""
    channels = random.normal(0, _CHANNEL_DB, (corpus.sessions, _RIPPLES)) * (corpus.biased != "none")
    if corpus.biased != "all":
        channels[0] = 0
    if corpus.biased == "balanced" and corpus.sessions > 1:
        channels[1:] -= channels[1:].mean(axis=0)
    return channels


def _write_sessions(directory: Path, corpus: Corpus, shard: Shard) -> Iterator[tuple[Session, str, str, list[str]]]:
    """Each session of this job's speakers, with its sex, its wav.scp entry and its lines of the CTM."""
    for speaker, sex, voice, random in with_progress(shard.of(list(speakers(corpus)))):
        for number, channel in enumerate(_channels(corpus, random), 1):
            name, ctm = f"{speaker}-{number}", []
            samples, phones, edges = record(voice, corpus, random, channel)
            times = edges / RATE
            for own, row in zip(phones, times, strict=True):
                ctm += [f"{name} 1 {a:.4f} {b - a:.4f} p{p}" for p, a, b in zip(own, row[:-1], row[1:], strict=True)]
            spans = times[:, [0, -1]] + np.array([-1, 1]) * _PAUSE_SAMPLES / RATE
            session = Session(name, speaker, [(f"{name}-{k:02d}", a, b) for k, (a, b) in enumerate(spans.tolist())])
            yield session, sex, write_recording(directory, name, samples, RATE), ctm


def write_corpus(directory: Path, corpus: Corpus, launcher: Launcher | None = None) -> None:
    """Writes the audio, the protocol, and the true phone boundaries as phones.ctm."""
    task = partial(_write_sessions, directory, corpus)
    written = sorted(launcher.stream("synthesise", task) if launcher else task(Shard()), key=lambda own: own[0].name)
    audio, sexes, sessions, ctm = {}, {}, [], []
    for session, sex, entry, lines in written:
        sexes[session.person], audio[session.name] = sex, entry
        sessions.append(session)
        ctm += lines
    write_lines(directory / "phones.ctm", ctm)
    write_lines(directory / "synthetic", ["This corpus is synthetic audio, not speech."])

    writer = ProtocolWriter(directory, audio, sexes)
    train, evaluated = ([s for s in sessions if s.name.startswith(prefix)] for prefix in ("train", "eval"))
    writer.write_data("train", [s.clip(*utterance, s.person) for s in train for utterance in s.utterances])
    writer.add_duration_conditions(evaluated, ("10-10", "10-2"))
    writer.add_multi_session_conditions(evaluated, rotations=1)
    writer.finish()

"""The voiced, processed frames of a data directory, checked against what a model was trained on."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.front_ends import FrontEnd, check_same, front_end_of
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.frontend.silence import digital_silence
from pykaldi_sat.frontend.speech import Sound, SpeechDetection
from pykaldi_sat.frontend.vad import Vad
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import Script

log = logging.getLogger(__name__)

Detector = Vad | SpeechDetection
Segmenter = Callable[[str, np.ndarray, np.ndarray], np.ndarray]  # key, raw features, voiced: a label for each frame


@dataclass(frozen=True)
class Speech:
    """One recording's static features, and which frames are speech."""

    features: np.ndarray  # (T, D)
    voiced: np.ndarray  # (T,)
    front_end: FrontEnd | None = None  # how the features were made, if that is known
    vad: Detector | None = None  # the same for `voiced`
    segments: np.ndarray | None = None  # (T,) each frame's within-session segment, if given from outside
    sound: Sound | None = None  # the audio, if the features were made of it just now


@dataclass(frozen=True)
class Utterance:
    key: str
    frames: np.ndarray  # (voiced frames, D)
    voiced: np.ndarray  # (all frames,)
    labels: np.ndarray | None  # (voiced frames,) their segment, if a segmenter was given


@dataclass(frozen=True)
class FeatureSpec:
    """The frames that a model takes."""

    dimension: int  # before deltas
    front_end: FrontEnd | None
    processing: Processing
    source: Path = field(compare=False)  # whom errors name

    @classmethod
    def of(cls, data: DataDir, processing: Processing) -> FeatureSpec:
        features = _table(data, "feats.scp", Decoder.matrix)
        dimension = next((features[key].shape[1] for key in data.utterances if features[key].size), 0)
        require(dimension, f"{features.name} holds no frames; make the features again")
        return cls(dimension, front_end_of(data.path), processing, data.path)

    @property
    def processed_dimension(self) -> int:
        return self.dimension * (self.processing.delta_order + 1)

    def completed_by(self, data: DataDir) -> FeatureSpec:
        """Kaldi's UBMs do not record their front end, so the first data that they meet does."""
        return replace(self, front_end=self.front_end or front_end_of(data.path))

    def utterance(self, key: str, speech: Speech, segmenter: Segmenter | None = None) -> Utterance:
        """The voiced frames with their deltas and normalisation."""
        labels = speech.segments
        if labels is None and segmenter:
            labels = segmenter(key, speech.features, speech.voiced)
        frames = self.processing.apply(speech.features, speech.voiced)
        return Utterance(key, frames, speech.voiced, None if labels is None else labels[speech.voiced])

    def check_same(self, other: FeatureSpec) -> None:
        check_same(self.front_end, self.source, other.front_end, other.source)
        check_same(asdict(self.processing), self.source, asdict(other.processing), other.source)
        other.check_dimension(self.dimension, self.source)

    def check_dimension(self, dimension: int, where: object) -> None:
        if dimension != self.dimension:
            raise InputError(
                f"{where} has features of dimension {dimension} but {self.source} has {self.dimension};"
                " make both with the same front end"
            )


def _table(data: DataDir, name: str, decode: Callable[[Decoder], np.ndarray]) -> Script:
    require(data.has(name), f"{data.path} has no {name}; run make_features.sh, with --keep-features true to add a VAD")
    return Script(data.path / name, decode)


def check_finite(features: np.ndarray, where: str) -> np.ndarray:
    if np.count_nonzero(np.isfinite(features)) < features.size:
        frame = np.argmin(np.isfinite(features).all(axis=1))
        raise InputError(f"{where}: frame {frame} is NaN or infinite; make its features again, or remove it")
    return features


def as_voiced(decisions: np.ndarray, num_frames: int | None, where: str) -> np.ndarray:
    if num_frames not in (None, len(decisions)):
        raise InputError(f"{where} has {len(decisions)} decisions for {num_frames} frames; compute the VAD again")
    voiced = decisions == 1
    if np.count_nonzero(decisions) != np.count_nonzero(voiced):
        raise InputError(f"{where} holds values other than 0 and 1; compute the VAD again")
    return voiced


class VadReader:
    def __init__(self, data: DataDir) -> None:
        self._vad = _table(data, "vad.scp", Decoder.vector)

    def voiced(self, key: str, num_frames: int | None = None) -> np.ndarray:
        return as_voiced(self._vad[key], num_frames, f"{self._vad.name}: {key}")


class FeatureReader:
    """The matrices of feats.scp, checked against `spec`."""

    def __init__(self, data: DataDir, spec: FeatureSpec) -> None:
        self._features, self._spec = _table(data, "feats.scp", Decoder.matrix), spec
        front_end = front_end_of(data.path, self._features.entries.values())
        check_same(spec.front_end, spec.source, front_end, data.path)
        if bool(spec.front_end) != bool(front_end):
            log.warning(
                "only one of %s and %s records its front end (conf/mfcc.conf); make sure they agree",
                spec.source,
                data.path,
            )

    def raw(self, key: str) -> np.ndarray:
        features, where = self._features[key], f"{self._features.name}: {key}"
        if not features.size:
            return np.zeros((0, self._spec.dimension), np.float32)
        self._spec.check_dimension(features.shape[1], where)
        return check_finite(features, where)


class FrameReader(FeatureReader):
    """Without `needs_vad`, all frames of data that has no vad.scp are voiced."""

    def __init__(
        self, data: DataDir, spec: FeatureSpec, segmenter: Segmenter | None = None, needs_vad: bool = True
    ) -> None:
        super().__init__(data, spec)
        self._segmenter, self._vad = segmenter, VadReader(data) if needs_vad or data.has("vad.scp") else None

    def __getitem__(self, key: str) -> Utterance:
        raw = self.raw(key)
        voiced = self._vad.voiced(key, len(raw)) if self._vad else np.ones(len(raw), bool)
        return self._spec.utterance(key, Speech(raw, voiced & ~digital_silence(raw)), self._segmenter)

    def read(self, keys: Iterable[str]) -> Iterator[Utterance]:
        return map(self.__getitem__, keys)

    def sessions(self, unit: Unit) -> list[list[np.ndarray]]:
        """For each session, the frames of its utterances that have any."""
        return [[u.frames for u in self.read(keys) if len(u.frames)] for keys in unit.sessions.values()]

"""The embedding family: vectors from a speaker network or from Kaldi, under a model of speakers and sessions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.frames import FeatureSpec, Speech
from pykaldi_sat.corpus.front_ends import describe
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.embedding.model import VectorModel, directions, log_likelihood_ratios, summed
from pykaldi_sat.embedding.network import Network
from pykaldi_sat.embedding.training import Session, train_vector_model
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.fbank import Fbank
from pykaldi_sat.frontend.framing import WindowType
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.systems.embedding_parts import background_parts, parts_of
from pykaldi_sat.systems.family import Background, ComponentSettings, Need, Normalisation, Scorer, Sessions, Tests

_NETWORK, _MODEL = "network.onnx", "vectors.npz"


@dataclass(frozen=True)
class EmbeddingSettings(ComponentSettings):
    front_end: Annotated[str, "not used: a network names its own"] = ""
    given_features: Annotated[bool, "must be false: a network makes its own"] = False
    normalisation: Normalisation = Normalisation("none")
    extractor: Annotated[Path | None, "a speaker network in ONNX; unset, the data's xvector.scp or ivector.scp"] = None
    window_type: Annotated[WindowType | None, "of its filterbank; unset, as its metadata says, or povey"] = None
    plain_cosine: Annotated[bool, "score by the cosine of the vectors, without the model"] = False
    background_hours: Annotated[float, "the most background speech that it embeds to train the model"] = 6.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.given_features, "--given-features must be false, since a network makes its own features")
        require(self.background_hours > 0, "--background-hours must be positive")
        require(self.extractor or self.normalisation.norm == "none", "ready vectors take no cohort, so --norm is none")

    def own_front_end(self) -> Fbank | None:
        return self.fbank_of(Network.read(self.extractor)) if self.extractor else None

    @property
    def reads_vectors(self) -> bool:
        return not self.extractor

    def fbank_of(self, network: Network) -> Fbank:
        """Audio of any rate will do: to a network of 16 kHz, that of 8 kHz is one more telephone."""
        window = self.window_type or network.fbank.window_type
        return replace(network.fbank, window_type=window, allow_downsample=True, allow_upsample=True)

    def needs(self, background: Survey) -> Iterator[Need]:
        yield from super().needs(background)
        data = background.data
        if self.extractor:
            cure = "add it, or leave --extractor out and give xvector.scp"
            yield Need("audio for its network", data.has("wav.scp"), f"{data.path} has no wav.scp; {cure}")
        yield Need("2 speakers", len(set(data.people.values())) >= 2, f"{data.path} has 1; add some")


class EmbeddingScorer(Scorer):
    """Without a `network`, the features that it meets are ready vectors."""

    Settings = EmbeddingSettings
    least_density = 1 / 2
    is_symmetric = True

    def __init__(self, model: VectorModel, network: Network | None, settings: EmbeddingSettings, source: Path) -> None:
        self._model, self._network, self._is_plain = model, network, settings.plain_cosine
        self.spec = FeatureSpec(len(model.mean), None, Processing(), source)
        if network:
            fbank = settings.fbank_of(network)
            self.spec = FeatureSpec(fbank.num_mel_bins, describe(fbank), Processing(), source)

    @classmethod
    def train(cls, settings: EmbeddingSettings, background: Background, without: Collection[str] = ()) -> Self:
        data, network = background.data, Network.read(settings.extractor) if settings.extractor else None
        units, speakers = data.units("session"), defaultdict(list)
        for name, parts in background_parts(background, network, settings.background_hours).items():
            if data.people[units[name].speaker] not in without:
                speakers[units[name].speaker].append(Session(parts[:, 1:], parts[:, 0]))
        return cls(train_vector_model(list(speakers.values())), network, settings, data.path)

    @classmethod
    def load(cls, directory: Path, settings: EmbeddingSettings) -> Self:
        with np.load(directory / _MODEL) as arrays:
            model = VectorModel(*(arrays[field.name] for field in fields(VectorModel)))
        return cls(model, Network.read(directory / _NETWORK) if settings.extractor else None, settings, directory)

    def save(self, directory: Path, analysis: Analysis) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        np.savez(directory / _MODEL, **vars(self._model))
        if self._network:
            (directory / _NETWORK).write_bytes(self._network.model)

    @property
    def summary(self) -> dict[str, Any]:
        network = self._network.checksum if self._network else "none"
        return {"family": "embedding", "network": network, "dimension": len(self._model.mean), "cosine": self._is_plain}

    @property
    def width(self) -> int:
        return len(self._model.mean) * (1 if self._is_plain else 2)

    def statistics(self, speeches: Sequence[Speech]) -> Iterable[np.ndarray]:
        for speech in speeches:
            parts = parts_of(speech, self._network) if speech.voiced.any() else np.zeros((0, 1 + len(self._model.mean)))
            yield summed(parts[:, 1:], parts[:, 0])

    def models(self, speakers: Sequence[Sessions]) -> np.ndarray:
        sessions = (np.array([np.sum(session, axis=0) for session in own]) for own in speakers)
        if self._is_plain:
            return directions(np.array([directions(own[:, 1:]).sum(axis=0) for own in sessions], np.float32))
        return np.array([self._model.evidence(own).ravel() for own in sessions], np.float32)

    def tests(self, tests: Sequence[Sessions]) -> Tests:
        return (self.models(tests),)

    def scores(self, models: np.ndarray, tests: Tests) -> np.ndarray:
        if self._is_plain:
            return models @ tests[0].T
        return log_likelihood_ratios(*(own.reshape(len(own), 2, -1) for own in (models, tests[0])))

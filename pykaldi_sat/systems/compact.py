"""The compact family: the systems of Matsui and Aikawa. A recording's statistics are its frames."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from pykaldi_sat.compact.prior import scores_with_prior
from pykaldi_sat.compact.scoring import normalised_scores
from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.corpus.frames import FeatureSpec, Speech
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Hmm, HmmSet
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.training import Shape, Topology
from pykaldi_sat.groups import values_of
from pykaldi_sat.jobs.shards import batched
from pykaldi_sat.kaldi.encoding import decoding, encoding
from pykaldi_sat.store.biases import KIND, prior_of
from pykaldi_sat.store.model_dir import BACKGROUND_KIND, Info, final_name, read_final_hmm, write_hmm
from pykaldi_sat.store.roster import Enrolment
from pykaldi_sat.systems.background import POOLED_SCHEDULE, FrameSource, train_background
from pykaldi_sat.systems.compact_speakers import STATIC, Adaptation, CompactTraining, train_compact_models
from pykaldi_sat.systems.family import Background, ComponentSettings, Need, Normalisation, Scorer, Sessions, Tests

POOLED_SHAPE = Shape(num_gauss=64)
_PRIOR = "bias_prior.mat"
_SCORES_A_BATCH = 1 << 22  # frames times models


@dataclass(frozen=True)
class CompactSettings(ComponentSettings):
    """The defaults are those of Matsui and Aikawa, except for the front end."""

    normalisation: Normalisation = Normalisation("none")
    processing: Processing = STATIC
    session_bias: Annotated[bool, "false gives conventional speaker models"] = Adaptation.session_bias
    compact_pool: Annotated[bool, "true takes the session biases from the pooled model's data"] = False
    bias_prior: Annotated[bool, "integrate the test's own bias out, under a prior learned from that data"] = False
    speaker_gauss: Annotated[int, "in each state"] = Shape.num_gauss
    pooled_gauss: Annotated[int, "in each state"] = POOLED_SHAPE.num_gauss
    num_states: Annotated[int, "more than one makes HMMs"] = Shape.num_states
    topology: Annotated[Topology, "of those HMMs"] = Shape.topology

    def needs(self, background: Survey) -> Iterator[Need]:
        yield from super().needs(background)
        least = self.pooled_gauss * self.num_states / 100  # a frame for each Gaussian
        found = f"{background.data.path} has {background.seconds:.2g} s; add some, or --set pooled_gauss=8"
        yield Need(f"{least:g} s of speech", background.seconds >= least, found)
        if self.bias_prior:
            data = background.data
            found = f"{data.path} has none; name the sessions in utt2session, or use csm_cpm"
            yield Need("a speaker with two sessions", bool(data.sessions_of_speakers_with(2)), found)

    @property
    def speaker_training(self) -> CompactTraining:
        shape = Shape(self.speaker_gauss, self.num_states, self.topology)
        return CompactTraining(self.processing, shape, training=Adaptation(self.session_bias))


class CompactScorer(Scorer):
    """`prior` is the covariance (D, D) of a test's bias. Without it, tests are scored as the paper does: with none."""

    Settings = CompactSettings
    least_density = 0.7  # every score in a block costs the same, wanted or not

    def __init__(
        self, spec: FeatureSpec, speaker_training: CompactTraining, pooled: Hmm, prior: np.ndarray | None = None
    ) -> None:
        self.spec, self.speaker_training, self.pooled, self.prior = spec, speaker_training, pooled, prior

    @classmethod
    def train(cls, settings: CompactSettings, background: Background, without: Collection[str] = ()) -> Self:
        """Trains the pooled model. Speakers' models are trained when they enrol."""
        data, jobs, speakers = background.data, background.jobs, settings.speaker_training
        path, source, prior = data.path, FrameSource(), None
        if without:
            path = background.scratch("fold", sorted(without))
            copy_data(data, path, [key for key, speaker in data.utt2spk.items() if data.people[speaker] not in without])
        if settings.compact_pool or settings.bias_prior:
            with_biases = replace(speakers, training=Adaptation(session_bias=True))
            biases = background.scratch("biases", path.name, with_biases)
            train_compact_models(path, biases, with_biases, Enrolment(), jobs)
            source = FrameSource(biases if settings.compact_pool else None)
            prior = prior_of(biases, "the training data") if settings.bias_prior else None
        shape = replace(speakers.shape, num_gauss=settings.pooled_gauss)
        directory = background.folder("pooled", path.name, shape, settings.processing, str(source.compact_models))
        train_background(path, directory, shape, settings.processing, POOLED_SCHEDULE, source, jobs)
        return cls(Info.read(directory, BACKGROUND_KIND).features, speakers, read_final_hmm(directory), prior)

    @classmethod
    def load(cls, directory: Path, settings: CompactSettings) -> Self:
        spec, prior = Info.read(directory, BACKGROUND_KIND).features, None
        if settings.bias_prior:
            with decoding(directory / _PRIOR) as decoder:
                prior = decoder.matrix()
        return cls(spec, settings.speaker_training, read_final_hmm(directory), prior)

    @classmethod
    def of_models(cls, model_dir: Path, pooled_dir: Path, prior_dir: Path | None = None) -> Self:
        """For the speakers that train_compact_models.sh wrote to `model_dir`, and the biases in `prior_dir`."""
        spec = Info.read(model_dir, KIND).features
        spec.check_same(Info.read(pooled_dir, BACKGROUND_KIND).features)
        if prior_dir:
            spec.check_same(Info.read(prior_dir, KIND).features)
        prior = prior_of(prior_dir, prior_dir) if prior_dir else None
        return cls(spec, CompactTraining.of(model_dir), read_final_hmm(pooled_dir), prior)

    def save(self, directory: Path, analysis: Analysis | None = None) -> None:
        write_hmm(directory / final_name(self.pooled.num_states), self.pooled)
        Info(BACKGROUND_KIND, self.spec).write(directory)
        if self.prior is not None:
            with encoding(directory / _PRIOR) as encoder:
                encoder.array(self.prior)

    @property
    def summary(self) -> dict[str, Any]:
        speakers = self.speaker_training
        sizes = {"pooled_gauss": self.pooled.gauss_per_state, "dimension": self.spec.processed_dimension}
        methods = {**values_of(speakers.shape), "session_bias": speakers.training.session_bias}
        methods["bias_prior"] = self.prior is not None
        return {"family": "compact", **sizes, **methods, **values_of(self.spec.processing)}

    @property
    def _sizes(self) -> list[int]:
        """Of the parts of a row: initial and transition probabilities, weights, means and variances."""
        states = self.speaker_training.shape.num_states
        gaussians = states * self.speaker_training.shape.num_gauss
        return [states, states**2, gaussians, *[gaussians * self.spec.processed_dimension] * 2]

    @property
    def width(self) -> int:
        return sum(self._sizes)

    def statistics(self, speeches: Sequence[Speech]) -> Iterable[np.ndarray]:
        return (self.spec.utterance("", speech).frames for speech in speeches)

    def rows(self, hmms: Iterable[Hmm]) -> np.ndarray:
        parts = (
            (h.initial, h.transitions, h.emissions.weights, h.emissions.means, h.emissions.variances) for h in hmms
        )
        return np.array([np.concatenate(own, axis=None) for own in parts], np.float32)

    def hmms(self, rows: np.ndarray) -> list[Hmm]:
        """The reverse of `rows`."""
        parts = zip(*np.split(rows.astype(np.float64), np.cumsum(self._sizes)[:-1], axis=1), strict=True)
        return [
            Hmm(
                DiagGmm(w, means.reshape(len(w), -1), variances.reshape(len(w), -1)),
                start,
                moves.reshape(len(start), -1),
            )
            for start, moves, w, means, variances in parts
        ]

    def models(self, speakers: Sequence[Sessions]) -> np.ndarray:
        return self.rows(self.speaker_training.train(self._with_enough(sessions)).hmm for sessions in speakers)

    def _with_enough(self, sessions: Sessions) -> Sessions:
        """One short word may have fewer frames than a model has Gaussians. Repeated, they share the frames."""
        shape, frames = self.speaker_training.shape, sum(len(own) for session in sessions for own in session)
        return [list(session) * math.ceil(shape.num_gauss * shape.num_states / frames) for session in sessions]

    def tests(self, tests: Sequence[Sessions]) -> Tests:
        """All frames (N, D), the frames in each utterance, and the utterances in each test."""
        utterances = [frames for sessions in tests for session in sessions for frames in session]
        sizes = [sum(map(len, sessions)) for sessions in tests]
        return np.concatenate(utterances), np.array([len(frames) for frames in utterances]), np.array(sizes)

    def scores(self, models: np.ndarray, tests: Tests) -> np.ndarray:
        frames, lengths, sizes = tests
        utterances = iter(np.split(frames, lengths.cumsum()[:-1]))
        grouped = ([next(utterances) for _ in range(size)] for size in sizes)
        if self.prior is not None:
            return scores_with_prior(self.hmms(models), self.pooled, self.prior, grouped)
        speakers, pooled = HmmSet.of(self.hmms(models)), HmmSet.of([self.pooled])
        batches = batched(grouped, lambda test: sum(map(len, test)), _SCORES_A_BATCH // len(models))
        return np.hstack([normalised_scores(speakers, pooled, batch) for batch in batches])

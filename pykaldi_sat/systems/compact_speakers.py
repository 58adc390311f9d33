"""Training and scoring directories of compact speaker models."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from pykaldi_sat.compact.scoring import normalised_scores
from pykaldi_sat.compact.training import CompactModel, train_speaker
from pykaldi_sat.corpus.frames import FeatureSpec, FrameReader
from pykaldi_sat.errors import InputError
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import HmmSet
from pykaldi_sat.gmm.training import Floors, Shape
from pykaldi_sat.jobs.shards import Shard, batched, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Per, Unit
from pykaldi_sat.kaldi.gmm_files import decode_hmm, encode_hmm
from pykaldi_sat.kaldi.tables import Script, write_table
from pykaldi_sat.store.biases import KIND
from pykaldi_sat.store.model_dir import Info, read_final_hmm
from pykaldi_sat.store.roster import write_roster
from pykaldi_sat.systems import background
from pykaldi_sat.systems.scoring_plan import ScoringPlan
from pykaldi_sat.systems.trial_scoring import Block

_SCORES_A_BATCH = 1 << 22  # frames times models


@dataclass(frozen=True)
class Training:
    session_bias: Annotated[bool, "false holds the biases at zero: conventional speaker models"] = True
    num_iters: Annotated[int, "rounds of eq. 4 to 6"] = 10


@dataclass(frozen=True)
class Recipe:
    processing: Processing
    shape: Shape
    floors: Floors
    training: Training

    @classmethod
    def of(cls, model_dir: Path) -> "Recipe":
        info = Info.read(model_dir, KIND)
        shape, floors, training = (info.details[name] for name in ("shape", "floors", "training"))
        return cls(info.features.processing, Shape(**shape), Floors(**floors), Training(**training))

    @property
    def details(self) -> dict[str, Any]:
        """As info.json keeps them. The processing goes with the features there."""
        return {name: part for name, part in asdict(self).items() if name != "processing"}

    def train(self, sessions: Sequence[Sequence[np.ndarray]]) -> CompactModel:
        return train_speaker(sessions, self.shape, self.floors, self.training.num_iters, self.training.session_bias)


def train_shard(data: DataDir, per: Per, directory: Path, recipe: Recipe, shard: Shard) -> None:
    spec, units = FeatureSpec.of(data, recipe.processing), data.units(per)
    if shard.job == 1:
        Info(KIND, spec, details=recipe.details).write(directory)
    reader, num_frames = FrameReader(data, spec), {}
    with (
        write_table(shard.table(directory, "models"), encode_hmm) as write_model,
        write_table(shard.table(directory, "bias")) as write_bias,
    ):
        for key in with_progress(shard.of(list(units))):
            sessions = reader.sessions(units[key])
            num_frames[key] = sum(len(utterance) for session in sessions for utterance in session)
            biases = np.zeros((len(sessions), spec.processed_dimension))
            if num_frames[key]:
                try:
                    model = recipe.train(sessions)
                except InputError as error:
                    raise InputError(f"{data.path}: {key}: {error}") from None
                write_model(key, model.hmm)
                biases = model.biases
            for session, bias in zip(units[key].sessions, biases, strict=True):
                write_bias(session, bias.astype(np.float32))
    write_roster(directory / f"speakers.{shard.job}", data, units, num_frames)


class CompactScorer:
    least_density = 0.7  # every score in a block costs the same, wanted or not

    def __init__(self, plan: ScoringPlan, pooled_dir: Path) -> None:
        self._spec = Info.read(plan.model_dir, KIND).features
        self._spec.check_same(Info.read(pooled_dir, background.KIND).features)
        self._pooled = HmmSet.of([read_final_hmm(pooled_dir)])
        hmms = []
        for directory, keys in plan.model_sources:
            self._spec.check_same(Info.read(directory, KIND).features)
            table = Script(directory / "models.scp", decode_hmm)
            hmms += [table[key] for key in keys]
        self._speakers = HmmSet.of(hmms)

    def score(self, data: DataDir, blocks: Sequence[Block], is_cohort: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        reader = FrameReader(data, self._spec)

        def utterances(unit: Unit) -> list[np.ndarray]:
            return [utterance for session in reader.sessions(unit) for utterance in session]

        for block in blocks:
            speakers, scores, sizes = self._speakers[block.models], [], []
            limit = _SCORES_A_BATCH // len(block.models)
            for tests in batched(map(utterances, block.tests), lambda test: sum(map(len, test)), limit):
                sizes.append(np.array([sum(map(len, test)) for test in tests]))
                scores.append(np.zeros((len(block.models), len(tests))))
                if spoken := list(filter(None, tests)):
                    scores[-1][:, sizes[-1] > 0] = normalised_scores(speakers, self._pooled, spoken)
            yield np.hstack(scores), np.concatenate(sizes)

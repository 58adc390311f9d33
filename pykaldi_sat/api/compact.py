"""Compact speaker models on arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pykaldi_sat.api.speech import Recording, frames_of
from pykaldi_sat.api.system import System, save_table, train_background
from pykaldi_sat.compact.scoring import normalised_scores
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Hmm, HmmSet
from pykaldi_sat.gmm.training import Floors, Shape
from pykaldi_sat.kaldi.gmm_files import decode_hmm, encode_hmm
from pykaldi_sat.kaldi.tables import read_table
from pykaldi_sat.store import biases
from pykaldi_sat.store.model_dir import Info, read_final_hmm, write_hmm
from pykaldi_sat.store.roster import read_roster, write_enrolled
from pykaldi_sat.systems import background
from pykaldi_sat.systems.compact_speakers import Recipe, Training
from pykaldi_sat.systems.trial_scoring import NEUTRAL_SCORE


@dataclass
class CompactSystem(System):
    recipe: Recipe
    pooled: Hmm
    speakers: dict[str, Hmm] = field(default_factory=dict)

    @classmethod
    def train(
        cls,
        speakers: Mapping[str, Sequence[Recording]],
        speaker_gauss: int = 16,
        pooled_gauss: int = 64,
        processing: Processing | None = None,
    ) -> "CompactSystem":
        """Trains the pooled model on `speakers`. With it, enrolled speakers make the system `csm_pm`."""
        spec, pooled = train_background(speakers, processing or Processing(delta_order=0, cmn_window=0), pooled_gauss)
        recipe = Recipe(spec.processing, Shape(speaker_gauss), Floors(), Training())
        return cls(Info(biases.KIND, spec, details=recipe.details), recipe, pooled)

    def enrol(self, name: str, sessions: Sequence[Recording]) -> np.ndarray:
        """Gives the bias of each session, (sessions, dimensions)."""
        frames = frames_of(self.info.features, sessions)
        model = self.recipe.train([[own] for own in frames])
        self._register(name, frames)
        self.speakers[name] = model.hmm
        return model.biases

    def score(self, name: str, test: Recording) -> float:
        """The log likelihood ratio of eq. 7, for each frame."""
        self._check_enrolled(name, self.speakers)
        frames = frames_of(self.info.features, [test])
        if not len(frames[0]):
            return NEUTRAL_SCORE
        return normalised_scores(HmmSet.of([self.speakers[name]]), HmmSet.of([self.pooled]), [frames]).item()

    def save(self, path: str | Path) -> None:
        """The speakers go to `path`, and the pooled model to `path/pooled`."""
        directory = Path(path).absolute()
        write_hmm(directory / "pooled" / ("final.dubm" if self.pooled.num_states == 1 else "final.hmm"), self.pooled)
        Info(background.KIND, self.info.features).write(directory / "pooled")
        save_table(directory, "models", self.speakers, encode=encode_hmm)
        write_enrolled(directory / "speakers", self.roster)
        self.info.write(directory)

    @classmethod
    def load(cls, path: str | Path, pooled_path: str | Path | None = None) -> "CompactSystem":
        """From `save`, or from train_compact_models.sh and train_pooled_model.sh."""
        directory = Path(path)
        info, pooled = Info.read(directory, biases.KIND), Path(pooled_path or directory / "pooled")
        info.features.check_same(Info.read(pooled, background.KIND).features)
        system = cls(
            info,
            Recipe.of(directory),
            read_final_hmm(pooled),
            dict(read_table(f"scp:{directory}/models.scp", decode_hmm)),
        )
        system.roster = read_roster(directory)
        return system

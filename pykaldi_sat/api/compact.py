"""Compact speaker models on features in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pykaldi_sat.api.models import ModelsInMemory, save_table
from pykaldi_sat.api.speech import THE_MODEL, Recording, as_background
from pykaldi_sat.api.wording import in_terms_of_keywords
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Hmm
from pykaldi_sat.kaldi.gmm_files import decode_hmm, encode_hmm
from pykaldi_sat.store.model_dir import own_table
from pykaldi_sat.store.roster import read_roster, write_enrolled
from pykaldi_sat.systems.compact import CompactScorer, CompactSettings


class CompactSystem(ModelsInMemory):
    """A pooled model and its enrolled speakers: the system `csm_pm`."""

    def __init__(self, scorer: CompactScorer) -> None:
        super().__init__(scorer)
        self._compact_scorer, self.pooled = scorer, scorer.pooled
        self.speakers: dict[str, Hmm] = {}

    @classmethod
    @in_terms_of_keywords()
    def train(
        cls,
        speakers: Mapping[str, Sequence[Recording]],
        speaker_gauss: int = CompactSettings.speaker_gauss,
        pooled_gauss: int = CompactSettings.pooled_gauss,
        processing: Processing | None = None,
    ) -> CompactSystem:
        """Trains the pooled model on `speakers`."""
        processing = processing or CompactSettings.processing
        settings = CompactSettings(processing=processing, speaker_gauss=speaker_gauss, pooled_gauss=pooled_gauss)
        with as_background(speakers) as background:
            scorer = CompactScorer.train(settings, background)
        scorer.spec = replace(scorer.spec, source=THE_MODEL)
        return cls(scorer)

    def enrol(self, name: str, sessions: Sequence[Recording]) -> np.ndarray:
        """Adds or replaces a speaker. Returns the bias of each session, (sessions, dimensions)."""
        frames, entry = self._enrolment(name, sessions)
        model = self._compact_scorer.speaker_training.train(frames)
        self.speakers[name], self.roster[name] = model.hmm, entry
        return model.biases

    def score(self, name: str, test: Recording) -> float:
        """The log likelihood ratio of eq. 7, for each frame. 0 without speech."""
        require(name in self.speakers, f"{name} is not enrolled")
        return self._score(self._compact_scorer, self._compact_scorer.rows([self.speakers[name]]), test)

    def save(self, path: str | Path) -> None:
        """The speakers go to `path`, and the pooled model to `path/pooled`."""
        directory, scorer = Path(path).absolute(), self._compact_scorer
        scorer.save(directory / "pooled")
        save_table(directory, "models", self.speakers, encode_hmm)
        write_enrolled(directory / "speakers", self.roster)
        scorer.speaker_training.info(scorer.spec).write(directory)

    @classmethod
    def load(cls, path: str | Path, pooled_path: str | Path | None = None) -> CompactSystem:
        """From `save`, or from train_compact_models.sh and train_pooled_model.sh."""
        directory = Path(path)
        system = cls(CompactScorer.of_models(directory, Path(pooled_path or directory / "pooled")))
        table = own_table(directory, "models", decode_hmm)
        system.speakers, system.roster = {name: table[name] for name in table.entries}, read_roster(directory)
        return system

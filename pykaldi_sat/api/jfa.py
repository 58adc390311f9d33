"""Joint factor analysis on features in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pykaldi_sat.api.models import ModelsInMemory, save_table
from pykaldi_sat.api.speech import THE_MODEL, Recording, as_background
from pykaldi_sat.api.wording import in_terms_of_keywords
from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.jfa.model import SpeakerFactors
from pykaldi_sat.jfa.scoring import Method
from pykaldi_sat.jfa.training import Ranks
from pykaldi_sat.store.jfa_dir import SPEAKERS_KIND, JfaDir
from pykaldi_sat.store.roster import read_roster, write_enrolled
from pykaldi_sat.systems.jfa import JfaScorer, JfaSettings
from pykaldi_sat.systems.jfa_speakers import read_speakers
from pykaldi_sat.systems.jfa_training import Factors, Within


class JfaSystem(ModelsInMemory):
    """A JFA model and its enrolled speakers. Scores are raw: neither normalised nor calibrated."""

    def __init__(self, model: JfaDir) -> None:
        self._model, self._jfa_scorer, self.jfa = model, JfaScorer(model), model.jfa
        self.speakers: dict[str, SpeakerFactors] = {}
        super().__init__(self._jfa_scorer)

    @classmethod
    @in_terms_of_keywords()
    def train(
        cls,
        speakers: Mapping[str, Sequence[Recording]],
        num_gauss: int = JfaSettings.ubm_gauss,
        speaker_rank: int = Ranks.speaker_rank,
        session_rank: int = Ranks.session_rank,
        within_rank: int = Within.within_rank,
        relevance: float = Factors.relevance,
        processing: Processing | None = None,
    ) -> JfaSystem:
        """`speakers` are the background, some with several sessions. `within_rank=10` gives `jfa_within`."""
        settings = JfaSettings(
            processing=processing or JfaSettings.processing,
            ubm_gauss=num_gauss,
            factors=Factors(Ranks(speaker_rank, session_rank), relevance),
            within=within_rank > 0,
            within_factors=Within(within_rank),
        )
        with as_background(speakers) as background:
            model = JfaScorer.train(settings, background).model
        info = replace(model.info, features=replace(model.info.features, source=THE_MODEL))
        return cls(replace(model, path=THE_MODEL, info=info))

    def enrol(self, name: str, sessions: Sequence[Recording]) -> None:
        """Adds or replaces a speaker."""
        statistics, entry = self._enrolment(name, sessions)
        self.speakers[name], self.roster[name] = self._jfa_scorer.speaker_factors([statistics]), entry

    def score(self, name: str, test: Recording, method: Method | None = None) -> float:
        """By `method`, or else as the model's system does, or else by the paper's dot product. 0 without speech."""
        require(name in self.speakers, f"{name} is not enrolled")
        scorer = JfaScorer(self._model, method) if method else self._jfa_scorer
        return self._score(scorer, scorer.rows(self.speakers[name]), test)

    def save(self, path: str | Path) -> None:
        """Writes a directory like that of enroll_jfa.sh."""
        directory = Path(path).absolute()
        save_table(directory, "models", {name: own.offsets[0] for name, own in self.speakers.items()})
        save_table(directory, "factors", {name: own.factors[0] for name, own in self.speakers.items()})
        write_enrolled(directory / "speakers", self.roster)
        self._model.write(directory, SPEAKERS_KIND)

    @classmethod
    def load(cls, path: str | Path) -> JfaSystem:
        """From `save`, train_jfa.sh or enroll_jfa.sh."""
        model = JfaDir.read(Path(path))
        system = cls(model)
        if model.info.kind == SPEAKERS_KIND:
            system.roster = read_roster(model.path)
            names = [name for name, enrolled in system.roster.items() if enrolled.num_frames]
            batches = read_speakers(model.path, names, model.jfa)
            rows = (row for batch in batches for row in zip(batch.factors, batch.offsets, strict=True))
            for name, (factors, offsets) in zip(names, rows, strict=True):
                system.speakers[name] = SpeakerFactors(factors[None], offsets[None])
        return system

    def _checked(self, recordings: Sequence[Recording]) -> list[Speech]:
        """A model from a system folder knows the speech detection that it was trained with."""
        speeches, trained = super()._checked(recordings), self._model.info.details.get("speech_detection")
        require(
            all(not trained or not speech.vad or asdict(speech.vad) == trained for speech in speeches),
            f"{self._model.path} finds speech in another way than this recording's VAD; use System.load on its system",
        )
        return speeches

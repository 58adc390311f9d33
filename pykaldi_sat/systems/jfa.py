"""The JFA family: the systems of Vogt et al., their simpler baselines, and ours."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.boundaries import needs_data, segmenter_of_frames
from pykaldi_sat.corpus.copies import cut_sessions, median_speech_seconds
from pykaldi_sat.corpus.frames import Speech, VadReader
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.training import Shape
from pykaldi_sat.groups import values_of
from pykaldi_sat.jfa.model import SpeakerFactors
from pykaldi_sat.jfa.scoring import Method, scoring_of
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.jfa_dir import KIND, JfaDir, write_jfa
from pykaldi_sat.store.roster import Enrolment
from pykaldi_sat.systems.background import POOLED_SCHEDULE, FrameSource, Schedule, train_background
from pykaldi_sat.systems.compact_speakers import CompactTraining, train_compact_models
from pykaldi_sat.systems.family import Background, ComponentSettings, Need, Scorer, Sessions, Tests
from pykaldi_sat.systems.jfa_training import Factors, JfaTraining, Within, stack_jfa, train_jfa
from pykaldi_sat.systems.statistics import Alignment, Extractor, accumulate_stats

log = logging.getLogger(__name__)

_FRAMES_A_GAUSSIAN = 10  # at the least
_TEST_MODEL = "test.jfa"
_USUAL_SECONDS = 10  # the paper's shortest condition


@dataclass(frozen=True)
class JfaSettings(ComponentSettings):
    """The defaults are the baseline of Vogt et al."""

    processing: Processing = Processing()
    ubm_gauss: Annotated[int, "Gaussians in the UBM"] = 512
    ubm_iters: Annotated[int, "EM passes over all the data for it"] = Schedule.num_iters
    compact_ubm: Annotated[bool, "train the UBM on frames less their session's bias"] = False
    posterior_scale: Annotated[float, "below 1 spreads the frame posteriors"] = 1.0
    factors: Factors = Factors()
    jfa_iters: Annotated[int, "EM passes over each part"] = JfaTraining.num_iters
    piece_seconds: Annotated[str, "train on pieces of these lengths in turn, such as '4 8 15'; unset, on sessions"] = ""
    session_subspace: Annotated[
        str, "what U is trained on: full sessions, pieces of SECONDS, or each side's length (matched, stacked)"
    ] = "full"
    enroll_seconds: Annotated[float | None, "the length to match, 0 for full; unset, run.sh measures it, or 10"] = None
    test_seconds: Annotated[float | None, "the same for the tests"] = None
    matched_pieces: Annotated[int, "such pieces from each session; 0 for all, 1 to truncate as the paper does"] = 0
    within: Annotated[bool, "add within-session factors"] = False
    within_factors: Within = Within(within_rank=10)
    scoring: Annotated[Method, "the paper's dot product, a cosine of factors, or a likelihood ratio"] = "dot"
    average_sessions: Annotated[bool, "enrol each of a speaker's sessions alone, and average them"] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        number = r"\d+\.?\d*|\.\d+"
        require(
            re.fullmatch(f"full|matched|stacked|{number}", self.session_subspace),
            "--session-subspace must be full, matched, stacked or a number of seconds",
        )
        require(all(re.fullmatch(number, own) for own in self.piece_seconds.split()), "--piece-seconds takes numbers")
        require(not self.within or self.session_subspace == "full", "--within needs --session-subspace to be full")

    def needs(self, background: Survey) -> Iterator[Need]:
        yield from super().needs(background)
        if self.matches_lengths or (self.factors.ranks.session_rank and not self.piece_seconds):
            data = background.data
            cure = "name the sessions in utt2session, or use jfa_best, which learns from pieces"
            yield Need(
                "a speaker with two sessions", bool(data.sessions_of_speakers_with(2)), f"{data.path} has none; {cure}"
            )

    @property
    def data_boundaries(self) -> str | None:
        boundaries = self.within_factors.boundaries
        return boundaries if self.within and needs_data(boundaries) else None

    def recorded(self) -> dict[str, Any]:
        return super().recorded() | {"boundaries": _without_path(self.within_factors.boundaries)}

    @property
    def matches_lengths(self) -> bool:
        return self.session_subspace in ("matched", "stacked")

    @property
    def subspace_seconds(self) -> list[float]:
        """The speech in the pieces that train the enrolment's U and the test's. 0 is whole sessions."""
        if self.matches_lengths:
            return [_USUAL_SECONDS if own is None else own for own in (self.enroll_seconds, self.test_seconds)]
        return [0 if self.session_subspace == "full" else float(self.session_subspace)] * 2


class JfaScorer(Scorer):
    """`test_model` has the U that compensates tests, if that is not the speakers' own."""

    Settings = JfaSettings
    least_density = 1 / 16

    def __init__(
        self,
        model: JfaDir,
        method: Method | None = None,
        test_model: JfaDir | None = None,
        average_sessions: bool = False,
    ) -> None:
        self._average_sessions = average_sessions
        self.model, self._test_model, self.spec = model, test_model or model, model.info.features
        self.method: Method = method or model.info.details.get("scoring", JfaSettings.scoring)
        self.is_symmetric = self.method == "cosine" and not test_model
        model.info.check_same_ubm(self._test_model.info)
        self._extractor, self._scoring = Extractor(model, Alignment()), scoring_of(self._test_model.jfa, self.method)

    @classmethod
    def train(cls, settings: JfaSettings, background: Background, without: Collection[str] = ()) -> Self:
        trainer = _Trainer(settings, background, sorted(without))
        enrol_dir, test_dir = trainer.final_models()
        test_model = JfaDir.read(test_dir) if test_dir != enrol_dir else None
        return cls(JfaDir.read(enrol_dir), settings.scoring, test_model, settings.average_sessions)

    @classmethod
    def load(cls, directory: Path, settings: JfaSettings) -> Self:
        test_model = JfaDir.read(directory, _TEST_MODEL) if (directory / _TEST_MODEL).exists() else None
        scorer = cls(JfaDir.read(directory), settings.scoring, test_model, settings.average_sessions)
        scorer._extractor.prepared()
        return scorer

    def save(self, directory: Path, analysis: Analysis) -> None:
        boundaries = _without_path(self.model.info.details.get("boundaries", Within.boundaries))
        detection = None if analysis.is_supplied else asdict(analysis.vad)
        self.model.with_details(scoring=self.method, boundaries=boundaries, speech_detection=detection).write(
            directory, KIND
        )
        if self._test_model is not self.model:
            write_jfa(directory / _TEST_MODEL, self._test_model.jfa)

    @property
    def summary(self) -> dict[str, Any]:
        jfa = self.model.jfa
        ranks = {f"{part}_rank": getattr(jfa, part).rank for part in ("speaker", "session", "within")}
        sizes = {"ubm_gauss": jfa.ubm.num_gauss, "dimension": jfa.ubm.dimension, **ranks}
        sizes["ubm"] = self.model.info.ubm_checksum
        return {"family": "jfa", **sizes, **values_of(self.spec.processing), "scoring": self.method}

    @cached_property
    def width(self) -> int:
        jfa = self.model.jfa
        return self.rows(SpeakerFactors(np.zeros((1, jfa.speaker.rank)), np.zeros((1, *jfa.ubm.means.shape)))).shape[1]

    def statistics(self, speeches: Sequence[Speech]) -> Iterable[np.ndarray]:
        details = self.model.info.details
        require(
            not details.get("alignment", {}).get("posteriors"),
            "the model needs external posteriors, which only enroll_jfa.sh and score_jfa.sh can read",
        )
        is_unsegmented = self.model.jfa.within.rank and any(speech.segments is None for speech in speeches)
        segmenter = segmenter_of_frames(details["boundaries"]) if is_unsegmented else None
        return self._extractor.statistics(self.spec.utterance("", speech, segmenter) for speech in speeches)

    def speaker_factors(self, speakers: Sequence[Sessions]) -> SpeakerFactors:
        sessions, sizes = self._whitened(speakers)
        if self._average_sessions:
            return self.model.jfa.enrol(sessions, np.ones(len(sessions), int)).averaged(sizes)
        return self.model.jfa.enrol(sessions, sizes)

    def rows(self, speakers: SpeakerFactors) -> np.ndarray:
        return self._scoring.models(speakers)

    def models(self, speakers: Sequence[Sessions]) -> np.ndarray:
        return self.rows(self.speaker_factors(speakers))

    def tests(self, tests: Sequence[Sessions]) -> Tests:
        return (self.models(tests),) if self.is_symmetric else self._scoring.tests(*self._whitened(tests))

    def scores(self, models: np.ndarray, tests: Tests) -> np.ndarray:
        return self._scoring.scores(models, tests)

    def _whitened(self, sides: Sequence[Sessions]) -> tuple[Stats, np.ndarray]:
        sizes = np.array([len(sessions) for sessions in sides])
        sums = (reduce(np.add, session) for sessions in sides for session in sessions)
        return Stats.whitened(self.model.jfa.ubm, sums, int(sizes.sum())), sizes


def _without_path(boundaries: str) -> str:
    return boundaries.partition(":")[0] + ":" if needs_data(boundaries) else boundaries


@dataclass(frozen=True)
class _Trainer:
    """The schedule. Each method runs the steps that it needs, and gives the directory of its result."""

    settings: JfaSettings
    background: Background
    without: list[str]  # the UBM and the statistics hear these people too, so that folds can share them

    def final_models(self) -> tuple[Path, Path]:
        """The models that compensate the enrolment and the test."""
        if self.settings.within:
            within = replace(self._training, retrain="within", within=self.settings.within_factors)
            return (self._trained("within", self._baseline, self.background.data, within),) * 2
        enrol_dir, test_dir = map(self._matched, self.settings.subspace_seconds)
        if self.settings.session_subspace == "stacked" and enrol_dir != test_dir:
            stacked = self.background.folder("stacked", enrol_dir.name, test_dir.name)
            stack_jfa(enrol_dir, test_dir, stacked, self.background.jobs)
            return stacked, stacked
        return enrol_dir, test_dir

    @property
    def _training(self) -> JfaTraining:
        own = self.settings
        return JfaTraining(own.factors, num_iters=own.jfa_iters, posterior_scale=own.posterior_scale)

    @cached_property
    def _ubm_size(self) -> int:
        """As set, or the largest power of two that a small background can train."""
        data, wanted, frames = self.background.data, self.settings.ubm_gauss, 0
        for voiced in map(VadReader(data).voiced, data.utterances):
            if (frames := frames + int(voiced.sum())) >= _FRAMES_A_GAUSSIAN * wanted:
                return wanted
        size = 1 << max((frames // _FRAMES_A_GAUSSIAN).bit_length() - 1, 0)
        log.warning("the data supports %d Gaussians, so the other %d are left out", size, wanted - size)
        return size

    @cached_property
    def _ubm(self) -> Path:
        own, data, jobs = self.settings, self.background.data.path, self.background.jobs
        schedule, source = Schedule(own.ubm_iters), FrameSource()
        if own.compact_ubm:
            biases = self.background.scratch("biases", own.processing)
            train_compact_models(data, biases, CompactTraining(own.processing), Enrolment(), jobs)
            schedule, source = replace(POOLED_SCHEDULE, prune=schedule.prune), FrameSource(biases)
        directory = self.background.folder("ubm", self._ubm_size, own.processing, schedule, own.compact_ubm)
        train_background(data, directory, Shape(self._ubm_size), own.processing, schedule, source, jobs)
        return directory

    @cached_property
    def _baseline(self) -> Path:
        seconds = [float(own) for own in self.settings.piece_seconds.split()]
        data = self.background.data
        if seconds and not data.sessions_of_speakers_with(2):  # U can only learn from two pieces of one session
            usual = median_speech_seconds(data, data.sessions_of_speakers_with(1))
            seconds = seconds if usual >= 2 * seconds[0] else [usual / 2]
        return self._trained("jfa", self._ubm, self._pieces(seconds) if seconds else data, self._training)

    def _matched(self, seconds: float) -> Path:
        """As in the paper, the sessions that trained the baseline's U are cut, and V and d stay."""
        if not seconds:
            return self._baseline
        pieces = self._pieces([seconds], self.settings.matched_pieces, least_sessions=2)
        return self._trained("matched", self._baseline, pieces, replace(self._training, retrain="session"))

    def _pieces(self, seconds: Sequence[float], most_pieces: int = 0, least_sessions: int = 1) -> DataDir:
        directory = self.background.scratch("pieces", seconds, most_pieces, least_sessions)
        cut_sessions(self.background.data, directory, seconds, most_pieces, least_sessions, 0)
        return DataDir(directory)

    def _trained(self, kind: str, base: Path, data: DataDir, training: JfaTraining) -> Path:
        place = self.background.scratch if self.without else self.background.folder
        directory, jobs = place(kind, base.name, data.path.name, training, self.without), self.background.jobs
        if training.passes:
            stats_dir = self.background.scratch("stats", self._ubm.name, data.path.name, training.posterior_scale)
            accumulate_stats(self._ubm, data, stats_dir, training.alignment, jobs, by_session=True)
            training = replace(training, stats_dir=stats_dir)
        train_jfa(base, data, directory, training, jobs, self.without)
        return directory

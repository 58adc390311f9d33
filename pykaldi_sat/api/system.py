"""A trained system and its enrolled speakers, on audio files or arrays."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from pykaldi_sat.api.audio import Audio, as_list, name_of, read_signal
from pykaldi_sat.api.wording import in_terms_of_keywords
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.options import format_value
from pykaldi_sat.scoring.decisions import Decision, Stakes
from pykaldi_sat.store.roster import UNKNOWN_SEX, Enrolled, check_name
from pykaldi_sat.store.speakers import Models, Side
from pykaldi_sat.systems.definitions import DEFAULT_SYSTEM, Catalogue
from pykaldi_sat.systems.enrolment import known_speaker, with_sessions
from pykaldi_sat.systems.folder import StoredSystem, load_system
from pykaldi_sat.systems.sides import frames_in, joined, side_batches

log = logging.getLogger(__name__)

AnyPath = str | os.PathLike


class Verdict(NamedTuple):
    score: float  # a natural-log likelihood ratio, if the system is calibrated
    decision: Decision | None  # None unless it is
    name: str | None = None  # of the enrolled speaker


class System:
    """A system folder, read into memory. Audio is a path, or `(samples, rate)` as `soundfile.read` returns."""

    def __init__(self, stored: StoredSystem) -> None:
        self._stored, self._system = stored, stored.system

    @classmethod
    def load(cls, path: AnyPath) -> System:
        """From what run.sh, train_system.sh or `train` wrote."""
        return cls(load_system(Path(path)))

    @classmethod
    @in_terms_of_keywords()
    def train(
        cls, data: AnyPath, path: AnyPath, system: str = DEFAULT_SYSTEM, nj: int = 1, **settings: object
    ) -> System:
        """Trains the named system on a Kaldi data directory, in `nj` processes, and writes its folder to `path`.

        `settings` are those of `--set`, such as `ubm_gauss=64`.
        """
        from threadpoolctl import threadpool_limits

        from pykaldi_sat.systems.training import Workplace, train_system

        catalogue = Catalogue(set=tuple(f"{name}={format_value(value)}" for name, value in settings.items()))
        definition, folder = catalogue.define(system), Path(path).absolute()
        catalogue.check([definition], ())
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".work", f"{folder.name}.", folder.parent) as work, threadpool_limits(1):
            train_system(definition, catalogue, Path(data), folder, Workplace(work_dir=Path(work)), Jobs(nj))
        return cls.load(folder)

    @property
    def is_calibrated(self) -> bool:
        """Whether its scores are log likelihood ratios, and so give decisions."""
        return self._system.calibration is not None

    def verify(
        self, enrolment: Audio | Sequence[Audio], test: Audio, stakes: Stakes = Stakes(), channel: int | None = None
    ) -> Verdict:
        """Whether the `test` is of the speaker in `enrolment`, which is one recording or a list of sessions."""
        model, (side,) = self._model(enrolment, channel), self._sides([test], channel)
        return self._verdicts(model, [None], side, stakes)[0]

    def score(
        self, enrolment: Audio | Sequence[Audio], tests: Sequence[Audio], channel: int | None = None
    ) -> np.ndarray:
        """The score of each of the `tests` against that one speaker."""
        return self._scores(self._model(enrolment, channel), tests, channel)[:, 0]

    def speakers(self, path: AnyPath) -> Speakers:
        """The speakers folder at `path`. The first enrolment makes it."""
        return Speakers(self, Path(path))

    def _sides(self, audio: Audio | Sequence[Audio], channel: int | None, needs_speech: bool = False) -> Iterator[Side]:
        given = as_list(audio)
        recordings = self._system.hear_audio(read_signal(own, channel) for own in given)
        for own, recording in zip(given, recordings, strict=True):
            if not recording.frames:
                require(not needs_speech, f"{name_of(own)} has no speech, so nothing was enrolled; leave it out")
                log.warning("%s has no speech, and counts for nothing", name_of(own))
            yield [[recording]] if recording.frames else []

    def _model(self, enrolment: Audio | Sequence[Audio], channel: int | None) -> Models:
        recordings = as_list(enrolment)
        require(recordings, "the enrolment is empty; give a recording, or a list of them")
        sessions = joined([], [session for side in self._sides(recordings, channel) for session in side])
        return self._stored.enrol([sessions], [Enrolled(frames_in(sessions), UNKNOWN_SEX, "?")])

    def _scores(self, models: Models, tests: Sequence[Audio], channel: int | None) -> np.ndarray:
        batches = side_batches(enumerate(self._sides(tests, channel)))
        scores = [self._system.score(models, [side for _, side in batch]).final.T for batch in batches]
        return np.vstack([np.zeros((0, len(models))), *scores])

    def _verdicts(self, models: Models, names: Sequence[str | None], test: Side, stakes: Stakes) -> list[Verdict]:
        scores = self._system.score(models, [test]).final[:, 0]
        decisions = [None] * len(scores)
        if self.is_calibrated:
            has_speech = np.array([bool(test and model.num_frames) for model in models.roster], bool)
            decisions = np.where(has_speech, stakes.decide(scores, len(models) or 1), "unsure").tolist()
        return list(map(Verdict, scores.tolist(), decisions, names, strict=True))


class Speakers:
    """A speakers folder. Each change is on disk at once, and those of other processes are seen at the next call."""

    def __init__(self, system: System, path: Path) -> None:
        self._system, self._folder = system, system._stored.speakers(path)
        self._loaded: tuple[bytes, list[str], Models] | None = None

    @property
    def sessions(self) -> dict[str, int]:
        """How many sessions each speaker has, by name, in the order of the columns of `score`."""
        summary = self._folder.summary() if self._folder.exists() else {}
        return {name: sessions for name, (sessions, _) in summary.items()}

    def enroll(self, name: str, *audio: Audio, sex: Literal["m", "f"] | None = None, channel: int | None = None) -> int:
        """Adds each recording as a session of `name`, unless it is there already. Returns how many they now have."""
        check_name(name)
        recordings = [own for given in audio for own in as_list(given)]
        require(recordings, f"give the audio to enrol {name} on")
        require(sex in (None, "m", "f"), f"the sex must be m or f, not '{sex}'")
        added = [session for side in self._system._sides(recordings, channel, needs_speech=True) for session in side]
        with self._folder.writing() as writer:
            known = known_speaker(writer, name, Enrolled(0, sex or UNKNOWN_SEX, name))
            ((speaker, model),) = with_sessions(self._system._stored, [(known, added)])
            writer.put(*speaker, model)
        return len(speaker.sessions)

    def remove(self, *names: str) -> None:
        """Erases all that is kept of these speakers."""
        self._folder.remove(names)

    def verify(self, name: str, test: Audio, stakes: Stakes = Stakes(), channel: int | None = None) -> Verdict:
        """Whether the `test` is of that enrolled speaker."""
        names, model = self._folder.models(self._system._system.model_type, [name])
        return self._system._verdicts(model, names, next(self._system._sides([test], channel)), stakes)[0]

    def identify(
        self, test: Audio, stakes: Stakes = Stakes(), top: int | None = None, channel: int | None = None
    ) -> list[Verdict]:
        """A verdict for each speaker, or for the `top` ones, best first. They share the prior evenly."""
        require(top is None or top > 0, "--top must be positive")
        names, models = self._all()
        verdicts = self._system._verdicts(models, names, next(self._system._sides([test], channel)), stakes)
        return sorted(verdicts, key=lambda verdict: -verdict.score)[:top]

    def score(self, tests: Sequence[Audio], channel: int | None = None) -> np.ndarray:
        """(tests, speakers): many tests in one batch, against everyone."""
        return self._system._scores(self._all()[1], tests, channel)

    def _all(self) -> tuple[list[str], Models]:
        revision = self._folder.revision()
        if not self._loaded or self._loaded[0] != revision:
            self._loaded = None  # so that memory holds one copy
            self._loaded = revision, *self._folder.models(self._system._system.model_type)
        require(self._loaded[1], f"{self._folder.path} has no enrolled speakers; enrol some")
        return self._loaded[1:]

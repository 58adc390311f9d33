"""A trained system: components that each score a trial, and a calibration that joins their scores.

The recipe, the steps, the commands and the API all score through this class. Shapes: M models, T tests.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis, analyse
from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.corpus.speech_reader import content_digest, read_speech
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.shards import batched
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.scoring.conditions import Calibration, Trials
from pykaldi_sat.store.roster import Enrolled
from pykaldi_sat.store.speakers import Models, Recording, Side
from pykaldi_sat.systems.cohort import Cohort
from pykaldi_sat.systems.family import Scorer, Tests
from pykaldi_sat.systems.profiles import PROFILE, WIDTH, Profiler
from pykaldi_sat.systems.sides import as_sides, frames_in, sessions_of, side_batches

NEUTRAL_SCORE = 0.0  # of a trial with no speech on one side: no evidence either way
_BATCH_FRAMES, _BATCH_RECORDINGS = 1 << 14, 64


@dataclass(frozen=True)
class Component:
    scorer: Scorer
    cohort: Cohort | None = None


@dataclass(frozen=True)
class Scores:
    final: np.ndarray  # (M, T)
    raw: np.ndarray  # (M, T) the first component's, before normalisation


@dataclass(frozen=True)
class Probes:
    """Tests, with all that can be done before they meet a model."""

    tests: dict[str, Tests]  # each component's
    against_cohort: dict[str, np.ndarray]  # (T, members) of each component that has one
    frames: np.ndarray  # (T,)
    profiles: np.ndarray  # (T, width)


@dataclass(frozen=True)
class System:
    """Without a calibration there is one component, and its scores are the system's."""

    components: Mapping[str, Component]
    analyses: Mapping[str, Analysis] = field(default_factory=dict)  # of each component; needed only to hear audio
    profiler: Profiler | None = None  # measures what a calibration needs of each side
    calibration: Calibration | None = None

    # --- From speech to recordings

    def hear(self, speeches: Iterable[tuple[str, Mapping[str, Speech]]]) -> Iterator[Recording]:
        """Takes each recording's digest with every component's speech. It has frames only if all found speech."""

        def frames(item: tuple[str, Mapping[str, Speech]]) -> int:
            counts = [np.count_nonzero(item[1][name].voiced) for name in self.components]
            return int(counts[0]) if all(counts) else 0

        for batch in batched(speeches, frames, _BATCH_FRAMES, _BATCH_RECORDINGS):
            columns = [
                part.scorer.statistics([own[name] for _, own in batch]) for name, part in self.components.items()
            ]
            for item, *arrays in zip(batch, *columns, strict=True):
                kept = dict(zip(self.components, arrays, strict=True))
                if self.profiler:
                    kept[PROFILE] = self.profiler.of_recording(item[1][next(iter(self.components))])
                yield Recording(item[0], frames(item), kept)

    def hear_audio(self, signals: Iterable[tuple[np.ndarray, int, str]]) -> Iterator[Recording]:
        """Takes mono samples on the 16-bit scale, their rate, and a name for errors."""
        return self.hear(
            (content_digest(own), analyse(own, rate, self.analyses, where)) for own, rate, where in signals
        )

    def hear_data(
        self, data: DataDir, units: Sequence[Unit], prefer_tables: bool = False, boundaries: str | None = None
    ) -> Iterator[Side]:
        """The side of each unit of a data directory; see `read_speech`."""
        keys = [key for unit in units for key in unit.utterances]
        specs = {name: part.scorer.spec for name, part in self.components.items()}
        return as_sides(units, self.hear(read_speech(data, keys, self.analyses, specs, prefer_tables, boundaries)))

    # --- From recordings to models

    @cached_property
    def model_type(self) -> np.dtype:
        """The record of one speaker: for each component, its row and its standing in the cohort."""

        def fields(part: Component) -> list[tuple[str, str, tuple[int]]]:
            standing_width = part.cohort.standing_width if part.cohort else 2
            return [("row", "<f4", (part.scorer.width,)), ("standing", "<f4", (standing_width,))]

        parts = [(name, fields(part)) for name, part in self.components.items()]
        return np.dtype([*parts, (PROFILE, "<f4", (WIDTH,))] if self.profiler else parts)

    def enrol(self, speakers: Sequence[Side], roster: Sequence[Enrolled]) -> Models:
        """The model of each speaker, from all their sessions at once."""
        spoken = [side for side in speakers if side]
        models = self.models_from(map(self._rows, side_batches(enumerate(spoken))), roster)
        if self.profiler and spoken:
            models.table[PROFILE][[bool(side) for side in speakers]] = self.profiler.of_sides(spoken)
        return models

    def _rows(self, batch: Sequence[tuple[int, Side]]) -> dict[str, np.ndarray]:
        sides = [side for _, side in batch]
        return {name: part.scorer.models(sessions_of(name, sides)) for name, part in self.components.items()}

    def models_from(self, batches: Iterable[Mapping[str, np.ndarray]], roster: Sequence[Enrolled]) -> Models:
        """Each batch holds every component's models of the next speakers in the `roster` who have speech."""
        table, pending = np.zeros(len(roster), self.model_type), np.flatnonzero([own.num_frames for own in roster])
        for batch in batches:
            places, pending = np.split(pending, [len(next(iter(batch.values())))])
            for name, part in self.components.items():
                table[name]["row"][places] = batch[name]
                if part.cohort:
                    speakers = [roster[place] for place in places.tolist()]
                    table[name]["standing"][places] = part.cohort.standings(part.scorer, batch[name], speakers)
        return Models(list(roster), table)

    # --- From models and tests to scores

    def score(self, models: Models, tests: Sequence[Side]) -> Scores:
        """Every model against every test. A side without speech scores `NEUTRAL_SCORE`."""
        rows = np.flatnonzero([own.num_frames for own in models.roster])
        columns = [column for column, side in enumerate(tests) if side]
        final, raw = np.full((2, len(models), len(tests)), NEUTRAL_SCORE)
        if len(rows) and columns:
            probes, spoken = self.probes([tests[column] for column in columns]), np.ix_(rows, np.array(columns))
            trials, raw[spoken] = self.compare(models, probes)
            scores = self.calibration.apply(trials) if self.calibration else trials.scores[:, 0]
            final[spoken] = scores.reshape(len(rows), len(columns))
        require(np.isfinite(final).all(), "some scores are not finite; check the scale of the features")
        return Scores(final, raw)

    def probes(self, sides: Sequence[Side]) -> Probes:
        """Of tests that all have speech."""
        tests = {name: part.scorer.tests(sessions_of(name, sides)) for name, part in self.components.items()}
        against_cohort = {
            name: part.cohort.scores_of(part.scorer, tests[name])
            for name, part in self.components.items()
            if part.cohort
        }
        profiles = self.profiler.of_sides(sides) if self.profiler else np.zeros((len(sides), 0))
        return Probes(tests, against_cohort, np.array([frames_in(side) for side in sides]), profiles)

    def compare(self, models: Models, probes: Probes) -> tuple[Trials, np.ndarray]:
        """Each model that has speech against each test in turn, and the first component's raw scores (M, T)."""
        rows = np.flatnonzero([own.num_frames for own in models.roster])
        speakers = [models.roster[row] for row in rows.tolist()]
        gaps = np.flatnonzero(np.diff(rows) > 1) + 1
        runs = [slice(own[0], own[-1] + 1) for own in np.split(rows, gaps)]  # since a copy can take gigabytes
        scores, raw = np.zeros((2, len(self.components), len(rows), len(probes.frames))), []
        for number, (name, part) in enumerate(self.components.items()):
            own, tests = models.table[name], probes.tests[name]
            blocks = [own["row"][run] for run in runs]
            raw.append(np.vstack([part.scorer.scores(block, tests) for block in blocks]))
            scores[0, number] = raw[-1]
            if part.cohort:
                of_tests = probes.against_cohort[name], probes.frames
                scores[:, number] = part.cohort.normalised(raw[-1], own["standing"][rows], speakers, *of_tests)
        of_models = models.table[PROFILE][rows, None] if self.profiler else np.zeros((len(rows), 1, 0))
        profiles = np.stack(np.broadcast_arrays(of_models, probes.profiles), axis=2).reshape(raw[0].size, 2, -1)
        normalised, cosines = scores.reshape(2, len(raw), -1).mT
        return Trials(normalised, cosines, profiles), raw[0]

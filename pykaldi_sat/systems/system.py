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
from pykaldi_sat.systems.family import Scorer
from pykaldi_sat.systems.profiles import PROFILE, WIDTH, Profiler
from pykaldi_sat.systems.sides import as_sides, sessions_of, side_batches

NEUTRAL_SCORE = 0.0  # of a trial with no speech on one side: no evidence either way
_BATCH_FRAMES, _BATCH_RECORDINGS = 1 << 14, 64


@dataclass(frozen=True)
class Component:
    scorer: Scorer
    cohort: Cohort | None = None


@dataclass(frozen=True)
class Scores:
    final: np.ndarray  # (M, T)
    normalised: np.ndarray  # (components, M, T)
    raw: np.ndarray  # (components, M, T)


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
        """The record of one speaker: for each component, its row and its moments against the cohort."""
        widths = {name: part.scorer.width for name, part in self.components.items()}
        parts = [(name, [("row", "<f4", (width,)), ("moments", "<f4", (2,))]) for name, width in widths.items()]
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
                    speakers = [roster[place] for place in places]
                    table[name]["moments"][places] = part.cohort.model_moments(part.scorer, batch[name], speakers)
        return Models(list(roster), table)

    # --- From models and tests to scores

    def score(self, models: Models, tests: Sequence[Side]) -> Scores:
        """Every model against every test. A side without speech scores `NEUTRAL_SCORE`."""
        rows = np.flatnonzero([own.num_frames for own in models.roster])
        columns = [column for column, side in enumerate(tests) if side]
        final = np.full((len(models), len(tests)), NEUTRAL_SCORE)
        raw, normalised = np.full((2, len(self.components), *final.shape), NEUTRAL_SCORE)
        if len(rows) and columns:
            spoken = np.ix_(rows, np.array(columns))
            sides = [tests[column] for column in columns]
            for number, name in enumerate(self.components):
                raw[number][spoken], normalised[number][spoken] = self._component_scores(name, models, rows, sides)
            evidence = self.evidence(normalised, raw)[:, rows[:, None], columns]
            final[spoken] = self._calibrated(evidence, models, rows, sides)
        require(np.isfinite(final).all(), "some scores are not finite; check the scale of the features")
        return Scores(final, normalised, raw)

    def evidence(self, normalised: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """(2 components, M, T), which calibration weighs: the scores, then what the norm `am` took from each."""
        is_shifted = [bool(part.cohort and part.cohort.settings.norm == "am") for part in self.components.values()]
        return np.concatenate([normalised, (raw - normalised) * np.array(is_shifted)[:, None, None]])

    def _component_scores(
        self, name: str, models: Models, rows: np.ndarray, sides: Sequence[Side]
    ) -> tuple[np.ndarray, np.ndarray]:
        part, own = self.components[name], models.table[name]
        tests = part.scorer.tests(sessions_of(name, sides))
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)  # slices, since a copy can take gigabytes
        raw = np.vstack([part.scorer.scores(own["row"][run[0] : run[-1] + 1], tests) for run in runs])
        if not part.cohort:
            return raw, raw
        speakers = [models.roster[row] for row in rows.tolist()]
        return raw, part.cohort.normalised(part.scorer, raw, own["moments"][rows], speakers, tests)

    def _calibrated(self, scores: np.ndarray, models: Models, rows: np.ndarray, tests: Sequence[Side]) -> np.ndarray:
        if not (self.calibration and self.profiler):
            return scores[0]
        sides = np.broadcast_arrays(models.table[PROFILE][rows, None], self.profiler.of_sides(tests))
        trials = Trials(scores.reshape(len(scores), -1).T, np.stack(sides, axis=2).reshape(-1, 2, WIDTH))
        return self.calibration.apply(trials).reshape(scores.shape[1:])

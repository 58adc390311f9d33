"""Training a system: each component's features, models and cohort, and then the calibration."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.augmentation import Sources
from pykaldi_sat.corpus.copies import copy_data, cut_sessions
from pykaldi_sat.corpus.feature_tables import analysis_of, with_features
from pykaldi_sat.corpus.frames import VadReader
from pykaldi_sat.corpus.front_ends import frame_seconds
from pykaldi_sat.corpus.rates import working_rate
from pykaldi_sat.corpus.simulated_features import simulated_utterances, write_simulated_features
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.fingerprint import fingerprint
from pykaldi_sat.jobs.launcher import Jobs, Launcher
from pykaldi_sat.jobs.locks import shared
from pykaldi_sat.jobs.step import Step, from_the_start
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.system_folder import MANIFEST, is_whole
from pykaldi_sat.systems.cohort import Cohort
from pykaldi_sat.systems.definitions import (
    FAMILIES,
    Catalogue,
    Definition,
    FusionSettings,
    family_of,
    in_terms_of_settings,
)
from pykaldi_sat.systems.family import SCRATCH, Background, ComponentSettings
from pykaldi_sat.systems.fold_sides import hear_audio, hear_tables, hear_utterances
from pykaldi_sat.systems.folder import save_system
from pykaldi_sat.systems.folds import calibrate, deal_folds, score_fold
from pykaldi_sat.systems.needs import first_lack, needs_of
from pykaldi_sat.systems.profiles import Profiler, Source
from pykaldi_sat.systems.system import Component, System

log = logging.getLogger(__name__)

_SCRATCH_LOCK = ".scratch.lock"  # several systems may train in one work directory at once
_WITHOUT_AUDIO = (
    "%s has no wav.scp, so %s trains on its features alone, without its own front ends, its speech detection or"
    " simulated channels. It will err more, and be unsure where a channel is unlike the training data's"
)
_WITH_VECTORS = (
    "%s takes ready vectors, which cannot be passed through simulated channels, so its scores hold only for channels"
    " like those of %s; --extractor MODEL.onnx lifts that limit"
)


@dataclass(frozen=True)
class Workplace:
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None
    cohort_data: Annotated[Path | None, "where the cohort comes from, if not from the training data"] = None
    work_dir: Annotated[Path | None, "for logs and work, which systems can share; unset, <system-dir>.work"] = None
    keep_scratch: Annotated[bool, "keep features and statistics there, for the next system to use"] = False


def train_system(
    definition: Definition, catalogue: Catalogue, data_path: Path, folder: Path, place: Workplace, jobs: Jobs
) -> None:
    """Writes the system folder. An earlier system there stays until the new one is whole."""
    data = DataDir(data_path, place.utt2session)
    work_dir = place.work_dir or Path(f"{folder.resolve()}.work")
    needs_audio = not all(own.given_features and data.has("feats.scp") for own in definition.components.values())
    rate = working_rate(data_path, needs_audio)
    analyses = {name: catalogue.analysis(settings, rate) for name, settings in definition.components.items()}
    inputs: list[object] = [data_path, needs_audio and data.tables("wav.scp"), place.utt2session, place.cohort_data]
    inputs += [definition.name, definition.components, definition.fusion, analyses]
    inputs += [own.sources.files() for own in definition.components.values()]
    name = f"train_system_{definition.name}_{fingerprint(str(folder.resolve()))[:8]}"
    with (
        Step(name, work_dir, jobs, inputs, [folder / MANIFEST], keep_outputs=True, label=folder) as step,
        shared(work_dir / _SCRATCH_LOCK) as is_last_user,
    ):
        if step.is_done and is_whole(folder):
            return
        lack = first_lack(definition.name, needs_of(definition, catalogue, Survey(data)))
        require(not lack, lack)
        simulating = [own for own in definition.components.values() if own.copies]
        if any(own.reads_vectors for own in simulating):
            log.warning(_WITH_VECTORS, definition.name, data_path)
        if not data.has("wav.scp") and not all(own.reads_vectors for own in simulating):
            log.warning(_WITHOUT_AUDIO, data_path, definition.name)
        with in_terms_of_settings(f"{definition.name}: "):
            trainer = _Trainer(definition.components, analyses, data, place, work_dir, from_the_start(jobs))
            system = trainer.calibrated(definition.fusion, step) if definition.fusion else trainer.system()
        save_system(folder, system, definition, trainer.description())
        if not place.keep_scratch and is_last_user():
            clear_scratch(work_dir)


def clear_scratch(work_dir: Path) -> None:
    """Removes the features and statistics that training made, and keeps their logs."""
    for path in (work_dir / SCRATCH).rglob("*"):
        if path.is_file() and path.suffix != ".log":
            path.unlink()


class _Trainer:
    def __init__(
        self,
        settings: Mapping[str, ComponentSettings],
        wanted: Mapping[str, Analysis],
        data: DataDir,
        place: Workplace,
        work_dir: Path,
        jobs: Jobs,
    ) -> None:
        self._settings, self._wanted, self._work_dir, self._jobs = settings, wanted, work_dir, jobs
        self._data, self._features = data, self._all_features(data)
        self._analyses = {name: analysis_of(own, wanted[name]) for name, own in self._features.items()}
        self._cohort_data = self._features
        if place.cohort_data:
            self._cohort_data = self._all_features(DataDir(place.cohort_data))

    def _all_features(self, data: DataDir) -> dict[str, Path]:
        """Each component's data directory, by its path, since the tables of all would fill the memory of every job.

        Those that train on the same simulated copies share one pass over the audio.
        """
        groups: dict[tuple[int, Sources], dict[str, Analysis]] = defaultdict(dict)
        places: dict[str, Path] = {}
        for name, own in self._settings.items():
            hears_audio = data.has("wav.scp") and not (own.given_features and data.has("feats.scp"))
            if own.copies and hears_audio and not own.reads_vectors:
                groups[own.copies, own.sources][name] = self._wanted[name]
        for simulation, analyses in groups.items():
            digest = fingerprint(str(data.path.resolve()), analyses, simulation)[:8]
            place = self._work_dir / SCRATCH / f"simulated-{digest}"
            write_simulated_features(data, analyses, *simulation, place, self._jobs)
            places |= {name: place / name for name in analyses}
        return {name: places.get(name) or self._with_features(data, name) for name in self._settings}

    def _with_features(self, data: DataDir, name: str) -> Path:
        analysis, keeps_given = self._wanted[name], self._settings[name].given_features
        place = self._work_dir / SCRATCH / f"data-{fingerprint(str(data.path.resolve()), analysis, keeps_given)[:8]}"
        with_features(data, analysis, keeps_given, place, place / "features", self._jobs)
        return place

    def system(self, without: Collection[str] = (), cohort_sizes: Mapping[str, int] = {}) -> System:
        """Not yet calibrated. It has not learned the people in `without`. `cohort_sizes` win over the settings."""
        sizes = {name: own.cohort_size for name, own in self._settings.items()} | dict(cohort_sizes)
        return System({name: self._component(name, without, size) for name, size in sizes.items()}, self._analyses)

    def calibrated(self, settings: FusionSettings, launcher: Launcher) -> System:
        """By trials among held-out speakers, in simulated channels too if every component can hear audio."""
        data, analyses = self._data, self._analyses.values()
        has_audio = data.has("wav.scp") and not any(own.is_supplied for own in analyses)
        source: Source = "nothing" if next(iter(analyses)).vector_table else "audio" if has_audio else "features"
        profiler, folds = Profiler(source if settings.qualities else "nothing", settings.calibration.durations), []
        for number, units in enumerate(deal_folds(data), 1):
            fold = replace(self.system({unit.speaker for unit in units}), profiler=profiler)
            task = partial(hear_tables, fold, data, units)
            if any(own.vector_table for own in analyses):
                task = partial(hear_utterances, fold, data, units)
            elif has_audio:
                sources = next(iter(self._settings.values())).sources
                task = partial(hear_audio, fold, data, units, settings.shared_channels, sources)
            folds.append(score_fold(fold, data, task, f"fold{number}", self._work_dir / SCRATCH, launcher))
            cohort_sizes = {
                name: len(own.cohort) for name, own in fold.components.items() if own.cohort and own.cohort.top
            }
            del fold, task  # only one system at a time is in memory
        calibration = calibrate(self._analyses, folds, settings.calibration.prior)
        # The highest scores against a larger cohort than the folds had would shift what calibration has learned.
        return replace(self.system(cohort_sizes=cohort_sizes), profiler=profiler, calibration=calibration)

    def description(self) -> dict[str, Any]:
        """What the system was trained on, without names."""
        data, features = self._data, DataDir(next(iter(self._features.values())))
        voiced = sum(np.count_nonzero(own) for own in map(VadReader(features).voiced, data.utterances))
        return {
            "data": data.path.resolve().name,
            "speakers": len(set(data.people.values())),
            "sessions": len(data.units("session")),
            "utterances": len(data.utterances),
            "hours_of_speech": round(voiced * frame_seconds(features.path) / 3600, 2),
            "simulated_copies": len(simulated_utterances(features)),
        }

    def _component(self, name: str, without: Collection[str], cohort_size: int) -> Component:
        settings = self._settings[name]
        background = Background(DataDir(self._features[name]), self._work_dir, self._jobs)
        scorer = FAMILIES[family_of(settings)].train(settings, background, without)
        if settings.normalisation.norm == "none":
            return Component(scorer)
        members = self._members(name, without, cohort_size)
        alone = System({name: Component(scorer)}, {name: self._analyses[name]})
        source = partial(alone.hear_data, members, prefer_tables=True, boundaries=settings.data_boundaries)
        launcher = Launcher(self._jobs, members.path / "log")
        return Component(scorer, Cohort.gather(settings.normalisation, scorer, name, members, source, launcher))

    def _members(self, name: str, without: Collection[str], size: int) -> DataDir:
        """The start of each session as recorded, in pieces."""
        own, data = self._settings[name], DataDir(self._cohort_data[name])
        place = Background(data, self._work_dir, self._jobs).scratch("cohort", name, sorted(without))
        copies, most = simulated_utterances(data), max(size // own.cohort_pieces, 1)
        if without or copies:
            units = [unit for unit in data.units("session").values() if data.people[unit.speaker] not in without]
            units = [unit for unit in units if unit.utterances[0] not in copies]
            copy_data(data, place / "fold", [key for unit in units for key in unit.utterances])
            data = DataDir(place / "fold")
        cut_sessions(data, place, [own.cohort_seconds], own.cohort_pieces, 1, most)
        return DataDir(place)

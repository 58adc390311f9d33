"""Training a system: each component's features, models and cohort, and then the calibration."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.copies import copy_data, cut_sessions
from pykaldi_sat.corpus.feature_tables import analysis_of, with_features
from pykaldi_sat.corpus.frames import VadReader
from pykaldi_sat.corpus.front_ends import frame_seconds
from pykaldi_sat.corpus.rates import working_rate
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.fingerprint import fingerprint
from pykaldi_sat.jobs.launcher import Jobs, Launcher
from pykaldi_sat.jobs.step import Step, from_the_start
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.scoring.calibration import Fusion, train_fusion
from pykaldi_sat.store.system_folder import MANIFEST, is_whole
from pykaldi_sat.systems.cohort import Cohort
from pykaldi_sat.systems.definitions import FAMILIES, Catalogue, Definition, family_of, in_terms_of_settings
from pykaldi_sat.systems.family import Background, ComponentSettings
from pykaldi_sat.systems.folder import save_system
from pykaldi_sat.systems.folds import deal_folds, score_fold
from pykaldi_sat.systems.needs import first_lack, needs_of
from pykaldi_sat.systems.score_fusion import FusionTraining
from pykaldi_sat.systems.system import Component, System

log = logging.getLogger(__name__)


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
    name = f"train_system_{definition.name}_{fingerprint(str(folder.resolve()))[:8]}"
    with Step(name, work_dir, jobs, inputs, [folder / MANIFEST], keep_outputs=True, label=folder) as step:
        if step.is_done and is_whole(folder):
            return
        lack = first_lack(definition.name, needs_of(definition, catalogue, Survey(data)))
        require(not lack, lack)
        with in_terms_of_settings(f"{definition.name}: "):
            trainer = _Trainer(definition.components, analyses, data, place, work_dir, from_the_start(jobs))
            system = trainer.system()
            if definition.fusion:
                system = replace(
                    system, calibration=trainer.calibration(deal_folds(data), definition.fusion.calibration, step)
                )
        save_system(folder, system, definition, trainer.description())
        if not place.keep_scratch:
            clear_scratch(work_dir)


def clear_scratch(work_dir: Path) -> None:
    """Removes the features and statistics that training made, and keeps their logs."""
    for path in (work_dir / "scratch").rglob("*"):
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
        self._name = data.path.resolve().name
        self._features = {name: self._with_features(data, name) for name in settings}
        self._analyses = {name: analysis_of(own.path, wanted[name]) for name, own in self._features.items()}
        self._cohort_data = self._features
        if place.cohort_data:
            self._cohort_data = {name: self._with_features(DataDir(place.cohort_data), name) for name in settings}

    def _with_features(self, data: DataDir, name: str) -> DataDir:
        analysis, keeps_given = self._wanted[name], self._settings[name].given_features
        place = self._work_dir / "scratch" / f"data-{fingerprint(str(data.path.resolve()), analysis, keeps_given)[:8]}"
        with_features(data, analysis, keeps_given, place, place / "features", self._jobs)
        return DataDir(place)

    def system(self, without: Collection[str] = ()) -> System:
        """Not yet calibrated. It has not learned the people in `without`."""
        return System({name: self._component(name, without) for name in self._settings}, self._analyses)

    def calibration(self, folds: list, settings: FusionTraining, launcher: Launcher) -> Fusion:
        trials = [
            score_fold(self.system({unit.speaker for unit in units}), self._features, units, launcher, f"fold{number}")
            for number, units in enumerate(folds, 1)
        ]
        scores, is_target, frames = (
            np.concatenate(own) for own in zip(*(vars(t).values() for t in trials), strict=True)
        )
        log.info("calibrating on %d targets and %d nontargets", is_target.sum(), (~is_target).sum())
        return train_fusion(scores, is_target, frames if settings.durations else None, settings.prior)

    def description(self) -> dict[str, Any]:
        """What the system was trained on, without names."""
        data = next(iter(self._features.values()))
        voiced = sum(np.count_nonzero(own) for own in map(VadReader(data).voiced, data.utterances))
        return {
            "data": self._name,
            "speakers": len(set(data.people.values())),
            "sessions": len(data.units("session")),
            "utterances": len(data.utterances),
            "hours_of_speech": round(voiced * frame_seconds(data.path) / 3600, 2),
        }

    def _component(self, name: str, without: Collection[str]) -> Component:
        settings, background = self._settings[name], Background(self._features[name], self._work_dir, self._jobs)
        scorer = FAMILIES[family_of(settings)].train(settings, background, without)
        if settings.normalisation.norm == "none":
            return Component(scorer)
        members = self._members(name, without)
        alone = System({name: Component(scorer)}, {name: self._analyses[name]})
        source = partial(alone.hear_data, members, prefer_tables=True, boundaries=settings.data_boundaries)
        launcher = Launcher(self._jobs, members.path / "log")
        return Component(scorer, Cohort.gather(settings.normalisation, scorer, name, members, source, launcher))

    def _members(self, name: str, without: Collection[str]) -> DataDir:
        """The start of each session, in pieces."""
        own, data = self._settings[name], self._cohort_data[name]
        place = Background(data, self._work_dir, self._jobs).scratch("cohort", name, sorted(without))
        if without:
            copy_data(
                data, place / "fold", [key for key, spk in data.utt2spk.items() if data.people[spk] not in without]
            )
            data = DataDir(place / "fold")
        cut_sessions(data, place, [own.cohort_seconds], own.cohort_pieces, 1, own.cohort_size // own.cohort_pieces)
        return DataDir(place)

"""A system in its folder: system.json, a directory for each component, and the calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.groups import updated, values_of
from pykaldi_sat.scoring.conditions import Calibration
from pykaldi_sat.store.precision import Precision
from pykaldi_sat.store.roster import Enrolled
from pykaldi_sat.store.speakers import Models, Side, SpeakersFolder
from pykaldi_sat.store.system_folder import MANIFEST, read_manifest, system_checksum, writing_system
from pykaldi_sat.systems.cohort import Cohort
from pykaldi_sat.systems.definitions import FAMILIES, Definition, family_of
from pykaldi_sat.systems.family import ComponentSettings
from pykaldi_sat.systems.profiles import Profiler
from pykaldi_sat.systems.system import Component, System

_COHORT, _CALIBRATION = "cohort.npz", "calibration.npz"


@dataclass(frozen=True)
class StoredSystem:
    path: Path
    manifest: dict[str, Any]
    settings: dict[str, ComponentSettings]
    system: System

    def speakers(self, path: Path) -> SpeakersFolder:
        """A speakers folder that refuses any other system."""
        return SpeakersFolder(path, system_checksum(self.manifest), self._precision)

    def enrol(self, speakers: Sequence[Side], roster: Sequence[Enrolled]) -> Models:
        """The models as a speakers folder gives them back, so that it is no matter when a session was added."""
        precision = self._precision
        rounded = [
            [[replace(own, arrays=precision.rounded(own.arrays)) for own in session] for session in side]
            for side in speakers
        ]
        models = self.system.enrol(rounded, roster)
        return replace(
            models, table=models.table.astype(precision.stored_type(models.table.dtype)).astype(models.table.dtype)
        )

    @property
    def _precision(self) -> Precision:
        return Precision([name for name, own in self.settings.items() if own.compress])


def save_system(folder: Path, system: System, definition: Definition, trained_on: Mapping[str, Any]) -> None:
    components = [
        {"name": name, "family": family_of(own), "settings": own.recorded(), **system.analyses[name].to_json()}
        for name, own in definition.components.items()
    ]
    calibration = system.profiler and {"settings": values_of(definition.fusion), "profiler": asdict(system.profiler)}
    content = {"name": definition.name, "trained_on": trained_on, "components": components, "calibration": calibration}
    with writing_system(folder, content) as draft:
        for name, part in system.components.items():
            part.scorer.save(draft / name, system.analyses[name])
            if part.cohort:
                part.cohort.save(draft / name / _COHORT, definition.components[name].compress)
        if system.calibration:
            np.savez(draft / _CALIBRATION, **vars(system.calibration))


def load_system(folder: Path) -> StoredSystem:
    """Reads all of it into memory, so the folder may change or go afterwards."""
    manifest = read_manifest(folder)
    try:
        entries = {entry["name"]: entry for entry in manifest["components"]}
        settings = {name: _settings(entry, folder) for name, entry in entries.items()}
        analyses = {name: Analysis.from_json(entry) for name, entry in entries.items()}
        profiler = manifest["calibration"] and Profiler(**manifest["calibration"]["profiler"])
        calibration = Calibration(**np.load(folder / _CALIBRATION)) if profiler else None
    except KeyError, TypeError:
        raise InputError(f"{folder / MANIFEST} is damaged or of a later release; copy it again, or upgrade") from None
    components = {name: _component(folder / name, own) for name, own in settings.items()}
    return StoredSystem(folder, manifest, settings, System(components, analyses, profiler, calibration))


def _settings(entry: Mapping[str, Any], folder: Path) -> ComponentSettings:
    defaults = FAMILIES[entry["family"]].Settings()
    unknown = sorted(entry["settings"].keys() - values_of(defaults).keys())
    require(not unknown, f"{folder} has settings that this release lacks ({', '.join(unknown)}); upgrade pykaldi-sat")
    return updated(defaults, entry["settings"])


def _component(directory: Path, settings: ComponentSettings) -> Component:
    scorer, normalisation = FAMILIES[family_of(settings)].load(directory, settings), settings.normalisation
    return Component(scorer, None if normalisation.norm == "none" else Cohort.load(directory / _COHORT, normalisation))

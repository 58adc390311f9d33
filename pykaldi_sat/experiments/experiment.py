"""The systems and conditions of one run of the recipe, and the features that they share."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pykaldi_sat.corpus.feature_tables import with_features
from pykaldi_sat.corpus.rates import working_rate
from pykaldi_sat.errors import require
from pykaldi_sat.experiments.protocol import Condition, read_conditions
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.systems.definitions import Catalogue, Definition
from pykaldi_sat.systems.family import ComponentSettings

WORK_DIR = "shared"


@dataclass(frozen=True)
class Experiment:
    systems: Annotated[str, "their names, separated by spaces"] = ""
    conditions: Annotated[str, "those to run, separated by spaces; unset, all"] = ""
    catalogue: Catalogue = Catalogue()

    @cached_property
    def definitions(self) -> list[Definition]:
        require(self.systems.split(), "--systems names no system")
        return [self.catalogue.define(name) for name in dict.fromkeys(self.systems.split())]

    def on(self, protocol: Path) -> Experiment:
        """The built-in corpus is small, and gets smaller models."""
        configs = (self.catalogue.synthetic_config,) if (protocol / "synthetic").exists() else ()
        return replace(self, catalogue=replace(self.catalogue, shell_config=configs + self.catalogue.shell_config))

    def conditions_of(self, protocol: Path) -> list[Condition]:
        return read_conditions(protocol, self.conditions.split())

    def folders(self) -> list[str]:
        """Those in the experiment's directory that the run writes."""
        views = [f"{parent}/{view}" for view in self._views for parent in ("data", "features")]
        return [WORK_DIR, *views, *(definition.name for definition in self.definitions)]

    def prepare_features(self, protocol: Path, exp: Path, jobs: Jobs) -> None:
        """The protocol's own directories are never written to, so features go with copies of their tables."""
        sets = dict.fromkeys(["train", *(name for c in self.conditions_of(protocol) for name in (c.enroll, c.test))])
        data = {name: DataDir(protocol / "data" / name, labelled=False) for name in sets}
        if not self._views:
            return
        rate = working_rate(data["train"].path, needs_audio=not data["train"].has("feats.scp"))
        for view, settings in self._views.items():
            analysis = self.catalogue.analysis(settings, rate)
            for name, own in data.items():
                with_features(own, analysis, True, exp / "data" / view / name, exp / "features" / view, jobs)

    @property
    def _views(self) -> dict[str, ComponentSettings]:
        return {view: next(iter(own.components.values())) for own in self.definitions if (view := view_of(own))}


def view_of(definition: Definition) -> str | None:
    """The name of the stored features that serve the whole system. None if it listens to the audio itself."""
    views = {
        (own.front_end if own.vad == ComponentSettings.vad else f"{own.front_end}-{own.vad}")
        if own.given_features
        else None
        for own in definition.components.values()
    }
    return views.pop() if len(views) == 1 else None

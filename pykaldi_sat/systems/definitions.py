"""From a system's name to all its settings.

Each setting takes the first value of: `--set`, the fusion's file, the component's own file, `--config`, the default.
"""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pykaldi_sat.corpus.analysis import DETECTORS, FRONT_ENDS, Analysis, read_options
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.groups import flattened, updated, values_of
from pykaldi_sat.kaldi.assignments import read_assignments
from pykaldi_sat.kaldi.data_dir import VECTOR_TABLES
from pykaldi_sat.kaldi.options import Setting, parse_value
from pykaldi_sat.systems.compact import CompactScorer
from pykaldi_sat.systems.embedding import EmbeddingScorer
from pykaldi_sat.systems.family import ComponentSettings, Scorer
from pykaldi_sat.systems.jfa import JfaScorer
from pykaldi_sat.systems.score_fusion import FusionTraining

log = logging.getLogger(__name__)

FAMILIES: dict[str, type[Scorer]] = {"jfa": JfaScorer, "compact": CompactScorer, "embedding": EmbeddingScorer}
DEFAULT_SYSTEM = "best"

Settings = Mapping[str, Setting]


@dataclass(frozen=True)
class FusionSettings:
    """The family `fusion`: a calibrated sum of other systems, or the calibration of one."""

    components: Annotated[str, "the systems to fuse; the first one's speech gives the durations"] = ""
    calibration: FusionTraining = FusionTraining()
    qualities: Annotated[bool, "let the weights follow what each side shows of its channel"] = True
    shared_channels: Annotated[int, "simulated channels that each held-out speaker shares with another"] = 8

    def __post_init__(self) -> None:
        require(self.shared_channels >= 0, "--shared-channels cannot be negative")


def default_settings() -> dict[str, Any]:
    """Each family's, by its name."""
    return {name: scorer.Settings() for name, scorer in FAMILIES.items()} | {"fusion": FusionSettings()}


def family_of(settings: ComponentSettings) -> str:
    return next(name for name, scorer in FAMILIES.items() if type(settings) is scorer.Settings)


def recipe_root() -> Path:
    """Where run.sh, conf/ and steps/ are: inside an installed package, or above it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "recipe" if (package / "recipe").is_dir() else package.parent


@dataclass(frozen=True)
class Definition:
    """A system that is yet to be trained."""

    name: str
    components: dict[str, ComponentSettings]
    fusion: FusionSettings | None
    changes: dict[str, str]  # `system.name` to value: all that its files alone would not give
    overruled: list[tuple[Setting, Setting]]  # a value of --config, and the one in a system's file that won


@dataclass(frozen=True)
class Catalogue:
    """Where systems are defined, and what the user changes."""

    conf_dir: Annotated[Path | None, "the front ends, and systems/ with the systems; unset, the package's"] = None
    system_dir: Annotated[Path | None, "a directory of further NAME.conf files"] = None
    shell_config: Annotated[tuple[Path, ...], "a file of name=value lines; a system's own file wins over it"] = ()
    set: Annotated[tuple[str, ...], "name=value or component.name=value, which wins over every file; repeatable"] = ()

    def names(self) -> list[str]:
        """Of all the systems."""
        return sorted({path.stem for folder in self._system_dirs for path in folder.glob("*.conf")})

    def define(self, name: str) -> Definition:
        definition = Definition(name, {}, None, {}, [])
        own = self._file(name)
        if own["family"].text != "fusion":
            definition.components[name] = self._settings(name, own, {}, definition)
            return definition
        fusion = self._settings(name, own, {}, definition)
        self._add_components(name, fusion, own, definition, [name])
        return Definition(name, definition.components, fusion, definition.changes, definition.overruled)

    def analysis(self, settings: ComponentSettings, rate: int) -> Analysis:
        """How the component hears audio. `rate` holds unless its front end names one."""
        vad = read_options(self._find(settings.vad, self._option_dirs, "file"), DETECTORS)
        if settings.reads_vectors:
            return Analysis(None, vad, vector_table=VECTOR_TABLES[0])
        if cepstra := settings.own_front_end():
            return Analysis(cepstra, vad)
        front_end = self._find(settings.front_end, self._option_dirs, "file")
        return Analysis(read_options(front_end, FRONT_ENDS, sample_frequency=float(rate)), vad)

    def check(self, definitions: Collection[Definition], options: Collection[str]) -> None:
        """Refuses names that nothing reads, and reports values that will not count. `options` are the script's own."""
        for setting in [*self._configured.values(), *self._forced.values()]:
            _check_name(setting, ["family", "train_cmd", *options] if setting.name in self._configured else ())
        for system in filter(None, (key.rpartition(".")[0] for key in self._forced)):
            self._find(system, self._system_dirs, "system")
        used = {form for own in definitions for key in own.changes for form in _forms(key, own.name)}
        for key in self._forced.keys() - used:
            log.warning("--set %s has no effect on %s", key, " or ".join(own.name for own in definitions))
        for lost, won in dict.fromkeys(pair for own in definitions for pair in own.overruled):
            message = "%s sets %s=%s, which wins over %s in %s; --set %s=%s would win over both"
            log.warning(message, won.where, won.name, won.text, lost.text, lost.where, lost.name, lost.text)

    @property
    def synthetic_config(self) -> Path:
        return self._option_dirs[-1] / "synthetic.conf"

    @property
    def _option_dirs(self) -> list[Path]:
        return [*([self.system_dir] if self.system_dir else []), self.conf_dir or recipe_root() / "conf"]

    @property
    def _system_dirs(self) -> list[Path]:
        return [*self._option_dirs[:-1], self._option_dirs[-1] / "systems"]

    @cached_property
    def _configured(self) -> dict[str, Setting]:
        return {name: own for path in self.shell_config for name, own in read_assignments(path).items()}

    @cached_property
    def _forced(self) -> dict[str, Setting]:
        forced = {}
        for word in self.set:
            key, equals, text = word.partition("=")
            require(equals, f"--set takes name=value, not '{word}'")
            component, dot, name = key.rpartition(".")
            setting = Setting(name.replace("-", "_"), text, "--set")
            forced[component + dot + setting.name] = setting
        return forced

    def _find(self, name: str, folders: list[Path], kind: str) -> Path:
        path = next(filter(Path.is_file, (folder / f"{name}.conf" for folder in folders)), None)
        require(path and "/" not in name, f"there is no {kind} '{name}'; see {folders[-1]}")
        return Path(str(path))

    def _file(self, name: str, heirs: Collection[str] = ()) -> dict[str, Setting]:
        """A line like=OTHER brings the settings of that system, and the file's own win."""
        path = self._find(name, self._system_dirs, "system")
        require(name not in heirs, f"{path} is like itself; name another system in its like=")
        own, families = read_assignments(path), default_settings()
        if base := own.pop("like", None):
            own = self._file(base.text, [*heirs, name]) | own
        require(
            "family" in own and own["family"].text in families,
            f"{path} needs a line like=SYSTEM, or family=NAME with one of {', '.join(families)}",
        )
        for setting in own.values():
            _check_name(setting, ["family"])
        return own

    def _add_components(
        self, name: str, fusion: FusionSettings, inherited: Settings, definition: Definition, parents: list[str]
    ) -> None:
        """A fusion among the components stands for its own."""
        require(fusion.components.split(), f"{name}: components= names no system")
        for part in fusion.components.split():
            require(part not in parents, f"{part} is a component of itself; change its components=")
            own = self._file(part)
            if own["family"].text == "fusion":
                inner = FusionSettings(own["components"].text if "components" in own else "")
                self._add_components(part, inner, {**own, **inherited}, definition, [*parents, part])
            else:
                definition.components[part] = self._settings(part, own, inherited, definition)

    def _settings(self, name: str, own: Settings, inherited: Settings, definition: Definition) -> Any:
        """Also notes in the `definition` what was changed and what was overruled."""
        defaults, filed, chosen = default_settings()[own["family"].text], {**own, **inherited}, {}
        for key, default in values_of(defaults).items():
            forms = _forms(f"{name}.{key}", definition.name)
            forced, configured = next(filter(None, map(self._forced.get, forms)), None), self._configured.get(key)
            if configured and Path(configured.where) == self.synthetic_config and not forced:  # its sizes are ceilings
                size = filed[key].value(float) if key in filed else default
                is_users = key in filed and Path(filed[key].where).parent == self.system_dir
                forced, configured = configured if configured.value(float) < size and not is_users else None, None
            if setting := forced or filed.get(key) or configured:
                chosen[key] = setting
                if forced or key not in filed:
                    definition.changes[f"{name}.{key}"] = setting.text
                elif configured and configured.text != setting.text:
                    definition.overruled.append((configured, setting))
        with in_terms_of_settings(f"{name}: "):
            return _applied(defaults, chosen)


@contextmanager
def in_terms_of_settings(prefix: str = "") -> Iterator[None]:
    """Errors of the steps name their options. Here the cure is a setting, so they are reworded."""
    try:
        yield
    except InputError as error:
        names = _setting_names()
        flags = [flag for flag in re.findall(r"--[a-z][a-z-]+", str(error)) if flag[2:].replace("-", "_") in names]
        message = str(error)
        for flag in sorted(set(flags), key=len, reverse=True):
            message = message.replace(flag, flag[2:].replace("-", "_"))
        hint = f" (--set {flags[-1][2:].replace('-', '_')}=VALUE)" if flags else ""
        raise InputError(prefix + message + hint) from None


def _forms(key: str, system: str) -> list[str]:
    """The ways in which --set may name `component.name` in that system, strongest first."""
    name = key.rpartition(".")[2]
    return [key, f"{system}.{name}", name]


def _applied[Group](defaults: Group, settings: Settings) -> Group:
    fields = flattened(defaults)
    values = {n: parse_value(s.text, fields[n].annotation, f"{s.where}: {n}") for n, s in settings.items()}
    return updated(defaults, values)


def _setting_names() -> set[str]:
    return {name for settings in default_settings().values() for name in flattened(settings)}


def _check_name(setting: Setting, others: Collection[str]) -> None:
    """A misspelt setting would run the defaults under another name. Names in capitals belong to the environment."""
    name, known = setting.name, _setting_names()
    is_environment = name.isupper() and name.lower() not in known and setting.where != "--set"
    require(
        name in known or name in others or is_environment,
        f"{setting.where} sets {name}, which nothing reads; 'pykaldi-sat settings' lists those that count",
    )

"""The calls of the steps that an experiment takes.

Two of the papers' methods fit a system to the condition: a pooled model of the customers, and a U of matched length.
`EXP/<system>/system` is that of the first condition, and one that needs another has `EXP/<system>/<condition>/system`.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.experiments.choices import matched_length, may_learn_biases, may_pool_enrolment
from pykaldi_sat.experiments.experiment import WORK_DIR, Experiment, view_of
from pykaldi_sat.experiments.protocol import Condition
from pykaldi_sat.groups import values_of
from pykaldi_sat.kaldi.data_dir import DataDir, Per
from pykaldi_sat.kaldi.options import format_value
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.kaldi.trials import Trials, read_trials
from pykaldi_sat.store.system_folder import MANIFEST, read_manifest
from pykaldi_sat.systems.compact import CompactSettings
from pykaldi_sat.systems.definitions import Catalogue, Definition
from pykaldi_sat.systems.jfa import JfaSettings
from pykaldi_sat.systems.trial_scoring import resolve_keys, unknown_keys

_TOY = ".synthetic"  # marks the folder of a system that the built-in corpus trained
_STEPS = ("train_system", "enroll_system", "score_system")

Call = tuple[str, list[object]]


@dataclass(frozen=True)
class _Variant:
    train: Path
    changes: tuple[str, ...] = ()


def write_plan(experiment: Experiment, protocol: Path, exp: Path, is_trained: bool) -> None:
    """Writes `EXP/shared/<step>.calls`, with one call's arguments on each line. Unknown keys in trials are refused.

    `is_trained` says that the run skips training, so the systems that are there must be those that it would train.
    """
    experiment, lines = experiment.on(protocol), {step: dict[str, None]() for step in _STEPS}
    conditions = {own: read_trials(protocol / "trials" / own.name) for own in experiment.conditions_of(protocol)}
    _spare_real_systems(experiment, protocol, exp)
    for definition in experiment.definitions:
        for step, arguments in _calls(experiment, definition, conditions, protocol, exp, is_trained):
            lines[step][shlex.join(map(str, arguments))] = None
        _link_models(exp / definition.name, definition)
    for step, own in lines.items():
        write_lines(exp / WORK_DIR / f"{step}.calls", own)


def _spare_real_systems(experiment: Experiment, protocol: Path, exp: Path) -> None:
    """A bare `./run.sh` must not put a toy in the place of a system that was trained on the user's data."""
    is_toy, marks = (protocol / "synthetic").exists(), [exp / own.name / _TOY for own in experiment.definitions]
    for mark in marks if is_toy else ():
        require(
            mark.exists() or not (mark.parent / "system" / MANIFEST).exists(),
            f"{mark.parent}/system was trained on other data, and the synthetic corpus would replace it;"
            " give the data again, or another --exp",
        )
    for mark in marks:
        if is_toy:
            write_lines(mark, [])
        else:
            mark.unlink(missing_ok=True)


def _calls(
    experiment: Experiment,
    definition: Definition,
    conditions: dict[Condition, Trials],
    protocol: Path,
    exp: Path,
    is_trained: bool,
) -> Iterator[Call]:
    view, settings = view_of(definition), list(definition.components.values())
    data = exp / "data" / view if view else protocol / "data"
    boundaries = [word for own in settings if own.data_boundaries for word in ("--boundaries", own.data_boundaries)]
    hearing = [*["--given-features", "true"] * bool(view), *boundaries]
    homes: dict[_Variant, Path] = {}
    scoring: dict[tuple[Path, Path], list[object]] = {}  # conditions with the same system and tests share a call
    for condition, trials in conditions.items():
        enroll, test, scores = data / condition.enroll, data / condition.test, exp / definition.name / condition.name
        resolve_keys(trials, trials.tests, DataDir(test, labelled=False).units(settings[0].per), "test", test)
        per, variant = _enrolled_unit(trials, enroll), _variant(definition, data, condition, trials)
        home = homes.setdefault(variant, scores if homes else scores.parent)
        system, speakers = home / "system", home / "speakers" / (condition.enroll + f"-{per}" * (per != "speaker"))
        if is_trained:
            _check_trained(system, definition, variant, experiment.catalogue)

        options: list[object] = ["--system", definition.name, "--work-dir", exp / WORK_DIR, "--keep-scratch", "true"]
        options += ["--system-dir", experiment.catalogue.system_dir] if experiment.catalogue.system_dir else []
        options += ["--cohort-data", data / "train"] if variant.train != data / "train" else []
        changes = [*(f"{name}={text}" for name, text in definition.changes.items()), *variant.changes]
        yield "train_system", [*options, *(word for own in changes for word in ("--set", own)), variant.train, system]
        yield "enroll_system", ["--replace", "true", "--per", per, *hearing, system, enroll, speakers]
        if (system, test) in scoring:
            scoring[system, test] += [speakers, trials.source, scores]
        else:
            scoring[system, test] = [*hearing, system, speakers, test, trials.source, scores]
    yield from (("score_system", arguments) for arguments in scoring.values())


def _check_trained(system: Path, definition: Definition, variant: _Variant, catalogue: Catalogue) -> None:
    """A system holds its scoring and normalisation too, so a later stage would pass over any change in silence."""
    require((system / MANIFEST).exists(), f"{system} is not trained yet; leave --stage out")
    manifest = read_manifest(system, verify=False)
    then = {entry["name"]: entry["settings"] for entry in manifest["components"]}
    defined = replace(catalogue, set=(*catalogue.set, *variant.changes)).define(definition.name)
    now = {name: own.recorded() for name, own in defined.components.items()}
    pairs = [("data", manifest["trained_on"]["data"], variant.train.resolve().name)]
    pairs += [("components", " ".join(then), " ".join(now))]
    groups = [(then[name], now[name]) for name in then if name in now]
    if manifest["calibration"] and defined.fusion:
        groups.append((manifest["calibration"]["settings"], values_of(defined.fusion)))
    pairs += [(key, stored.get(key, value), value) for stored, own in groups for key, value in own.items()]
    for key, before, wanted in pairs:
        require(
            before == wanted,
            f"{system} was trained with {key}={format_value(before)}, not {format_value(wanted)}; give the options"
            " and conditions that trained it, or leave --stage out",
        )


def _enrolled_unit(trials: Trials, enroll: Path) -> Per:
    """Models are speakers, unless the trials name utterances, as Kaldi's for VoxCeleb do, or sessions."""
    data, kinds = DataDir(enroll), list[Per](["speaker", "utterance", "session"])
    per = min(kinds, key=lambda kind: len(unknown_keys(trials.models, data.units(kind))))
    resolve_keys(trials, trials.models, data.units(per), "model", enroll)
    return per


def _variant(definition: Definition, data: Path, condition: Condition, trials: Trials) -> _Variant:
    """The paper pools the customers. Where that would let the pooled model hear the tests, it pools the background."""
    train, enroll, test = (data / name for name in ("train", condition.enroll, condition.test))
    if definition.fusion:
        return _Variant(train)
    settings = definition.components[definition.name]
    if isinstance(settings, CompactSettings) and may_pool_enrolment(enroll, test, trials):
        return _Variant(train if settings.bias_prior and not may_learn_biases(enroll) else enroll)
    if isinstance(settings, JfaSettings) and settings.matches_lengths:
        sides: dict[str, tuple[Path, Per]] = {
            "enroll_seconds": (enroll, "session"),
            "test_seconds": (test, settings.per),
        }
        unset = {name: side for name, side in sides.items() if getattr(settings, name) is None}
        return _Variant(train, tuple(f"{name}={matched_length(train, *side) or 0}" for name, side in unset.items()))
    return _Variant(train)


def _link_models(directory: Path, definition: Definition) -> None:
    """`models` leads to the JFA or pooled model, as the steps for single models take it, or to a fusion's folder."""
    directory.mkdir(parents=True, exist_ok=True)
    link = directory / "models"
    if link.is_dir() and not link.is_symlink():  # 0.1.0 kept a fusion there, which would pass for the new system's
        link.rename(directory / "models.old")
    link.unlink(missing_ok=True)
    link.symlink_to(Path("system", "" if definition.fusion else definition.name))

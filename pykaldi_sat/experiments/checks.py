"""The data check: in full for a reader, and before a run of the recipe, where it says only what matters."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.overlap import Overlaps
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.corpus.vectors import vector_table_of
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.experiments.experiment import Experiment
from pykaldi_sat.experiments.protocol import Condition, read_conditions
from pykaldi_sat.experiments.results import OVERLAP_NOTES, markdown, table
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import read_json, write_json
from pykaldi_sat.systems.definitions import Catalogue
from pykaldi_sat.systems.needs import first_lack, needs_of

log = logging.getLogger(__name__)

_COLUMNS = ("data", "speakers", "f / m", "sessions", "speakers with several", "utterances", "hours")


def check_experiment(experiment: Experiment, protocol: Path, exp: Path) -> list[str]:
    """Returns the systems that can run. Warns of the others, and of evaluation speech that also trains."""
    experiment = experiment.on(protocol)
    surveys = _protocol_surveys(protocol, experiment.conditions_of(protocol), thorough=False)
    train, overlaps = surveys.pop("train"), Overlaps()
    notes = dict.fromkeys(surveys, "")
    for name, own in surveys.items():
        if shared := overlaps.between(train, own):
            notes[name] = f"{_shared(shared, name, 'train')}, so the error rates are too low to trust."
            log.warning("%s", notes[name])
    record = exp / OVERLAP_NOTES
    write_json(record, (read_json(record) if record.exists() else {}) | notes)

    lacks = {
        own.name: first_lack(own.name, needs_of(own, experiment.catalogue, train, list(surveys.values())))
        for own in experiment.definitions
    }
    require(not all(lacks.values()), next(iter(lacks.values())))
    for lack in filter(None, lacks.values()):
        log.warning("%s (going on without it)", lack)
    return [name for name, lack in lacks.items() if not lack]


def check(paths: Sequence[Path], systems: Sequence[str], catalogue: Catalogue, thorough: bool) -> tuple[str, list[str]]:
    """Returns a description in Markdown, and what stops each system that cannot run. The first data trains."""
    if (paths[0] / "conditions").is_file():
        require(len(paths) == 1, f"{paths[0]} is a protocol, which names its data itself; give it alone")
        surveys = _protocol_surveys(paths[0], read_conditions(paths[0]), thorough)
    else:
        surveys = {str(path): Survey(DataDir(path, labelled=path == paths[0]), thorough) for path in paths}
    train, *others = surveys.values()
    header = [*_COLUMNS, "seconds: least, median, most", "audio"]
    parts = [table(header, ([name, *_facts(own)] for name, own in surveys.items()))]
    if any(own.is_partial for own in surveys.values()):
        parts += ["Of pipes, compressed audio and features, only a sample was read. --thorough reads all."]
    if others:
        parts += ["\n".join(f"- {markdown(line)}" for line in _overlap_lines(surveys))]

    rows, lacks = [], []
    for name in systems or catalogue.names():
        try:
            needs = needs_of(catalogue.define(name), catalogue, train, others)
        except InputError as error:
            needs, lack = [], str(error)
        else:
            lack = first_lack(name, needs)
        has, wants = ("; ".join(need.what for need in needs if need.is_met == is_met) for is_met in (True, False))
        rows.append([name, "no" if lack else "yes", wants, has])
        lacks += [lack] if lack else []
    parts += [table(["system", "can run", "lacks", "needs and has"], rows)]
    return "\n\n".join(parts), lacks


def _protocol_surveys(protocol: Path, conditions: Sequence[Condition], thorough: bool) -> dict[str, Survey]:
    names = dict.fromkeys(["train", *(name for own in conditions for name in (own.enroll, own.test))])
    return {name: Survey(DataDir(protocol / "data" / name, labelled=name == "train"), thorough) for name in names}


def _facts(survey: Survey) -> list[object]:
    data, speakers = survey.data, survey.data.units("speaker").values()
    sexes = [data.sexes.get(unit.speaker) for unit in speakers]
    audio = [f"{count} at {rate} Hz" for rate, count in sorted(survey.rates.items())]
    return [
        len(speakers),
        f"{sexes.count('f')} / {sexes.count('m')}" if data.sexes else "-",
        sum(len(unit.sessions) for unit in speakers),
        sum(len(unit.sessions) > 1 for unit in speakers),
        len(data.utterances),
        f"{survey.seconds / 3600:.2f}",
        ", ".join(f"{seconds:.1f}" for seconds in np.quantile(survey.lengths, [0, 0.5, 1])),
        ", ".join(audio + ["features"] * data.has("feats.scp") + ["vectors"] * bool(vector_table_of(data))),
    ]


def _shared(shared: Mapping[str, str], name: str, other: str) -> str:
    key, twin = min(shared.items())
    return f"{len(shared)} utterance(s) of {name} are from recordings that are in {other} too (first {key}, as {twin})"


def _overlap_lines(surveys: Mapping[str, Survey]) -> Iterator[str]:
    """Each set against the background; of a few sets, every pair. A protocol's other sets share audio by design."""
    background, overlaps, found = next(iter(surveys)), Overlaps(), False
    for first, second in combinations(surveys, 2):
        if first != background and len(surveys) > 3:
            break
        if shared := overlaps.between(surveys[first], surveys[second]):
            found |= first == background
            yield f"{_shared(shared, second, first)}."
        names = set(surveys[first].data.people.values()) & set(surveys[second].data.people.values())
        if names and first == background:
            found = True
            yield f"{len(names)} speaker(s) of {second} have a name that is in {first} too (first {min(names)})."
    if not found:
        yield f"No other set shares a recording or a speaker's name with {background}."

"""The evaluation of a whole experiment: metrics.json and det.png beside each score file, and RESULTS.md."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.experiments.comparison import Comparison
from pykaldi_sat.experiments.evaluation import warn_unlabelled, write_det, write_unlabelled
from pykaldi_sat.experiments.figures import MEASURES
from pykaldi_sat.experiments.own_files import OwnFiles
from pykaldi_sat.experiments.protocol import DURATION_CONDITIONS, Condition, read_conditions
from pykaldi_sat.experiments.report import Section, describe_counts, legend, write_report
from pykaldi_sat.experiments.results import OVERLAP_NOTES, SYNTHETIC_NOTE, markdown, table
from pykaldi_sat.kaldi.text import read_json, read_map, to_bytes, write_json
from pykaldi_sat.scoring.metrics import KALDI

log = logging.getLogger(__name__)

MEANS = {
    "duration mean": DURATION_CONDITIONS,
    "multi mean": ("multi1", "multi2", "multi3"),
    "channel mean": ("quiet", "mic", "noise", "room", "phone", "oneroom"),
    "micmulti mean": ("micmulti1", "micmulti2", "micmulti3"),
}
_OVERVIEWS = ("eer", "eer_per_speaker", "min_dcf_sre08", "min_dcf", "actual_dcf", "cllr", "min_cllr", "sure_impostors")


def summarise(protocol: Path, exp: Path, systems: Sequence[str], wanted: Sequence[str], report_dir: Path | None) -> str:
    """Evaluates every system that `exp` has scores of, and returns the table of EERs.

    The named `systems` must have scores of the `wanted` conditions. They come first, and only they are in that table.
    """
    required = [(system, own.name) for own in read_conditions(protocol, wanted) for system in systems]
    for system, name in required:
        require((exp / system / name / "scores").exists(), f"{exp} has no scores of {system} on {name}; score it first")
    require(exp.is_dir(), f"{exp} is not a directory; give the --exp of a run")
    systems_found = dict.fromkeys([*systems, *sorted(path.name for path in exp.iterdir())])
    scored = {
        name: own
        for name in read_map(protocol / "conditions")
        if (own := [system for system in systems_found if (exp / system / name / "scores").is_file()])
    }
    require(scored, f"{exp} has no scores of any condition of {protocol}; run the recipe first")

    study, results = Comparison(protocol, exp, list(scored)), _ResultsFile(exp)
    sections = {}
    for name, own in scored.items():
        scores = _current_scores(study, name, own, {s for s, c in required if c == name}, results)
        if study.trials[name].values is None:
            warn_unlabelled(study.trials[name])
            for system, _ in scores:
                if (system, name) in required or not (exp / system / name / "metrics.json").exists():
                    write_unlabelled(exp / system / name, study.trials[name])
        elif (section := _evaluate(study, name, scores, keep_detections=bool(report_dir))).figures:
            sections[name] = section
    if not sections:
        return ""
    for name, members in MEANS.items():
        if sections.keys() >= set(members) and (mean := Section.mean(name, [sections[m] for m in members])).figures:
            sections[name] = mean

    note = [SYNTHETIC_NOTE] if (protocol / "synthetic").exists() else []
    overlaps = read_json(exp / OVERLAP_NOTES) if (exp / OVERLAP_NOTES).exists() else {}
    note += [markdown(overlaps[name]) for name in sorted(study.data) if overlaps.get(name)]
    rows = [system for system in systems_found if any(system in own.figures for own in sections.values())]
    overviews = [_overview(sections.values(), rows, measure) for measure in _OVERVIEWS]
    if study.books:
        overviews.insert(1, _across_books(study, sections, rows))
    details = [section.markdown() for section in sections.values()]
    results.write("\n\n".join(["# Results", *note, *overviews, *details, legend(KALDI)]), sections.values())
    if report_dir:
        write_report(report_dir, list(sections.values()), KALDI, [*note, *overviews])
    shown = [own for name, own in sections.items() if not wanted or set(MEANS.get(name, [name])) <= set(wanted)]
    return "\n\n".join([*note, _overview(shown, systems or rows, "eer")]) if shown else ""


class _ResultsFile:
    """RESULTS.md, and a record of what it was made from, so that no later run loses a figure or mixes two runs."""

    def __init__(self, exp: Path) -> None:
        self._exp, self._files = exp, OwnFiles(exp)
        names = (f"RESULTS{'.sat' * number}.md" for number in count())
        self._name = next(filter(self._files.may_write, names))
        self._origins = dict(self._files.notes(self._name).get("origins", {}))

    def is_of_other_data(self, system: str, condition: str, data: str, is_fresh: bool) -> bool:
        """Whether these very scores were last seen with another digest of the condition's data."""
        key, status = f"{system}/{condition}", (self._exp / system / condition / "scores").stat()
        state = [status.st_size, status.st_mtime_ns]
        if is_fresh or self._origins.get(key, [None])[0] != state:
            self._origins[key] = [state, data]
        return self._origins[key][1] != data

    def write(self, text: str, sections: Iterable[Section]) -> None:
        path = self._exp / self._name
        if self._name != "RESULTS.md":
            log.warning("%s is yours, or edited, so the results are in %s", self._exp / "RESULTS.md", path)
        covered = [
            f"{system}/{own.name} {own.about} {self._origins[f'{system}/{own.name}'][1]}"
            for own in sections
            for system in own.figures
            if own.counts
        ]
        if path.exists() and not set(covered) >= set(self._files.notes(self._name)["covered"]):
            earlier = next(p for p in (self._exp / f"RESULTS.{number}.md" for number in count(1)) if not p.exists())
            path.rename(earlier)
            log.warning("the earlier results are of other trials, data or systems, and are kept as %s", earlier)
        self._files.write(self._name, to_bytes(text + "\n"), {"covered": covered, "origins": self._origins})


def _data_digest(protocol: Path, condition: Condition) -> str:
    digest = hashlib.sha256()
    for name in ("train", condition.enroll, condition.test):
        for path in (protocol / "data" / name / own for own in ("wav.scp", "segments", "feats.scp")):
            digest.update(path.read_bytes() if path.exists() else b"-")
    return digest.hexdigest()[:16]


def _current_scores(
    study: Comparison, name: str, systems: Sequence[str], required: set[str], results: _ResultsFile
) -> Iterable[tuple[str, np.ndarray]]:
    """Each system's scores of a condition, but for those that an earlier run left of other trials or other data."""
    data = _data_digest(study.protocol, study.conditions[name])
    for system in systems:
        try:
            is_stale = results.is_of_other_data(system, name, data, is_fresh=system in required)
            require(not is_stale, "the data has changed since it was scored; score it again")
            yield system, study.scores(system, name)
        except InputError as error:
            if system in required:
                raise
            log.warning("%s is left out of %s: %s", system, name, error)


def _evaluate(study: Comparison, name: str, scores: Iterable[tuple[str, np.ndarray]], keep_detections: bool) -> Section:
    evaluator, figures, detections = study.evaluator(name), {}, {}
    for system, own in scores:
        result, directory = evaluator.measure(own), study.exp / system / name
        path = directory / "metrics.json"
        if not (path.exists() and (directory / "det.png").exists() and read_json(path) == result.metrics):
            write_det(directory, evaluator.trials, result.detection)
            write_json(path, result.metrics)
        figures[system] = result.figures
        if keep_detections:
            detections[system] = result.detection
    return Section(name, figures, describe_counts(evaluator.counts), evaluator.counts, detections)


def _overview(sections: Iterable[Section], systems: Sequence[str], measure: str) -> str:
    columns = {section.name: section.figures for section in sections}
    rows = ([s, *(own[s][measure] if s in own else "-" for own in columns.values())] for s in systems)
    heading = MEASURES[measure][0]
    return f"## {heading[0].upper()}{heading[1:]}\n\n{table(['system', *columns], rows)}"


def _across_books(study: Comparison, sections: Mapping[str, Section], systems: Sequence[str]) -> str:
    rates = {
        (system, name): study.eer(system, name, "other book")
        for name in sections.keys() & study.conditions.keys()
        for system in sections[name].figures
    }

    def cell(system: str, name: str) -> str:
        members = [name] if name in study.conditions else MEANS[name]
        return f"{fmean(rates.get((system, own), np.nan) for own in members):.2f}".replace("nan", "-")

    rows = ([system, *(cell(system, name) for name in sections)] for system in systems)
    return f"## EER (%) of the targets across books\n\n{table(['system', *sections], rows)}"

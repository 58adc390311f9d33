"""Systems side by side, in Markdown, CSV, LaTeX and plots: for any score files, and for an experiment's conditions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.experiments.figures import MEASURES, OPEN_SET_FALSE_ALARMS, Evaluator, Figure
from pykaldi_sat.experiments.own_files import OwnFiles
from pykaldi_sat.experiments.people import people_of
from pykaldi_sat.experiments.results import csv_table, latex_table, markdown, table
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.kaldi.trials import read_scores, read_trials
from pykaldi_sat.scoring.bootstrap import draw_speakers, interval
from pykaldi_sat.scoring.metrics import SRE08, Costs, Detection

_HEADLINE = ("eer", "min_dcf", "actual_dcf", "cllr")
_THRESHOLDS = tuple(name for name in MEASURES if name.endswith("threshold"))
_TABLES = (
    _HEADLINE,
    ("sure_impostors", "min_cllr", "min_dcf_sre08", "actual_dcf_sre08"),
    ("eer_per_speaker", "closed_set", "open_set"),
    _THRESHOLDS,
)
_DPI = 200

Table = tuple[list[str], list[list[str]]]


@dataclass(frozen=True)
class Section:
    """The systems on one trial list, or their mean over several. The first system is the baseline."""

    name: str
    figures: Mapping[str, Mapping[str, Figure]]  # by system and measure
    about: str  # a sentence on what was measured
    counts: Mapping[str, int] = field(default_factory=dict)
    detections: Mapping[str, Detection] = field(default_factory=dict)  # by system, if they are to be plotted

    @classmethod
    def mean(cls, name: str, parts: Sequence[Section]) -> Section:
        """Of the systems that all parts have. Thresholds have no mean."""
        measures = [measure for measure in MEASURES if measure not in _THRESHOLDS]
        figures = {
            system: {measure: Figure.mean([part.figures[system][measure] for part in parts]) for measure in measures}
            for system in parts[0].figures
            if all(system in part.figures for part in parts)
        }
        return cls(name, figures, f"The mean over {', '.join(part.name for part in parts)}.")

    @property
    def baseline(self) -> str:
        return next(iter(self.figures))

    def known(self, measures: Sequence[str]) -> list[str]:
        """Those of the measures that these trials give."""
        own = self.figures[self.baseline]
        return [name for name in measures if name in own and not np.isnan(own[name].value)]

    def difference(self, system: str, measure: str) -> Figure:
        return self.figures[system][measure] - self.figures[self.baseline][measure]

    def tables(self) -> Iterator[Table]:
        """The headline figures come first, and then their paired differences."""
        for measures in filter(None, map(self.known, _TABLES)):
            headings = [MEASURES[name][0] for name in measures]
            rows = [[system, *(own[name].bracketed() for name in measures)] for system, own in self.figures.items()]
            yield ["system", *headings], rows
            if measures[0] == "eer" and (others := list(self.figures)[1:]):
                rows = [[own, *(self.difference(own, name).with_interval for name in measures)] for own in others]
                yield [f"less {self.baseline}", *headings], rows

    def markdown(self) -> str:
        tables = (table(*own) for own in self.tables())
        return "\n\n".join([f"## {markdown(self.name)}", markdown(self.about), *tables])

    def csv_rows(self) -> Iterator[list[object]]:
        def numbers(figure: Figure) -> list[object]:
            return ["" if np.isnan(number) else number for number in (figure.value, *interval(figure.samples))]

        yield from ([self.name, "", name, count, *[""] * 6] for name, count in self.counts.items())
        for system, own in self.figures.items():
            for name in self.known(list(MEASURES)):
                is_paired = system != self.baseline and name not in _THRESHOLDS
                gap = [self.baseline, *numbers(self.difference(system, name))] if is_paired else [""] * 4
                yield [self.name, system, name, *numbers(own[name]), *gap]


def describe_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()).capitalize() + "."


def legend(costs: Costs) -> str:
    """What a reader needs to know of the tables, in Markdown."""
    return f"""## How to read this

- Brackets hold 95% intervals from 1,000 draws of the speakers. All systems get the same draws, so judge a difference
  by its own interval, and not by whether two systems' intervals overlap.
- DCF has a target prior of {costs.target_prior:g} and equal costs, and is divided by the cost of guessing, as in Kaldi.
  With SRE08, a miss costs 10 at a prior of 0.01, and nothing is divided.
- Actual DCF, Cllr and the share of sure impostors take scores as log likelihood ratios, so only calibrated scores can
  do well. The actual DCFs accept from {costs.bayes_threshold:.3f} and {SRE08.bayes_threshold:.3f} on.
- A threshold accepts the scores from it on. It was found on these very trials, so expect more errors on others.
- The EER per speaker gives each model its own threshold.
- Identification needs trials in which each test meets all models. The closed-set rate is the share of enrolled
  speakers' tests whose best model is right. In the open set, that model must also pass a threshold that accepts at
  most {OPEN_SET_FALSE_ALARMS:.0%} of the strangers' tests."""


def write_report(directory: Path, sections: Sequence[Section], costs: Costs, opening: Sequence[str] = ()) -> None:
    """Writes REPORT.md, which starts with the Markdown of `opening`, results.csv, results.tex and the plots."""
    from pykaldi_sat.scoring.plots import plot_det, plot_histograms  # matplotlib is slow to import

    files: dict[str, bytes] = {}
    text = ["# Report", *opening]
    for section in sections:
        text.append(section.markdown())
        if section.detections:
            det, histograms, suffix = BytesIO(), BytesIO(), f"-{section.name}" * (len(sections) > 1)
            plot_det(det, section.detections, section.name, _DPI)
            plot_histograms(histograms, section.detections, _DPI)
            plots = {f"det{suffix}.png": det.getvalue(), f"histograms{suffix}.png": histograms.getvalue()}
            text += [f"![]({quote(to_bytes(name))})" for name in plots]
            files |= plots
    header = ["condition", "system", "measure", "value", "low", "high"]
    header += ["baseline", "difference", "difference_low", "difference_high"]
    texts = {
        "REPORT.md": "\n\n".join([*text, legend(costs)]),
        "results.csv": csv_table(header, (row for section in sections for row in section.csv_rows())),
        "results.tex": "\n\n".join(
            latex_table(f"{section.name}, with 95% intervals. {section.about}", *own)
            for section in sections
            for own in section.tables()
        ),
    }
    files |= {name: to_bytes(content + "\n") for name, content in texts.items()}
    own_files = OwnFiles(directory)
    for name in files:
        require(own_files.may_write(name), f"{directory / name} is yours, or edited; move it or name another folder")
    for name, content in files.items():
        own_files.write(name, content)


def report(trials_path: Path, directory: Path, systems: Mapping[str, Path], utt2spk: Path | None, costs: Costs) -> str:
    """Writes the report of the named score files, and returns its counts and its headline table."""
    trials = read_trials(trials_path)
    owners, speakers, note = people_of(trials, utt2spk)
    evaluator = Evaluator(trials, owners, speakers, draw_speakers(max(owners.max(), speakers.max()) + 1), costs)
    results = {name: evaluator.measure(read_scores(path, trials)) for name, path in systems.items()}
    section = Section(
        trials_path.name,
        {name: result.figures for name, result in results.items()},
        f"{describe_counts(evaluator.counts)} {note}",
        evaluator.counts,
        {name: result.detection for name, result in results.items()},
    )
    write_report(directory, [section], costs)
    return f"{section.about}\n\n{table(*next(section.tables()))}"

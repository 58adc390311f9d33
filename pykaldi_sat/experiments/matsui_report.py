"""REPORT.md for Matsui and Aikawa's study: their Figure 1 and Tables 2 to 4, and why a claim may fail."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pykaldi_sat.experiments.comparison import Comparison, Measure, Targets
from pykaldi_sat.experiments.matsui_protocol import CASES, LATEST, ROTATED
from pykaldi_sat.experiments.results import INTERVAL_NOTE, SYNTHETIC_NOTE, table
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.scoring.plots import chart
from pykaldi_sat.systems.compact import CompactScorer
from pykaldi_sat.systems.folder import load_system

_METHODS = {"sm_pm": "SM with PM", "sm_cpm": "SM with CPM", "csm_pm": "CSM with PM", "csm_cpm": "CSM with CPM"}
_SYNTHETIC_RUNS = {
    "none": "no session bias",
    "all": "a bias in every session",
    "enrolment": "a bias in enrolment sessions only",
    "balanced": "the same, and those biases sum to zero",
}
_COMPARED_HEADER = ("SM with PM", "CSM with CPM", "less SM", "with the prior", "less SM")
_MEASURE: Measure = "eer_per_speaker"


def variance_ratios(exp: Path, enroll: str) -> np.ndarray:
    """Table 4: for each speaker, the mean norm of the SM's variance vectors over that of the CSM's."""
    conventional, compact = (_variance_norms(exp / system, enroll) for system in ("sm_pm", "csm_cpm"))
    return conventional / compact


def _variance_norms(directory: Path, enroll: str) -> np.ndarray:
    """Each condition may have a system of its own, beside its speakers."""
    folder = max(directory.glob(f"**/speakers/{glob.escape(enroll)}"), key=lambda path: path.stat().st_mtime)
    stored = load_system(folder.parents[1] / "system")
    ((name, part),) = stored.system.components.items()
    _, models = stored.speakers(folder).models(stored.system.model_type)
    assert isinstance(part.scorer, CompactScorer)
    hmms = part.scorer.hmms(models.table[name]["row"][[own.num_frames > 0 for own in models.roster]])
    return np.array([np.linalg.norm(hmm.emissions.variances, axis=1).mean() for hmm in hmms])


def _compared(study: Comparison, conditions: Sequence[str], suffix: str = "", targets: Targets = "all") -> list[object]:
    """The cells under _COMPARED_HEADER."""
    conventional, compact, prior = (
        study.figure(name + suffix, conditions, _MEASURE, targets) for name in ("sm_pm", "csm_cpm", "csm_cpm_prior")
    )
    return [conventional, compact, (compact - conventional).with_interval, prior, (prior - conventional).with_interval]


class MatsuiReport:
    def __init__(self, exp: Path) -> None:
        self._exp, self._study = exp, Comparison(exp / "protocol", exp)
        self._cases = [case for case in CASES if case in self._study.conditions]
        self._later = self._cases[1:]
        self._rotated = [name for name in self._study.conditions if name.startswith(ROTATED)]

    def _gap(self, system: str, base: str, conditions: Sequence[str], targets: Targets = "all") -> str:
        figures = [self._study.figure(name, conditions, _MEASURE, targets) for name in (system, base)]
        return (figures[0] - figures[1]).with_interval

    def _rows(self, labels: dict[str, str], base: str, conditions: Sequence[str]) -> list[list[object]]:
        return [
            [
                label,
                self._study.figure(name, conditions, _MEASURE),
                self._gap(name, base, conditions) if name != base else "",
            ]
            for name, label in labels.items()
        ]

    def figure_1(self) -> Iterator[str]:
        study = self._study
        with (
            open_output(self._exp / "figure1.png") as stream,
            chart(stream, "Case", "EER (%)", "Sessions accumulate") as axes,
        ):
            for (name, label), marker in zip(_METHODS.items(), "os^D", strict=True):
                axes.plot(
                    self._cases,
                    [study.figure(name, [c], _MEASURE).value for c in self._cases],
                    marker=marker,
                    label=label,
                )
            axes.set_ylim(0, 1.4 * axes.get_ylim()[1])  # leaves room for the legend
        yield "## Figure 1: models remade as sessions accumulate\n\n![EER by case](figure1.png)"
        yield "Case X enrols on one session, A on two, and so on. Tests come from the next session."
        yield table(
            ["case", "customers", "targets", *_METHODS.values(), "CSM with CPM - SM with PM"],
            (
                [case, len(study.trials[case].models), study.trials[case].is_target.sum()]
                + [study.figure(name, [case], _MEASURE) for name in _METHODS]
                + [self._gap("csm_cpm", "sm_pm", [case])]
                for case in self._cases
            ),
        )

    def table_2(self) -> Iterator[str]:
        labels = {
            "sm_pm": "16-SM with PM",
            "sm20_pm": "20-SM with PM",
            "sm24_pm": "24-SM with PM",
            "csm_cpm": "16-CSM with CPM",
        }
        rows = self._rows(labels, "sm_pm", self._later)
        yield f"## Table 2: Gaussians, averaged over cases {', '.join(self._later)}"
        yield table(
            ["method", "EER", "less 16-SM", "paper"], ([*r, p] for r, p in zip(rows, (4.7, 4.7, 4.3, 4.0), strict=True))
        )

    def table_3(self) -> Iterator[str]:
        latest, rows = [case + LATEST for case in self._later], []
        for label, system, conditions, paper in (
            ("1 session", "sm_pm", latest, "10.2, 7.8"),
            ("SM with PM", "sm_pm", self._later, "4.7, 4.5"),
            ("CSM with CPM", "csm_cpm", self._later, "4.0, 4.6"),
        ):
            figures = [self._study.figure(name, conditions, _MEASURE) for name in (system, f"{system}_cmn")]
            rows.append([label, *figures, (figures[1] - figures[0]).with_interval, paper])
        yield "## Table 3: cepstral mean normalisation, over the same cases"
        yield table(["method", "no CMN", "CMN", "CMN - no CMN", "paper"], rows)

    def table_4(self) -> Iterator[str]:
        ratios = {case: variance_ratios(self._exp, f"enroll_{case}") for case in self._later}
        papers = dict(
            zip(CASES[1:], ("1.01 [1.06]", "1.05 [1.16]", "1.05 [1.13]", "1.05 [1.14]", "1.05 [1.12]"), strict=True)
        )
        yield "## Table 4: the norm of SM's variances over CSM's"
        yield table(
            ["case", "mean [maximum]", "speakers above 1", "paper"],
            (
                [c, f"{r.mean():.2f} [{r.max():.2f}]", f"{(r > 1).sum()} of {len(r)}", papers[c]]
                for c, r in ratios.items()
            ),
        )

    def claims(self) -> Iterator[str]:
        def gap(system: str, base: str, own: Sequence[str], others: Sequence[str]) -> list[str]:
            difference = self._study.figure(system, own, _MEASURE) - self._study.figure(base, others, _MEASURE)
            return [difference.with_interval, difference.verdict]

        later, latest = self._later, [case + LATEST for case in self._later]
        yield "## The paper's claims\n\nEach says that a difference in EER is below zero."
        yield table(
            ["claim", "difference", "on this data"],
            [
                ["Several sessions beat the latest one", *gap("sm_pm", "sm_pm", later, latest)],
                ["CSM with CPM beats SM with PM", *gap("csm_cpm", "sm_pm", later, later)],
                ["CPM beats PM for CSM", *gap("csm_cpm", "csm_pm", later, later)],
                ["16-CSM beats 24-SM", *gap("csm_cpm", "sm24_pm", later, later)],
                ["CMN helps with one session", *gap("sm_pm_cmn", "sm_pm", latest, latest)],
                ["CMN hurts CSM with CPM", *gap("csm_cpm", "csm_cpm_cmn", later, later)],
            ],
        )

    def held_out(self) -> Iterator[str]:
        targets: list[Targets] = ["all", "same book", "other book"] if self._study.books else ["all"]
        yield "## With every session held out in turn"
        yield "These are the protocol's own conditions. They have more targets, and customers are impostors too."
        yield table(
            ["models", "targets", *_COMPARED_HEADER],
            (
                [label, kind, *_compared(self._study, self._rotated, suffix, kind)]
                for suffix, label in (("", "LPCC"), ("_mfcc", "MFCC"), ("_hmm", "LPCC, 4 states of 4 Gaussians"))
                for kind in targets
            ),
        )

    def synthetic(self) -> Iterator[str]:
        rows = []
        for name, label in _SYNTHETIC_RUNS.items():
            run = self._exp / f"synthetic-{name}"
            study = Comparison(run / "protocol", run, ["multi1"])
            ratio = variance_ratios(run, "multi1_enroll").mean()
            rows.append([label, f"{ratio:.2f}", *_compared(study, ["multi1"])])
        yield "## Where the bias is known: synthetic audio"
        yield "The paper scores tests with no bias, so its narrow variances can help only a test that has none."
        yield table(["channels", "variance ratio", *_COMPARED_HEADER], rows)

    def write(self, is_synthetic: bool, variants: bool) -> None:
        parts = (
            [self.claims, self.figure_1, self.table_2, self.table_3, self.table_4] if self._later else [self.figure_1]
        )
        sections = [text for part in parts + [self.held_out, self.synthetic] * variants for text in part()]
        opening = f"EER is in percent, with a threshold for each speaker as in the paper. {INTERVAL_NOTE}"
        title = "# Matsui and Aikawa: compact speaker models"
        write_lines(
            self._exp / "REPORT.md", ["\n\n".join([title, *[SYNTHETIC_NOTE] * is_synthetic, opening, *sections])]
        )

"""REPORT.md for Vogt et al.'s study: their Figure 1, Tables 1 and 2 and section 2, and our variants."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from matplotlib.ticker import LogLocator

from pykaldi_sat.experiments.comparison import Comparison, Targets
from pykaldi_sat.experiments.protocol import DURATION_CONDITIONS
from pykaldi_sat.experiments.results import INTERVAL_NOTE, SYNTHETIC_NOTE, table
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.subspace import Subspace
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.scoring.plots import chart
from pykaldi_sat.store.jfa_dir import JfaDir

_NAMES = {
    "jfa": "U",
    "jfa_u60": "U, 60 factors",
    "jfa_matched": "U matched",
    "jfa_stacked": "U stacked",
    "jfa_within": "U_I + U_W",
}
_TABLE_1 = {
    "jfa": ("3.10 .0159", "12.79 .0561", "20.21 .0819"),
    "jfa_u60": ("3.03 .0156", "13.01 .0562", "20.31 .0820"),
    "jfa_matched": ("3.10 .0159", "12.20 .0531", "19.71 .0814"),
    "jfa_within": ("2.97 .0170", "11.98 .0541", "19.67 .0807"),
}
_TABLE_2 = {
    "jfa": ("6.12 .0293", "9.59 .0433"),
    "jfa_matched": ("6.39 .0305", "10.13 .044"),
    "jfa_stacked": ("5.91 .0275", "9.54 .0421"),
    "jfa_within": ("5.85 .0290", "9.59 .0414"),
}
_VARIANTS = {
    "jfa_within": "10 frames, rank 10",
    "within_rank5": "10 frames, rank 5",
    "within_rank20": "10 frames, rank 20",
    "within_40": "40 frames, rank 10",
    "within_centred": "10 frames, rank 10, centred",
    "within_spectral": "spectral change, rank 10",
    "within_ctm": "phones.ctm, rank 10",
}
_ABLATIONS = {
    "jfa": "U",
    "jfa_matched": "U matched",
    "jfa_truncated": "U matched, on truncated sessions",
    "jfa_stacked": "U stacked",
    "jfa_u0": "no U",
    "jfa_d_em": "U, with d by EM on speakers kept apart",
    "jfa_plain": "U, no CMN",
    "within_plain": "U_I + U_W, no CMN",
    "jfa_raw": "U, no score normalisation",
    "within_raw": "U_I + U_W, no score normalisation",
}
_ABLATION_BASELINES = {"within_plain": "jfa_plain", "within_raw": "jfa_raw"}
_LENGTHS = (2, 4, 8, 15)
_SHORT, _MIXED = ("20-20", "10-10"), ("full-20", "full-10")


class VogtReport:
    def __init__(self, protocol: Path, exp: Path, conditions: Sequence[str]) -> None:
        self._exp, self._study = exp, Comparison(protocol, exp, conditions)
        self._conditions = [name for name in DURATION_CONDITIONS if name in conditions]

    def _model(self, system: str) -> Jfa:
        return JfaDir.read(self._exp / system / "models").jfa

    def _gap(self, system: str, base: str, conditions: Sequence[str], targets: Targets = "all") -> str:
        if system == base:
            return ""
        return (
            self._study.figure(system, conditions, "eer", targets)
            - self._study.figure(base, conditions, "eer", targets)
        ).with_interval

    def claims(self) -> Iterator[str]:
        rows = []
        for claim, system, base, conditions in (
            ("Matched U beats U on short utterances", "jfa_matched", "jfa", _SHORT),
            ("It does so with sessions truncated as in the paper", "jfa_truncated", "jfa", _SHORT),
            ("Within-session factors beat U on short utterances", "jfa_within", "jfa", _SHORT),
            ("They beat ten more session factors there", "jfa_within", "jfa_u60", _SHORT),
            ("Matched U hurts when the lengths differ", "jfa", "jfa_matched", _MIXED),
            ("Stacked U beats U there", "jfa_stacked", "jfa", _MIXED),
            ("Within-session factors beat U there", "jfa_within", "jfa", _MIXED),
        ):
            gap = self._study.figure(system, conditions) - self._study.figure(base, conditions)
            rows.append([claim, " and ".join(conditions), gap.with_interval, gap.verdict])
        yield "## The paper's claims\n\nEach says that a difference in mean EER is below zero."
        yield table(["claim", "conditions", "difference", "on this data"], rows)

    def figure_1(self) -> Iterator[str]:
        jfa = self._model("jfa_within")
        spectra = {"speaker, V": jfa.speaker, "inter-session, U_I": jfa.session, "within-session, U_W": jfa.within}
        values = {label: subspace.eigenvalues()[:50] for label, subspace in spectra.items()}
        with (
            open_output(self._exp / "figure1.png") as stream,
            chart(stream, "Rank", "Eigenvalue", "Leading eigenvalues") as axes,
        ):
            for label, own in values.items():
                axes.semilogy(range(1, len(own) + 1), own, marker=".", label=label)
            axes.yaxis.set_major_formatter("{x:g}")  # the usual labels are TeX, which charts leave unread
            axes.yaxis.set_minor_formatter("")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        yield "## Figure 1: leading eigenvalues\n\n![Eigenvalues of V, U_I and U_W](figure1.png)"
        yield "In units of the UBM's variances. The paper finds U_W about ten times the other two."
        yield table(
            ["subspace", "first", "mean of the first five"],
            ([n, f"{v[0]:.0f}", f"{v[:5].mean():.0f}"] for n, v in values.items()),
        )

    def _paper_table(self, paper: Mapping[str, Sequence[str]], conditions: Sequence[str]) -> str:
        rows = []
        for column, name in enumerate(conditions):
            for system, printed in paper.items():
                cost, base = (self._study.figure(own, [name], "min_dcf_sre08") for own in (system, "jfa"))
                gaps = self._gap(system, "jfa", [name]), (cost - base).with_interval if system != "jfa" else ""
                rows.append(
                    [name, _NAMES[system], self._study.figure(system, [name]), gaps[0], cost, gaps[1], printed[column]]
                )
        return table(["condition", "model", "EER", "less U's", "minDCF", "less U's", "paper"], rows)

    def tables(self) -> Iterator[str]:
        yield "## Table 1: enrolment and test of one length"
        yield self._paper_table(_TABLE_1, ("full-full", *_SHORT))
        yield "## Table 2: full enrolment, short tests"
        yield self._paper_table(_TABLE_2, _MIXED)

    def traces(self) -> Iterator[str]:
        def trace(jfa: Jfa) -> float:
            """Each Gaussian counts by its weight, so that rare ones, which are mostly noise, do not decide."""
            weighted = Subspace(jfa.session.basis * jfa.ubm.weights[:, None, None] ** 0.5)
            return float(weighted.eigenvalues().sum())

        models = {**{str(seconds): self._model(f"u_{seconds}s") for seconds in _LENGTHS}, "full": self._model("jfa")}
        with (
            open_output(self._exp / "trace.png") as stream,
            chart(stream, "Seconds of speech", "Trace", "Session variability") as axes,
        ):
            axes.plot(list(models), list(map(trace, models.values())), marker="o", label="trace of U U', by UBM weight")
            axes.set_ylim(bottom=0)
        yield "## Section 2: session variability against training length\n\n![Trace against length](trace.png)"
        yield table(
            ["seconds of speech", "trace of U U'", "weighted by the UBM"],
            ([label, f"{jfa.session.eigenvalues().sum():.0f}", f"{trace(jfa):.2f}"] for label, jfa in models.items()),
        )

    def _summary(self, first: str, labels: Mapping[str, str], baselines: Mapping[str, str]) -> str:
        """A row for each system in `labels`, set against `jfa` unless `baselines` names another."""
        shortest = self._conditions[-1]
        views: dict[str, tuple[Sequence[str], Targets]] = {
            "mean EER": (self._conditions, "all"),
            f"{shortest} EER": ([shortest], "all"),
        }
        if self._study.books:
            views["mean, other book"] = self._conditions, "other book"
        rows = []
        for name, label in labels.items():
            base = baselines.get(name, "jfa")
            row: list[object] = [label, labels[base] if base != name else ""]
            for conditions, targets in views.values():
                row += [
                    self._study.figure(name, conditions, "eer", targets),
                    self._gap(name, base, conditions, targets),
                ]
            rows.append(row)
        return table([first, "baseline", *(cell for view in views for cell in (view, "difference"))], rows)

    def variants(self) -> Iterator[str]:
        present = {name: label for name, label in _VARIANTS.items() if (self._exp / name).is_dir()}
        yield f"## Segmenters and ranks\n\nMeans are over {', '.join(self._conditions)}."
        yield self._summary("segments", {"jfa": "none", **present}, {"within_centred": "jfa_within"})
        yield "## What the gains depend on"
        yield self._summary("system", _ABLATIONS, _ABLATION_BASELINES)

    def write(self, is_synthetic: bool, variants: bool) -> None:
        sections = [
            text
            for part in (self.claims, self.figure_1, self.tables, self.traces, *[self.variants] * variants)
            for text in part()
        ]
        opening = f"EER is in percent, and minDCF is at the SRE 2006 costs, not normalised. {INTERVAL_NOTE}"
        title = "# Vogt et al.: within-session variability"
        write_lines(
            self._exp / "REPORT.md", ["\n\n".join([title, *[SYNTHETIC_NOTE] * is_synthetic, opening, *sections])]
        )

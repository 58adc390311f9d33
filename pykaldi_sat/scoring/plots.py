"""Figures."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from statistics import NormalDist
from typing import IO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pykaldi_sat.scoring.metrics import Detection

_DET_PERCENTS = np.array([0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 40, 60])
_LINE_STYLES = ("-", "--", ":", "-.")  # the next one after each round of ten colours
_probit = np.vectorize(NormalDist().inv_cdf)


@contextmanager
def _picture(stream: IO[bytes], width: float, height: float, dpi: int) -> Iterator[Figure]:
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():  # names are text, dollar signs and all
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, height))
        yield figure
        figure.savefig(stream, format="png", dpi=dpi, pil_kwargs={"compress_level": 1})


@contextmanager
def chart(stream: IO[bytes], x_label: str, y_label: str, title: str, dpi: int = 100) -> Iterator[Axes]:
    """Axes to draw on, saved as a PNG with a legend when the block ends."""
    with _picture(stream, 6, 5, dpi) as figure:
        axes = figure.add_axes((0.12, 0.11, 0.84, 0.81), xlabel=x_label, ylabel=y_label)
        axes.set_title(title, y=1)
        axes.grid(alpha=0.3)
        yield axes
        axes.legend(loc="upper right")


def plot_det(stream: IO[bytes], detections: Mapping[str, Detection], title: str, dpi: int = 100) -> None:
    """Writes a PNG with the DET curve of each named system, and a dot at its EER."""
    with chart(stream, "False alarms (%)", "Misses (%)", title, dpi) as axes:
        for number, (name, detection) in enumerate(detections.items()):
            curve, colour = detection.curve, f"C{number % 10}"
            x, y, eer = (_probit(rates.clip(1e-6, 1 - 1e-6)) for rates in (curve.false_alarms, curve.misses, curve.eer))
            label = f"\u200b{name}: EER {100 * detection.eer:.2f}%"  # a legend hides labels that start with _
            axes.plot(x, y, _LINE_STYLES[number // 10 % 4], color=colour, label=label)
            axes.plot(eer, eer, "o", color=colour, markersize=4)
        ticks, labels = _probit(_DET_PERCENTS / 100), [f"{percent:g}" for percent in _DET_PERCENTS]
        axes.set_xticks(ticks, labels)
        axes.set_yticks(ticks, labels)
        axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])


def plot_histograms(stream: IO[bytes], detections: Mapping[str, Detection], dpi: int = 100) -> None:
    """Writes a PNG with a panel for each named system: its two kinds of score, and its threshold at the EER."""
    columns = min(len(detections), 2)
    rows = -(-len(detections) // columns)
    with _picture(stream, 5 * columns, 2.6 * rows + 0.4, dpi) as figure:
        figure.set_layout_engine("constrained")
        for number, (name, detection) in enumerate(detections.items(), 1):
            axes = figure.add_subplot(rows, columns, number, title=name, xlabel="Score", ylabel="Share of trials (%)")
            kinds = {"nontargets": detection.nontargets, "targets": detection.targets}
            ends = [np.quantile(scores, [0.001, 0.999]) for scores in kinds.values()]  # outliers would squeeze the rest
            edges = np.histogram_bin_edges(ends, int(np.clip(2 * len(detection.targets) ** 0.5, 15, 80)))
            for kind, scores in kinds.items():
                counts = np.histogram(scores.clip(edges[0], edges[-1]), edges)[0]
                axes.stairs(100 * counts / len(scores), edges, fill=True, alpha=0.6, label=kind)
            axes.axvline(
                float(detection.curve.eer_threshold), color="black", linestyle=":", label="threshold at the EER"
            )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)

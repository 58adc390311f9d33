"""Figures."""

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
_probit = np.vectorize(NormalDist().inv_cdf)


@contextmanager
def chart(stream: IO[bytes], x_label: str, y_label: str, title: str) -> Iterator[Axes]:
    """Axes to draw on, saved as a PNG with a legend when the block ends."""
    with rc_context({"text.parse_math": False}):  # names are text, dollar signs and all
        figure = Figure(figsize=(6, 5))
        axes = figure.add_axes((0.12, 0.11, 0.84, 0.81), xlabel=x_label, ylabel=y_label)
        axes.set_title(title, y=1)
        axes.grid(alpha=0.3)
        yield axes
        axes.legend(loc="upper right")
        figure.savefig(stream, format="png", dpi=100)


def plot_det(stream: IO[bytes], detections: Mapping[str, Detection], title: str) -> None:
    with chart(stream, "False alarms (%)", "Misses (%)", title) as axes:
        for name, detection in detections.items():
            misses, false_alarms = (_probit(rates.clip(1e-6, 1 - 1e-6)) for rates in detection.curve)
            axes.plot(false_alarms, misses, label=f"{name}: EER {100 * detection.eer:.2f}%")
        ticks, labels = _probit(_DET_PERCENTS / 100), [f"{percent:g}" for percent in _DET_PERCENTS]
        axes.set_xticks(ticks, labels)
        axes.set_yticks(ticks, labels)
        axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])

"""Speaker adaptive training of one speaker's model (Matsui and Aikawa, section 2).

Session t sees the compact means shifted by its bias: mu(t) = mu + b(t) (eq. 2).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from pykaldi_sat.gmm.hmm import Frames, Hmm, occupancy
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.moments import Moments
from pykaldi_sat.gmm.training import Accumulator, Floors, Shape, grow, update

_ITERATIONS_A_SPLIT = 3


@dataclass(frozen=True)
class CompactModel:
    hmm: Hmm
    biases: np.ndarray  # (sessions, D)
    log_likelihood: float = float("nan")  # eq. 3, before the last update


def session_bias(gmm: DiagGmm, moments: Moments) -> np.ndarray:
    """Eq. 4, with the variance in the denominator too, which is where the likelihood peaks."""
    counts = moments.counts[:, None]
    return ((moments.first - counts * gmm.means) / gmm.variances).sum(axis=0) / (counts / gmm.variances).sum(axis=0)


def train_speaker(
    sessions: Sequence[Sequence[np.ndarray]], shape: Shape, floors: Floors, iterations: int, with_biases: bool
) -> CompactModel:
    """`sessions` holds the utterances (T, D) of each. Without biases this is the conventional speaker model."""
    frames = Frames.of([utterance for session in sessions for utterance in session])
    sizes = np.array([sum(map(len, session)) for session in sessions])
    hmm = grow([frames], shape, floors, _ITERATIONS_A_SPLIT)
    model = CompactModel(hmm, np.zeros((len(sessions), hmm.emissions.dimension)))
    for _ in range(iterations):
        model = reestimate(model, frames, sizes, floors, with_biases)
    return model


def reestimate(
    model: CompactModel, frames: Frames, sizes: np.ndarray, floors: Floors, with_biases: bool
) -> CompactModel:
    """One round of eq. 4-6. `sizes` (sessions,) counts the frames of each session."""
    unbiased = frames.values - model.biases.astype(np.float32).repeat(sizes, axis=0)
    occupied = occupancy(model.hmm, Frames(unbiased, frames.lengths))
    spoken, ends = np.flatnonzero(sizes), sizes.cumsum()
    parts = [slice(ends[t] - sizes[t], ends[t]) for t in spoken]
    moments = [Moments.of(occupied.gaussians[:, part], frames.values[part]) for part in parts]

    biases = np.zeros_like(model.biases)
    if with_biases:
        biases[spoken] = [session_bias(model.hmm.emissions, own) for own in moments]
        # A constant can move between means and biases. Tests are scored with no bias, so centre them on zero.
        biases[spoken] -= np.average(biases, axis=0, weights=sizes)
    compact = reduce(add, (own.shifted(-bias) for own, bias in zip(moments, biases[spoken], strict=True)))
    return CompactModel(update(Accumulator.of(occupied, compact), floors), biases, occupied.log_likelihood)  # eq. 5, 6

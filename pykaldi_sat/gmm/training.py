"""Maximum-likelihood training of GMMs and HMMs: grow by splitting, accumulate, update."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import cycle, islice
from operator import add
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.gmm.hmm import Frames, Hmm, Occupancy, occupancy
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.moments import Moments

if TYPE_CHECKING:
    from pykaldi_sat.gmm.posteriors import Shortlists

_SPLIT_DEVIATIONS = 0.5
_STAY = 0.9  # a state's first probability of lasting another frame
_LEAST_COUNT = 1e-10
_FRAMES_A_GAUSSIAN = 200  # while a model grows, many steps on a few fresh batches teach it more than a few on all

Topology = Literal["ergodic", "left-to-right"]


@dataclass(frozen=True)
class Shape:
    num_gauss: Annotated[int, "Gaussians in each state"] = 16
    num_states: Annotated[int, "HMM states; one makes a GMM"] = 1
    topology: Annotated[Topology, "of the states"] = "ergodic"

    def __post_init__(self) -> None:
        require(self.num_gauss >= 1 and self.num_states >= 1, "--num-gauss and --num-states must be positive")


@dataclass(frozen=True)
class Floors:
    variance_floor: Annotated[float, "least variance, as a share of the data's"] = 0.01
    min_count: Annotated[float, "a Gaussian with fewer frames is replaced by half of the heaviest"] = 3.0

    def __post_init__(self) -> None:
        require(0 < self.variance_floor < 1, "--variance-floor must lie between 0 and 1")


@dataclass(frozen=True)
class Accumulator:
    moments: Moments
    initial: np.ndarray  # (J,)
    transitions: np.ndarray  # (J, J)
    log_likelihood: float

    @classmethod
    def empty(cls, hmm: Hmm) -> Accumulator:
        gmm = hmm.emissions
        return cls(Moments(0 * gmm.weights, 0 * gmm.means, 0 * gmm.means), 0 * hmm.initial, 0 * hmm.transitions, 0.0)

    @classmethod
    def of(cls, occupied: Occupancy, moments: Moments) -> Accumulator:
        return cls(moments, occupied.initial, occupied.transitions, occupied.log_likelihood)

    @classmethod
    def given(cls, posteriors: Any, frames: np.ndarray, log_likelihood: float = float("nan")) -> Accumulator:
        """For a GMM, from posteriors (C, T) found by other means."""
        return cls(Moments.of(posteriors, frames), np.ones(1), np.ones((1, 1)), log_likelihood)

    def __add__(self, other: Accumulator) -> Accumulator:
        return Accumulator(
            self.moments + other.moments,
            self.initial + other.initial,
            self.transitions + other.transitions,
            self.log_likelihood + other.log_likelihood,
        )


def accumulate(hmm: Hmm, frames: Frames, prune: float = 0.0, shortlists: Shortlists | None = None) -> Accumulator:
    """The E step. Pruning applies to GMMs only."""
    if prune and hmm.num_states == 1:
        from pykaldi_sat.gmm.posteriors import align  # SciPy is slow to import, and small models do without

        posteriors, log_likelihoods = align(hmm.emissions, frames.values, prune, shortlists=shortlists)
        return Accumulator.given(posteriors, frames.values, float(log_likelihoods.sum(dtype=np.float64)))
    occupied = occupancy(hmm, frames)
    return Accumulator.of(occupied, Moments.of(occupied.gaussians, frames.values))


def update(accumulator: Accumulator, floors: Floors) -> Hmm:
    """The M step."""
    moments, num_states = accumulator.moments, len(accumulator.initial)
    counts = np.maximum(moments.counts, _LEAST_COUNT)[:, None]
    means = moments.first / counts
    variances = np.maximum(moments.second / counts - means**2, floors.variance_floor * _checked_variance(moments))
    by_state = counts.reshape(num_states, -1)
    gmm = DiagGmm(_normalised(by_state).ravel(), means, variances)
    # A state that is never left keeps to itself.
    transitions = _normalised(accumulator.transitions + _LEAST_COUNT * np.eye(num_states))
    hmm = Hmm(gmm, _normalised(accumulator.initial), transitions)

    is_starved = by_state < np.minimum(floors.min_count, by_state.max(axis=1, keepdims=True) / 2)
    return _refilled(hmm, ~is_starved, hmm.gauss_per_state) if is_starved.any() else hmm


def grow(
    batches: Sequence[Frames], shape: Shape, floors: Floors, iterations: int, prune: float = 0.0, mapper: Callable = map
) -> Hmm:
    """From one Gaussian a state to full size, with `iterations` of EM after each doubling. Nothing is random.

    `mapper` is a `map` over the batches, such as that of a pool of threads.
    """
    count, needed = sum(len(frames.values) for frames in batches), shape.num_gauss * shape.num_states
    require(
        count >= max(needed, 2), f"{count} voiced frames cannot train {needed} Gaussians; use fewer, or more speech"
    )
    hmm, turns = _first_model(batches, shape, floors, iterations), cycle(batches)
    while hmm.gauss_per_state < shape.num_gauss:
        size = hmm.gauss_per_state
        hmm = _refilled(hmm, np.ones((hmm.num_states, size), bool), min(2 * size, shape.num_gauss))
        enough = math.ceil(len(batches) * min(1, _FRAMES_A_GAUSSIAN * hmm.emissions.num_gauss / count))
        for _ in range(iterations):
            hmm = update(reduce(add, mapper(partial(accumulate, hmm, prune=prune), islice(turns, enough))), floors)
    return hmm


def _first_model(batches: Sequence[Frames], shape: Shape, floors: Floors, iterations: int) -> Hmm:
    """One Gaussian a state: clusters of frames if ergodic, equal parts of each utterance if left-to-right."""
    size, identity = shape.num_states, np.eye(shape.num_states, dtype=np.float32)
    if shape.topology == "ergodic" and size > 1:
        gmm = grow(batches, Shape(size), floors, iterations).emissions
        return Hmm(replace(gmm, weights=np.ones(size)), gmm.weights, _STAY * identity + (1 - _STAY) * gmm.weights)

    def equal_parts(frames: Frames) -> Moments:
        states = np.concatenate([np.arange(length) * size // length for length in frames.lengths])
        return Moments.of(identity[:, states], frames.values)

    moves = _STAY * identity + (1 - _STAY) * np.eye(size, k=1)
    return update(Accumulator(reduce(add, map(equal_parts, batches)), identity[0].astype(float), moves, 0.0), floors)


def _refilled(hmm: Hmm, is_kept: np.ndarray, size: int) -> Hmm:
    """Keeps the Gaussians marked in (J, K), then splits the heaviest until each state has `size`."""
    gmm, states = hmm.emissions, []
    for state, kept in enumerate(is_kept):
        own = state * hmm.gauss_per_state + np.flatnonzero(kept)
        part = DiagGmm(_normalised(gmm.weights[own]), gmm.means[own], gmm.variances[own])
        while part.num_gauss < size:
            part = _split(part, min(part.num_gauss, size - part.num_gauss))
        states.append((part.weights, part.means, part.variances))
    return replace(hmm, emissions=DiagGmm(*map(np.concatenate, zip(*states, strict=True))))


def _split(gmm: DiagGmm, count: int) -> DiagGmm:
    """Each of the `count` heaviest parts along the dimension in which it is widest beside the whole mixture."""
    chosen = np.argsort(-gmm.weights, kind="stable")[:count]
    spread = gmm.weights @ (gmm.variances + (gmm.means - gmm.weights @ gmm.means) ** 2)
    widest = np.argmax((gmm.variances[chosen] / spread).round(4), axis=1)  # rounding settles ties the same way always
    steps = _SPLIT_DEVIATIONS * gmm.deviations[chosen] * np.eye(gmm.dimension)[widest]
    weights, means = gmm.weights.copy(), gmm.means.copy()
    weights[chosen] /= 2
    means[chosen] -= steps
    return DiagGmm(
        np.concatenate([weights, weights[chosen]]),
        np.concatenate([means, means[chosen] + 2 * steps]),
        np.concatenate([gmm.variances, gmm.variances[chosen]]),
    )


def _checked_variance(moments: Moments) -> np.ndarray:
    require(moments.counts.sum() > 0, "there are no voiced frames to train on; check the audio and the VAD")
    variance = moments.overall_variance()
    mean_square = moments.second.sum(axis=0) / moments.counts.sum()
    if len(constant := np.flatnonzero(variance <= 1e-10 * mean_square)):
        raise InputError(f"feature dimension {constant[0]} (counting from 0) is constant; remove it from the features")
    return variance


def _normalised(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=-1, keepdims=True)

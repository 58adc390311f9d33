"""HMMs with J states of K Gaussians each. With one state this is a GMM, and costs no more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pykaldi_sat.gmm.model import Densities, DiagGmm, log_sum_exp


@dataclass(frozen=True)
class Frames:
    """Utterances end to end."""

    values: np.ndarray  # (T, D)
    lengths: np.ndarray  # (U,) none is zero

    @classmethod
    def of(cls, utterances: Sequence[np.ndarray]) -> Frames:
        return cls(np.concatenate(utterances, dtype=np.float32), np.array([len(u) for u in utterances if len(u)], int))

    @property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    def steps(self) -> Iterator[np.ndarray]:
        """For t = 1, 2, ...: the row of frame t in every utterance that has one."""
        order = np.argsort(-self.lengths)
        starts, lengths = self.starts[order], [*self.lengths[order], 1]
        for active, (longer, shorter) in reversed(list(enumerate(pairwise(lengths), 1))):
            yield from starts[:active] + np.arange(shorter, longer)[:, None]


@dataclass(frozen=True)
class Hmm:
    emissions: DiagGmm  # J * K Gaussians, state by state; the weights of each state sum to one
    initial: np.ndarray  # (J,)
    transitions: np.ndarray  # (J, J) from, to

    @classmethod
    def of(cls, gmm: DiagGmm) -> Hmm:
        return cls(gmm, np.ones(1), np.ones((1, 1)))

    @property
    def num_states(self) -> int:
        return len(self.initial)

    @property
    def gauss_per_state(self) -> int:
        return self.emissions.num_gauss // self.num_states


@dataclass(frozen=True)
class Occupancy:
    gaussians: np.ndarray  # (J * K, T) gamma_jk(n) of Matsui and Aikawa; sparse if pruned
    initial: np.ndarray  # (J,) expected counts
    transitions: np.ndarray  # (J, J) expected counts
    log_likelihood: float


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities, out=np.full(probabilities.shape, -np.inf), where=probabilities > 0)


def _state_log_likelihoods(
    densities: Densities, num_states: int, frames: np.ndarray, shares: np.ndarray | None = None
) -> np.ndarray:
    """(J, M, T). `shares` (J, K, M, T) is filled with each Gaussian's posterior within its state."""
    result = np.empty((num_states, densities.coefficients.shape[1], len(frames)), np.float32)
    for start, block in densities.blocks(frames):
        by_state = block.reshape(num_states, -1, *block.shape[1:])
        part = slice(start, start + block.shape[-1])
        result[..., part] = log_sum_exp(by_state.swapaxes(0, 1))
        if shares is not None:
            np.divide(by_state, by_state.sum(axis=1, keepdims=True), out=shares[..., part])
    return result


def _forward(emissions: np.ndarray, log_initial: np.ndarray, log_transitions: np.ndarray, frames: Frames) -> np.ndarray:
    """Log alpha (T, ..., J), for all utterances at once."""
    alpha = emissions.astype(np.float64, order="C")
    alpha[frames.starts] += log_initial
    for rows in frames.steps():
        alpha[rows] += np.logaddexp.reduce(alpha[rows - 1][..., None] + log_transitions, axis=-2)
    return alpha


def occupancy(hmm: Hmm, frames: Frames) -> Occupancy:
    """Forward-backward. An utterance may end in any state."""
    shares = np.empty((hmm.num_states, hmm.gauss_per_state, 1, len(frames.values)), np.float32)
    emissions = _state_log_likelihoods(hmm.emissions.densities, hmm.num_states, frames.values, shares)[:, 0].T
    if hmm.num_states == 1:
        return Occupancy(shares[0, :, 0], hmm.initial, hmm.transitions, float(emissions.sum(dtype=np.float64)))

    log_transitions = _log(hmm.transitions)
    alpha = _forward(emissions, _log(hmm.initial), log_transitions, frames)
    totals = np.logaddexp.reduce(alpha[frames.starts + frames.lengths - 1], axis=-1)
    beta = np.zeros_like(alpha) - totals.repeat(frames.lengths)[:, None]  # so that alpha + beta is a log posterior
    for rows in reversed(list(frames.steps())):
        beta[rows - 1] = np.logaddexp.reduce(log_transitions + (emissions[rows] + beta[rows])[:, None], axis=-1)

    states = np.exp(alpha + beta)
    later = np.delete(np.arange(len(alpha)), frames.starts)
    moves = np.exp(alpha[later - 1][..., None] + log_transitions + (emissions + beta)[later][:, None]).sum(axis=0)
    shares *= states.T[:, None, None]
    return Occupancy(shares.reshape(-1, len(alpha)), states[frames.starts].sum(axis=0), moves, float(totals.sum()))


@dataclass(frozen=True)
class HmmSet:
    """M models of one shape, scored together."""

    densities: Densities
    log_initial: np.ndarray  # (M, J)
    log_transitions: np.ndarray  # (M, J, J)

    @classmethod
    def of(cls, hmms: Sequence[Hmm]) -> HmmSet:
        return cls(
            Densities.of([hmm.emissions for hmm in hmms]),
            _log(np.array([hmm.initial for hmm in hmms])),
            _log(np.array([hmm.transitions for hmm in hmms])),
        )

    def __getitem__(self, chosen: np.ndarray) -> HmmSet:
        return HmmSet(self.densities.of_mixtures(chosen), self.log_initial[chosen], self.log_transitions[chosen])

    def log_likelihoods(self, frames: Frames) -> np.ndarray:
        """(M, U)"""
        emissions = _state_log_likelihoods(self.densities, self.log_initial.shape[1], frames.values)
        if len(emissions) == 1:
            return np.add.reduceat(emissions[0], frames.starts, axis=1, dtype=np.float64)
        alpha = _forward(emissions.T, self.log_initial, self.log_transitions, frames)
        return np.logaddexp.reduce(alpha[frames.starts + frames.lengths - 1], axis=-1).T

"""Training V, U, d and U_W in turn. They differ in how statistics are grouped and in what is subtracted."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.subspace import Groups, Subspace, SubspaceAccumulator, Sums

log = logging.getLogger(__name__)

_SPEAKERS_A_BATCH = 128  # small enough for the allocator to reuse its memory
_BIAS_DEVIATION = 0.7  # as a share of the features' own, before any shrinkage

Part = Literal["speaker", "session", "residual"]


@dataclass(frozen=True)
class Ranks:
    speaker_rank: Annotated[int, "speaker factors, the columns of V"] = 100
    session_rank: Annotated[int, "session factors, the columns of U"] = 50

    def __post_init__(self) -> None:
        require(min(self.speaker_rank, self.session_rank) >= 0, "--speaker-rank and --session-rank cannot be negative")


@dataclass
class ResidualAccumulator(Sums):
    weighted_moments: np.ndarray  # (C, D) sum of N E[z^2]
    correlations: np.ndarray  # (C, D) sum of E[(f - N V y) z]
    totals: np.ndarray  # (3,) speakers, frames, and the log likelihood above the UBM's with y and z integrated out

    def add(self, jfa: Jfa, speakers: Stats) -> None:
        """The E step under the joint posterior of y and z."""
        shrunk, shrinkage = jfa.integrate_residual(speakers)
        factors, covariances, gain = jfa.speaker.posterior(shrunk)
        counts, rest = speakers.counts[..., None], speakers.less(jfa.speaker.offsets(factors)).first
        squares = np.square(rest, out=rest)

        def expected(weights: np.ndarray) -> np.ndarray:
            """The weighted sum over speakers of E[(f - N V y)^2]."""
            uncertainty = jfa.speaker.summed_variances(covariances, weights * counts**2)
            return np.einsum("gcd,gcd->cd", np.broadcast_to(weights, squares.shape), squares) + uncertainty

        gains = jfa.residual * shrinkage  # E[z] is this times f - N V y
        self.correlations += expected(gains)
        self.weighted_moments += (counts * shrinkage).sum(axis=0) + expected(counts * gains**2)
        explained = (jfa.residual**2 * np.einsum("gcd,gcd->cd", shrunk.first, speakers.first)).sum(dtype=np.float64)
        log_determinant = -np.log(shrinkage).mean(axis=2).sum(dtype=np.float64) * jfa.ubm.dimension
        self.totals += len(factors), counts.sum(), gain + 0.5 * (explained - log_determinant)

    def update(self) -> np.ndarray:
        return (self.correlations / np.maximum(self.weighted_moments, 1e-10)).astype(np.float32)


JfaAccumulator = SubspaceAccumulator | ResidualAccumulator


def with_random_subspaces(jfa: Jfa, ranks: Ranks, session_counts: Sequence[int], parts: Sequence[str]) -> Jfa:
    """Starts the named parts afresh, with no more factors than speakers with these numbers of sessions can teach."""
    contrasts = sum(session_counts) - len(session_counts)
    require(
        contrasts or not ranks.session_rank or "session" not in parts,
        "no speaker has two sessions, so U cannot be learned; give utt2session, or set --session-rank to 0",
    )
    limits = {"speaker": (ranks.speaker_rank, len(session_counts)), "session": (ranks.session_rank, contrasts)}
    for seed, (part, (wanted, limit)) in enumerate(limits.items()):
        if part in parts:
            rank = min(wanted, limit, jfa.ubm.means.size)
            if rank < wanted:
                log.warning("the data supports %d %s factors, so the other %d are left out", rank, part, wanted - rank)
            jfa = replace(jfa, **{part: Subspace.random(jfa.ubm, rank, seed)})  # type: ignore[arg-type]
    return jfa


def with_biases(jfa: Jfa, dimensions: Sequence[int]) -> Jfa:
    """With a further session factor for each of the `dimensions`, which moves it alike in every Gaussian.

    That is what a microphone does to cepstra. EM finds such directions only roughly, among those of noises and rooms.
    """
    ubm = jfa.ubm
    spreads = np.sqrt(ubm.weights @ ((ubm.means - ubm.weights @ ubm.means) ** 2 + ubm.variances))
    biases = _BIAS_DEVIATION * np.diag(spreads)[:, dimensions] / ubm.deviations[..., None]
    return jfa.stacked(replace(jfa, session=Subspace(biases.astype(np.float32))))


def empty_accumulator(jfa: Jfa, part: Part) -> JfaAccumulator:
    if part == "residual":
        return ResidualAccumulator(np.zeros(jfa.ubm.means.shape), np.zeros(jfa.ubm.means.shape), np.zeros(3))
    return SubspaceAccumulator.empty(getattr(jfa, part))


def accumulate(jfa: Jfa, part: Part, batches: Iterable[tuple[Stats, np.ndarray]]) -> JfaAccumulator:
    """Each batch holds whole speakers: their sessions, and how many each has."""
    accumulator = empty_accumulator(jfa, part)
    for sessions, sizes in batches:
        if isinstance(accumulator, ResidualAccumulator):
            accumulator.add(jfa, jfa.without_session(sessions).summed(sizes))
        elif part == "speaker":
            accumulator.add(jfa.speaker, jfa.speaker_groups(sessions, sizes))
        else:
            speakers = jfa.speakers(sessions.summed(sizes))
            accumulator.add(jfa.session, sessions.less(speakers.offsets.repeat(sizes, axis=0)))
    return accumulator


def is_informative(part: Part, num_sessions: int) -> bool:
    """A speaker's only session says nothing of how sessions differ."""
    return part != "session" or num_sessions > 1


def update(jfa: Jfa, part: str, accumulator: JfaAccumulator, tied: bool = False) -> Jfa:
    """`tied` makes U one bias for all Gaussians."""
    groups, frames, gain = accumulator.totals
    require(frames > 0, f"there are no voiced frames to train the {part} part on; check the audio and the VAD")
    log.info("%s: log likelihood %.6f a frame above the centre's, over %d groups", part, gain / frames, groups)
    if tied and part == "session" and isinstance(accumulator, SubspaceAccumulator):
        return replace(jfa, session=accumulator.update(jfa.ubm))
    return replace(jfa, **{part: accumulator.update()})  # type: ignore[arg-type]


def train(
    jfa: Jfa,
    ranks: Ranks,
    sessions: Stats,
    sizes: np.ndarray,
    iterations: int,
    parts: Sequence[Part] = ("speaker", "session"),
) -> Jfa:
    """All in memory. Speaker i has the next `sizes[i]` sessions."""
    jfa = with_random_subspaces(jfa, ranks, sizes.tolist(), parts)
    for part in parts:
        chosen = np.flatnonzero([is_informative(part, size) for size in sizes])
        owners, groups = (
            np.arange(len(sizes)).repeat(sizes),
            np.array_split(chosen, 1 + len(chosen) // _SPEAKERS_A_BATCH),
        )
        for _ in range(iterations if part == "residual" or getattr(jfa, part).rank else 0):
            batches = ((sessions[np.isin(owners, group)], sizes[group]) for group in groups)
            jfa = update(jfa, part, accumulate(jfa, part, batches))
    return jfa


def train_within(jfa: Jfa, batches: Sequence[Groups], rank: int, iterations: int) -> Jfa:
    """U_W from segments that are centred on their recording."""
    segments = sum(batch.counts.shape[0] for batch in batches)
    require(0 < rank <= segments, f"{segments} segments cannot teach {rank} within-session factors; change the rank")
    jfa = replace(jfa, within=Subspace.random(jfa.ubm, rank))
    for _ in range(iterations):
        accumulator = SubspaceAccumulator.empty(jfa.within)
        for batch in batches:
            accumulator.add(jfa.within, batch)
        jfa = update(jfa, "within", accumulator)
    return jfa

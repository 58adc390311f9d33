"""Inference of y, z and every session's x together, which Vogt et al. leave as future work.

z is integrated out, which leaves one small linear system for y and the x of each session.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jfa.model import Jfa, SpeakerFactors
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.subspace import Subspace

MOST_SESSIONS = 48  # the system grows with their square, so beyond this many, neighbours share an x


@dataclass(frozen=True)
class JointJfa(Jfa):
    shrinkage: float = 1.0  # the factors' prior variance at inference: frames are not independent, and V overfits

    @classmethod
    def of(cls, jfa: Jfa, shrinkage: float) -> JointJfa:
        require(0 < shrinkage <= 1, "--shrinkage must be above 0 and at most 1")
        return cls(jfa.ubm, jfa.speaker, jfa.residual, jfa.session, jfa.within, shrinkage)

    @cached_property
    def for_inference(self) -> Jfa:
        speaker, session, within = (
            Subspace(own.basis * self.shrinkage**0.5) for own in (self.speaker, self.session, self.within)
        )
        return Jfa(self.ubm, speaker, self.residual, session, within)

    @cached_property
    def _both(self) -> Subspace:
        return Subspace(np.concatenate([self.for_inference.session.basis, self.for_inference.speaker.basis], axis=2))

    def enrol(self, sessions: Stats, sizes: np.ndarray) -> SpeakerFactors:
        return self.infer(sessions, sizes)[0]

    def channels(self, sessions: Stats) -> np.ndarray:
        return self.for_inference.session.offsets(self._factors(sessions, np.ones(len(sessions), int))[1])

    def speaker_groups(self, sessions: Stats, sizes: np.ndarray) -> Stats:
        return self.integrate_residual(self.without_session(sessions).summed(sizes))[0]

    def session_means(self, sessions: Stats, sizes: np.ndarray) -> np.ndarray:
        speakers, channels = self.infer(sessions, sizes)
        return channels + speakers.offsets.repeat(sizes, axis=0)

    def infer(self, sessions: Stats, sizes: np.ndarray) -> tuple[SpeakerFactors, np.ndarray]:
        """The speakers, and U x (sessions, C, D). Speaker i has the next `sizes[i]` sessions."""
        factors, session_factors = self._factors(sessions, sizes)
        channels = self.for_inference.session.offsets(session_factors)
        return self.for_inference.speakers(sessions.less(channels).summed(sizes), factors), channels

    def _factors(self, sessions: Stats, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y (speakers, R) and x (sessions, R). Speakers with equally many sessions are solved as one batch."""
        if sizes.max() > MOST_SESSIONS:
            shares = [np.bincount(np.arange(size) % MOST_SESSIONS) for size in sizes]
            merged = np.concatenate(shares)
            y, x = self._factors(sessions.summed(merged), np.array([len(own) for own in shares]))
            return y, x.repeat(merged, axis=0)
        y = np.empty((len(sizes), self.speaker.rank), np.float32)
        x = np.empty((len(sessions), self.session.rank), np.float32)
        for size in np.unique(sizes):
            chosen = sizes == size
            own = chosen.repeat(sizes)
            y[chosen], x[own] = self._solve(sessions if chosen.all() else sessions[own], size)
        return y, x

    def _solve(self, sessions: Stats, size: int) -> tuple[np.ndarray, np.ndarray]:
        """For G speakers of H = `size` sessions each. The unknowns are ordered x_1 ... x_H, y."""
        groups, rank = len(sessions) // size, self.session.rank
        counts = sessions.counts.reshape(groups, size, -1, 1)
        first = sessions.first.reshape(groups, size, *sessions.first.shape[1:])
        variances = self.residual**2 / (
            1 + self.residual**2 * counts.sum(axis=1, keepdims=True)
        )  # of d z, given y and x

        totals = first if size == 1 else first.sum(axis=1, keepdims=True)
        unexplained = first - counts * variances * totals
        projections = np.tensordot(unexplained, self._both.basis, 2)  # (G, H, both ranks)
        with_speaker = self._both.gram(counts * (1 - variances * counts.sum(axis=1, keepdims=True)))
        pairs = counts[:, :, None] * (np.eye(size, dtype=np.float32)[..., None, None] - (variances * counts)[:, None])

        split = size * rank
        precisions = np.zeros((groups, *[split + self.speaker.rank] * 2))
        precisions[:, :split, :split] = (
            self.for_inference.session.gram(pairs).swapaxes(2, 3).reshape(groups, split, split)
        )
        precisions[:, :split, split:] = with_speaker[..., :rank, rank:].reshape(groups, split, self.speaker.rank)
        precisions[:, split:, :split] = precisions[:, :split, split:].mT
        precisions[:, split:, split:] = with_speaker[..., rank:, rank:].sum(axis=1)
        right = np.hstack([projections[..., :rank].reshape(groups, split), projections[..., rank:].sum(axis=1)])
        solution = np.linalg.solve(precisions + np.eye(right.shape[1]), right[..., None])[..., 0]
        return solution[:, split:], solution[:, :split].reshape(len(sessions), rank)

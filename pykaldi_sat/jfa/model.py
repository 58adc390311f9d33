"""The JFA model, with enrolment and scoring as Vogt et al. do them (section 4.1)."""

from dataclasses import dataclass, replace

import numpy as np

from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.subspace import Subspace


@dataclass(frozen=True)
class Speakers:
    factors: np.ndarray  # (G, R) y
    offsets: np.ndarray  # (G, C, D) V y + d z


@dataclass(frozen=True)
class Jfa:
    """ISV has no speaker factors, and MAP no factors at all."""

    ubm: DiagGmm
    speaker: Subspace  # V
    residual: np.ndarray  # d: (C, D), or (C, 1) if it is the same in every dimension
    session: Subspace  # U, the paper's U_I
    within: Subspace  # U_W

    @classmethod
    def map_adaptation(cls, ubm: DiagGmm, relevance: float) -> "Jfa":
        none = Subspace(np.zeros((*ubm.means.shape, 0), np.float32))
        return cls(ubm, none, np.full((ubm.num_gauss, 1), relevance**-0.5, np.float32), none, none)

    def stacked(self, other: "Jfa") -> "Jfa":
        """With the session subspaces of both (section 5)."""
        return replace(self, session=Subspace(np.concatenate([self.session.basis, other.session.basis], axis=2)))

    def without_session(self, sessions: Stats) -> Stats:
        """Statistics less N U x, with x estimated against the UBM."""
        return sessions.less(self.session.offsets(self.session.factors(sessions))) if self.session.rank else sessions

    def integrate_residual(self, stats: Stats) -> tuple[Stats, np.ndarray]:
        """The statistics as y sees them with z integrated out, and what shrank them: 1 / (1 + d^2 N)."""
        shrinkage = 1 / (1 + self.residual**2 * stats.counts[..., None])
        counts = stats.counts[..., None] * shrinkage
        return Stats(counts[..., 0] if counts.shape[2] == 1 else counts, stats.first * shrinkage), shrinkage

    def speakers(self, stats: Stats) -> Speakers:
        """The joint posterior mean of y and z."""
        shrunk, shrinkage = self.integrate_residual(stats)
        factors = self.speaker.factors(shrunk)
        offsets = np.multiply(shrunk.first, self.residual**2, out=shrunk.first)
        if self.speaker.rank:
            offsets += shrinkage * self.speaker.offsets(factors)  # V y + d^2 (f - N V y) / (1 + d^2 N)
        return Speakers(factors, offsets)

    def enrol(self, sessions: Stats, sizes: np.ndarray) -> Speakers:
        """Speaker i has the next `sizes[i]` sessions."""
        return self.speakers(self.without_session(sessions).summed(sizes))

    def test_vectors(self, sessions: Stats, sizes: np.ndarray) -> np.ndarray:
        """(G, C * D), whose dot product with a speaker's offsets is the score. Zero for a test without frames."""
        tests = self.without_session(sessions).summed(sizes)
        frames = tests.counts.sum(axis=1, keepdims=True)
        return tests.first.reshape(len(tests), -1) * (1 / np.where(frames > 0, frames, 1))

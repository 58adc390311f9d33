"""The JFA model, with inference one kind of factor after another, as Vogt et al. do it (section 4.1)."""

from dataclasses import dataclass, replace

import numpy as np

from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.subspace import Subspace


@dataclass(frozen=True)
class SpeakerFactors:
    factors: np.ndarray  # (G, R) y
    offsets: np.ndarray  # (G, C, D) V y + d z

    def averaged(self, sizes: np.ndarray) -> SpeakerFactors:
        """The mean of each run of `sizes[i]` neighbours. A short session has small factors, so it counts less."""
        if len(sizes) == len(self.offsets):
            return self
        runs = (np.split(own, sizes.cumsum()[:-1]) for own in (self.factors, self.offsets))
        return SpeakerFactors(*(np.array([run.mean(axis=0) for run in own]) for own in runs))


@dataclass(frozen=True)
class Jfa:
    """ISV has no speaker factors, and MAP no factors at all. In methods, speaker i has the next `sizes[i]` sessions."""

    ubm: DiagGmm
    speaker: Subspace  # V
    residual: np.ndarray  # d: (C, D), or (C, 1) if it is the same in every dimension
    session: Subspace  # U, the paper's U_I
    within: Subspace  # U_W

    @classmethod
    def map_adaptation(cls, ubm: DiagGmm, relevance: float) -> Jfa:
        none = Subspace(np.zeros((*ubm.means.shape, 0), np.float32))
        return cls(ubm, none, np.full((ubm.num_gauss, 1), relevance**-0.5, np.float32), none, none)

    @property
    def for_inference(self) -> Jfa:
        """The subspaces as inference uses them."""
        return self

    def stacked(self, other: Jfa) -> Jfa:
        """With the session subspaces of both (section 5)."""
        return replace(self, session=Subspace(np.concatenate([self.session.basis, other.session.basis], axis=2)))

    def channels(self, sessions: Stats) -> np.ndarray:
        """U x (sessions, C, D), with x estimated against the UBM."""
        return self.session.offsets(self.session.factors(sessions))

    def without_session(self, sessions: Stats) -> Stats:
        return sessions.less(self.channels(sessions)) if self.session.rank else sessions

    def integrate_residual(self, stats: Stats) -> tuple[Stats, np.ndarray]:
        """The statistics as y sees them with z integrated out, and what shrank them: 1 / (1 + d^2 N)."""
        shrinkage = 1 / (1 + self.residual**2 * stats.counts[..., None])
        counts = stats.counts[..., None] * shrinkage
        return Stats(counts[..., 0] if counts.shape[2] == 1 else counts, stats.first * shrinkage), shrinkage

    def speakers(self, stats: Stats, factors: np.ndarray | None = None) -> SpeakerFactors:
        """The joint posterior mean of y and z, or of z alone if y is given."""
        shrunk, shrinkage = self.integrate_residual(stats)
        factors = self.speaker.factors(shrunk) if factors is None else factors
        offsets = np.multiply(shrunk.first, self.residual**2, out=shrunk.first)
        if self.speaker.rank:
            offsets += shrinkage * self.speaker.offsets(factors)  # V y + d^2 (f - N V y) / (1 + d^2 N)
        return SpeakerFactors(factors, offsets)

    def enrol(self, sessions: Stats, sizes: np.ndarray) -> SpeakerFactors:
        return self.speakers(self.without_session(sessions).summed(sizes))

    def speaker_groups(self, sessions: Stats, sizes: np.ndarray) -> Stats:
        """What V is trained on. Summing a speaker's sessions is taken to average U x away."""
        return sessions.summed(sizes)

    def session_means(self, sessions: Stats, sizes: np.ndarray) -> np.ndarray:
        """V y + d z + U x (sessions, C, D), on which a session's segments are centred."""
        channels = self.channels(sessions)
        return channels + self.speakers(sessions.less(channels).summed(sizes)).offsets.repeat(sizes, axis=0)

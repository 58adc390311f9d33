"""Joint factor analysis on arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from pykaldi_sat.api.speech import Recording, checked, frames_of
from pykaldi_sat.api.system import EM_STEPS, System, save_table, train_background
from pykaldi_sat.corpus.boundaries import segmenter_of_frames
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Hmm
from pykaldi_sat.gmm.shortlists import aligner
from pykaldi_sat.jfa import training
from pykaldi_sat.jfa.extraction import AlignedFrames
from pykaldi_sat.jfa.model import Jfa, Speakers
from pykaldi_sat.jfa.scoring import Method, scoring_of
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jfa.within import WithinCompensator
from pykaldi_sat.store.jfa_dir import SPEAKERS_KIND, JfaDir, write_jfa
from pykaldi_sat.store.model_dir import Info, read_hmm, ubm_checksum, write_hmm
from pykaldi_sat.store.roster import read_roster, write_enrolled
from pykaldi_sat.systems.jfa_speakers import read_speakers
from pykaldi_sat.systems.statistics import Alignment


@dataclass
class JfaSystem(System):
    jfa: Jfa
    speakers: dict[str, Speakers] = field(default_factory=dict)

    @classmethod
    def train(
        cls,
        speakers: Mapping[str, Sequence[Recording]],
        num_gauss: int = 512,
        speaker_rank: int = 100,
        session_rank: int = 50,
        within_rank: int = 0,
        relevance: float = 8.0,
        processing: Processing | None = None,
    ) -> "JfaSystem":
        """`speakers` are the background, some with several sessions. `within_rank=10` gives `jfa_within`."""
        spec, ubm = train_background(speakers, processing or Processing(), num_gauss)
        system = cls(
            Info(SPEAKERS_KIND, spec, details={"boundaries": "fixed:10"}), Jfa.map_adaptation(ubm.emissions, relevance)
        )
        recordings = [recording for own in speakers.values() for recording in own]
        stored = (system._aligned([recording])[0].statistics()[0] for recording in recordings)
        stats, sizes = (
            Stats.whitened(ubm.emissions, stored, len(recordings)),
            [len(own) for own in speakers.values() if own],
        )
        system.jfa = training.train(
            system.jfa, training.Ranks(speaker_rank, session_rank), stats, np.array(sizes), EM_STEPS
        )
        if within_rank:
            sessions = (system._aligned([recording]) for recording in recordings)
            segments = [
                aligned.centred_segments(system.jfa, labels) for aligned, labels in sessions if aligned.lengths.any()
            ]
            system.jfa = training.train_within(system.jfa, segments, within_rank, EM_STEPS)
        return system

    @cached_property
    def _aligner(self) -> Callable[[np.ndarray], sparse.csr_array]:
        alignment = self.info.details.get("alignment", {})
        require(not alignment.get("posteriors"), "the model needs external posteriors, which only the steps can read")
        return aligner(self.jfa.ubm, Alignment.prune, alignment.get("posterior_scale", 1.0))

    def _aligned(self, recordings: Sequence[Recording]) -> tuple[AlignedFrames, list[np.ndarray]]:
        details, frames = self.info.details, frames_of(self.info.features, recordings)
        segment = segmenter_of_frames(details.get("boundaries", "fixed:10"))
        labels = [segment("", speech.features, speech.voiced)[speech.voiced] for speech in map(checked, recordings)]
        return AlignedFrames.of(frames, self._aligner), labels

    def _stats(self, recordings: Sequence[Recording]) -> Stats:
        aligned, labels = self._aligned(recordings)
        within = self.jfa.within.rank
        stored = aligned.compensated_statistics(WithinCompensator(self.jfa), labels) if within else aligned.statistics()
        return Stats.whitened(self.jfa.ubm, stored, len(stored))

    def enrol(self, name: str, sessions: Sequence[Recording]) -> None:
        self._register(name, frames_of(self.info.features, sessions))
        self.speakers[name] = self.jfa.enrol(self._stats(sessions), np.array([len(sessions)]))

    def score(self, name: str, test: Recording, method: Method = "dot") -> float:
        """Raw: neither normalised nor calibrated."""
        self._check_enrolled(name, self.speakers)
        scoring = scoring_of(self.jfa, method)
        return scoring.scores(
            scoring.models(self.speakers[name]), scoring.tests(self._stats([test]), np.ones(1, int))
        ).item()

    def save(self, path: str | Path) -> None:
        directory = Path(path).absolute()
        write_hmm(directory / "final.dubm", Hmm.of(self.jfa.ubm))
        write_jfa(directory / "final.jfa", self.jfa)
        save_table(directory, "models", {name: own.offsets[0] for name, own in self.speakers.items()})
        save_table(directory, "factors", {name: own.factors[0] for name, own in self.speakers.items()})
        write_enrolled(directory / "speakers", self.roster)
        stored = read_hmm(directory / "final.dubm").emissions
        Info(SPEAKERS_KIND, self.info.features, ubm_checksum(stored), self.info.details).write(directory)

    @classmethod
    def load(cls, path: str | Path) -> "JfaSystem":
        """From `save`, train_jfa.sh or enroll_jfa.sh."""
        model = JfaDir.read(Path(path))
        system = cls(model.info, model.jfa)
        if model.info.kind == SPEAKERS_KIND:
            system.roster = read_roster(model.path)
            names = [name for name, enrolled in system.roster.items() if enrolled.num_frames]
            rows = (
                row
                for batch in read_speakers(model.path, names, model.jfa)
                for row in zip(batch.factors, batch.offsets, strict=True)
            )
            system.speakers = {
                name: Speakers(y[None], offsets[None]) for name, (y, offsets) in zip(names, rows, strict=True)
            }
        return system

"""What `JfaSystem` and `CompactSystem` share: speakers in memory, and the tables that the steps read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pykaldi_sat.api.speech import Recording, checked
from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.encoding import Encoder
from pykaldi_sat.kaldi.tables import Encode, write_table
from pykaldi_sat.store.roster import UNKNOWN_SEX, Enrolled, check_name
from pykaldi_sat.systems.family import Scorer, Sessions
from pykaldi_sat.systems.system import NEUTRAL_SCORE


class ModelsInMemory:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self.roster: dict[str, Enrolled] = {}

    def _checked(self, recordings: Sequence[Recording]) -> list[Speech]:
        return checked(recordings, self._scorer.spec)

    def _enrolment(self, name: str, recordings: Sequence[Recording]) -> tuple[Sessions, Enrolled]:
        """The statistics of each session, and the speaker's line in the roster."""
        check_name(name)
        speeches = self._checked(recordings)
        frames = sum(int(np.count_nonzero(speech.voiced)) for speech in speeches)
        require(frames, f"{name} has no voiced frames to enrol on")
        return [[own] for own in self._scorer.statistics(speeches)], Enrolled(frames, UNKNOWN_SEX, name)

    def _score(self, scorer: Scorer, model: np.ndarray, test: Recording) -> float:
        speeches = self._checked([test])
        if not speeches[0].voiced.any():
            return NEUTRAL_SCORE
        return scorer.scores(model, scorer.tests([[list(self._scorer.statistics(speeches))]])).item()


def save_table(directory: Path, name: str, table: Mapping[str, object], encode: Encode = Encoder.array) -> None:
    with write_table(f"ark,scp:{directory}/{name}.ark,{directory}/{name}.scp", encode) as write:
        for key in sorted(table):
            write(key, table[key])

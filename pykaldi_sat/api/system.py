"""What both systems share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pykaldi_sat.api.speech import Recording, checked, frames_of
from pykaldi_sat.corpus.frames import FeatureSpec
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Hmm
from pykaldi_sat.gmm.training import Floors, Shape, grow
from pykaldi_sat.kaldi.tables import write_table
from pykaldi_sat.store.model_dir import Info
from pykaldi_sat.store.roster import UNKNOWN_SEX, Enrolled
from pykaldi_sat.systems import background

_THE_MODEL = Path("the model")
EM_STEPS = 10


def train_background(
    speakers: Mapping[str, Sequence[Recording]], processing: Processing, num_gauss: int
) -> tuple[FeatureSpec, Hmm]:
    recordings = [recording for own in speakers.values() for recording in own]
    require(recordings, "there are no recordings to train on")
    first = checked(recordings[0])
    spec = FeatureSpec(first.features.shape[1], first.front_end, processing, _THE_MODEL)
    batches = background.shuffled_batches(frames_of(spec, recordings))
    return spec, grow(batches, Shape(num_gauss), Floors(), EM_STEPS, background.Source.prune)


def save_table(directory: Path, name: str, table: Mapping[str, object], **how: object) -> None:
    with write_table(f"ark,scp:{directory}/{name}.ark,{directory}/{name}.scp", **how) as write:  # type: ignore[arg-type]
        for key in sorted(table):
            write(key, table[key])


@dataclass
class System:
    info: Info
    roster: dict[str, Enrolled] = field(default_factory=dict, init=False)

    def _register(self, name: str, sessions: Sequence[np.ndarray]) -> None:
        require(name.split() == [name], f"'{name}' cannot name a speaker; remove its white space")
        require(any(map(len, sessions)), f"{name} has no voiced frames to enrol on")
        self.roster[name] = Enrolled(sum(map(len, sessions)), UNKNOWN_SEX, name)

    def _check_enrolled(self, name: str, models: Mapping[str, object]) -> None:
        require(name in models, f"{name} is not enrolled")

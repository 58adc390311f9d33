"""The session biases that a directory of compact models holds."""

from pathlib import Path

import numpy as np

from pykaldi_sat.compact.prior import bias_covariance
from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.store.model_dir import Info, own_table
from pykaldi_sat.store.roster import read_roster

KIND = "compact speaker models"


class SessionBiases:
    """The bias (D,) of each utterance's session."""

    def __init__(self, model_dir: Path, data: DataDir) -> None:
        self.spec = Info.read(model_dir, KIND).features
        self._biases, self._sessions = own_table(model_dir, "bias", Decoder.vector), data.utt2session

    def __getitem__(self, utterance: str) -> np.ndarray:
        return self._biases[self._sessions[utterance]].astype(np.float32)


def prior_of(model_dir: Path, source: object) -> np.ndarray:
    """The covariance (D, D) of the biases in `model_dir`. Errors name `source`."""
    table = own_table(model_dir, "bias", Decoder.vector)
    biases = np.array([table[session] for session in table.entries], np.float64)
    speakers = len(read_roster(model_dir))
    require(
        len(biases) > speakers and biases.any(),
        f"{source} has no session biases for --bias-prior to learn from; give speakers who have two sessions or more",
    )
    return bias_covariance(biases, speakers)

"""The session biases that a directory of compact models holds."""

from pathlib import Path

import numpy as np

from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.store.model_dir import Info, own_table

KIND = "compact speaker models"


class SessionBiases:
    """The bias (D,) of each utterance's session."""

    def __init__(self, model_dir: Path, data: DataDir) -> None:
        self.spec = Info.read(model_dir, KIND).features
        self._biases, self._sessions = own_table(model_dir, "bias", Decoder.vector), data.utt2session

    def __getitem__(self, utterance: str) -> np.ndarray:
        return self._biases[self._sessions[utterance]].astype(np.float32)

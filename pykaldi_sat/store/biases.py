"""The session biases that a directory of compact models holds."""

import logging
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.frames import FrameReader
from pykaldi_sat.errors import require
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import Script, write_table
from pykaldi_sat.store.model_dir import Info

log = logging.getLogger(__name__)

KIND = "compact speaker models"


class SessionBiases:
    """The bias (D,) of each utterance's session."""

    def __init__(self, model_dir: Path, data: DataDir) -> None:
        self.spec = Info.read(model_dir, KIND).features
        self._biases, self._sessions = Script(model_dir / "bias.scp", Decoder.vector), data.utt2session

    def __getitem__(self, utterance: str) -> np.ndarray:
        return self._biases[self._sessions[utterance]].astype(np.float32)


def write_unbiased(model_dir: Path, data: DataDir, wspecifier: str, shard: Shard) -> None:
    """All frames, voiced or not, less the static part of the bias."""
    biases, keys = SessionBiases(model_dir, data), shard.of(data.utterances)
    require(
        not (biases.spec.processing.cmn_window or biases.spec.processing.voiced_cmn),
        f"{model_dir} was trained with CMN, so its biases do not apply to raw features; train with --cmn-window 0",
    )
    reader = FrameReader(data, biases.spec)
    with write_table(wspecifier) as write:
        for key in with_progress(keys):
            write(key, reader.raw(key) - biases[key][: biases.spec.dimension])
    log.info("done %d utterances, skipped 0", len(keys))

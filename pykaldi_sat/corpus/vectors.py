"""Ready speaker vectors, one for each utterance: Kaldi's xvector.scp or ivector.scp in a data directory."""

import logging
import math
from collections.abc import Iterable

import numpy as np

from pykaldi_sat.corpus.features import AudioReader
from pykaldi_sat.corpus.frames import Speech, VadReader
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.speech import detect_speech
from pykaldi_sat.kaldi.data_dir import VECTOR_TABLES, DataDir
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import Script

log = logging.getLogger(__name__)

FRAME_SECONDS = 0.01
_USUAL_FRAMES = 1000  # of an utterance whose length nothing tells


def vector_table_of(data: DataDir) -> str:
    """The name of its table of vectors, or nothing."""
    return next(filter(data.has, VECTOR_TABLES), "")


class VectorReader:
    """Presents a vector as speech whose every frame holds that vector, so that its length counts as any speech's does.

    Where the speech is comes from vad.scp or else from the audio. Without either, all of the utterance is speech.
    """

    def __init__(self, data: DataDir, table: str, dimension: int | None = None) -> None:
        require(data.has(table), f"{data.path} has no {table}, on which the system was trained; copy it there")
        self._data, self._vectors = data, Script(data.path / table, Decoder.vector)
        keys = [key for key in data.utterances if key in self._vectors.entries]
        require(keys, f"{self._vectors.name} names no utterance of {data.path}; give a vector for each utterance")
        self.dimension = dimension or len(self._vectors[keys[0]])
        self._vad = VadReader(data) if data.has("vad.scp") else None
        self._audio = AudioReader(data) if data.has("wav.scp") and not self._vad else None
        self._lengths = {} if self._vad or self._audio else stated_lengths(data)

    def warn_of_missing(self, keys: Iterable[str]) -> None:
        """Kaldi gives no vector to an utterance with too little speech."""
        if missing := [key for key in keys if key not in self._vectors.entries]:
            log.warning("%s lacks utterances, first %s; they count as having no speech", self._vectors.name, missing[0])

    def speech(self, key: str) -> Speech:
        if key not in self._vectors.entries:
            return Speech(np.zeros((1, self.dimension), np.float32), np.zeros(1, bool))
        vector, where = self._vectors[key], f"{self._vectors.name}: {key}"
        require(
            len(vector) == self.dimension,
            f"{where} has {len(vector)} dimensions, not {self.dimension}; make all vectors with one extractor",
        )
        require(np.isfinite(vector).all(), f"{where} holds NaN or infinity; make it again, or remove it")
        voiced = self._voiced(key) & vector.any()
        voiced = voiced if len(voiced) else np.zeros(1, bool)
        return Speech(np.broadcast_to(vector, (len(voiced), len(vector))), voiced)

    def _voiced(self, key: str) -> np.ndarray:
        if self._vad:
            return self._vad.voiced(key)
        if self._audio:
            return detect_speech(*self._audio.read(key)[:2])
        return np.ones(self._lengths[key], bool)


def stated_lengths(data: DataDir) -> dict[str, int]:
    """The frames of each utterance, from whichever tables give them."""
    lengths = {key: (own.end - own.start) / FRAME_SECONDS for key, own in data.segments.items() if own.end > 0}
    for table, unit in (("utt2dur", FRAME_SECONDS), ("utt2num_frames", 1)):
        for key, text in data.optional_map(table).items():
            try:
                lengths[key] = float(text) / unit
            except ValueError:
                lengths[key] = math.nan
            if not 0 <= lengths[key] < math.inf:
                raise InputError(f"{data.path / table}: {key} has '{text}'; write its length, or remove the file")
    return {key: round(lengths.get(key, _USUAL_FRAMES)) for key in data.utterances}

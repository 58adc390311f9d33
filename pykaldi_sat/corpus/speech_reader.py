"""The speech of a data directory as a system's components take it: from its audio, or from its tables."""

import hashlib
import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis, analyse, channel_of
from pykaldi_sat.corpus.boundaries import make_segmenter
from pykaldi_sat.corpus.features import AudioReader, voiced_by_energy
from pykaldi_sat.corpus.frames import FeatureReader, FeatureSpec, Speech, VadReader
from pykaldi_sat.corpus.vectors import VectorReader
from pykaldi_sat.frontend.silence import digital_silence
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import to_bytes

log = logging.getLogger(__name__)


def content_digest(values: np.ndarray) -> str:
    """Tells a recording from any other by its samples or features, whatever its name and file format."""
    return hashlib.sha256(np.ascontiguousarray(values, np.float32).data).hexdigest()[:32]


def read_speech(
    data: DataDir,
    keys: Sequence[str],
    analyses: Mapping[str, Analysis],
    specs: Mapping[str, FeatureSpec],
    prefer_tables: bool = False,
    boundaries: str | None = None,
) -> Iterator[tuple[str, dict[str, Speech]]]:
    """For each utterance, a digest of its content and the speech of each component.

    A component analyses the audio in its own way. It reads feats.scp and vad.scp instead if it was trained on supplied
    ones, if there is no audio, or with `prefer_tables`.
    """
    ready = {name: own.vector_table for name, own in analyses.items() if own.vector_table}
    vectors = {name: VectorReader(data, table, specs[name].dimension) for name, table in ready.items()}
    for own in vectors.values():
        own.warn_of_missing(keys)
    analyses = {name: own for name, own in analyses.items() if name not in ready}
    by_table = [name for name, own in analyses.items() if prefer_tables or own.is_supplied or not data.has("wav.scp")]
    stored = {name: FeatureReader(data, specs[name]) for name in by_table if data.has("feats.scp")}
    computed = {name: own for name, own in analyses.items() if name not in stored}
    audio = AudioReader(data, channel_of(analyses.values()))
    vad = VadReader(data) if by_table and data.has("vad.scp") else None
    if not vad and any(analysis.is_supplied for analysis in analyses.values()):
        log.warning("%s has no vad.scp, as the training data had; speech is found by the system's own VAD", data.path)
    segmenter = make_segmenter(boundaries, data, keys) if boundaries else None

    for key in keys:
        speeches, content = {}, None
        for name, reader in stored.items():
            content = features = reader.raw(key)
            speeches[name] = Speech(features, voiced_by_energy(features, analyses[name].vad))
        if computed:
            content, rate, where = audio.read(key)
            speeches |= analyse(content, rate, computed, where, zlib.crc32(to_bytes(key)))
        for name, speech in speeches.items():
            voiced = speech.voiced
            if vad and name in by_table:
                voiced = vad.voiced(key, len(voiced)) & ~digital_silence(speech.features)
            segments = segmenter(key, speech.features, voiced) if segmenter else None
            speeches[name] = replace(speech, voiced=voiced, segments=segments)
        for name, own in vectors.items():
            speeches[name] = own.speech(key)
            content = speeches[name].features[0] if content is None else content
        assert content is not None
        yield content_digest(content), speeches

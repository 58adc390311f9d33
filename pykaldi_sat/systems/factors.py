"""Speaker factors in the form of Kaldi's i-vectors, for its LDA and PLDA."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import read_table, write_table
from pykaldi_sat.kaldi.text import to_bytes, write_map
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.systems.jfa_speakers import enrolled
from pykaldi_sat.systems.statistics import StatsSource

log = logging.getLogger(__name__)


def write_utterance_factors(model: JfaDir, data: DataDir, source: StatsSource, wspecifier: str, shard: Shard) -> None:
    """An utterance without speech is left out, as Kaldi leaves it."""
    require(model.jfa.speaker.rank, f"{model.path} has no speaker factors; train it with a --speaker-rank above 0")
    done, skipped = 0, []
    with write_table(wspecifier) as write:
        for key, frames, speaker in enrolled(model, source, data.units("utterance"), shard):
            if frames:
                write(key, speaker.factors)
                done += 1
            else:
                skipped.append(key)
    if skipped:
        log.warning("%d utterance(s) have no speech and get no vector, first %s", len(skipped), skipped[0])
    log.info("done %d utterances, skipped %d", done, len(skipped))


def _normalised(vector: np.ndarray) -> np.ndarray:
    return vector * np.float32(np.sqrt(len(vector)) / (np.linalg.norm(vector) or 1))


def write_speaker_means(data: DataDir, rspecifier: str, wspecifier: str, num_utts: Path) -> None:
    vectors = defaultdict(list)
    for key, vector in read_table(rspecifier, Decoder.vector):
        require(key in data.utt2spk, f"{rspecifier} has {key}, which {data.path} lacks; give the data it was made from")
        vectors[data.utt2spk[key]].append(_normalised(vector))
    write_map(num_utts, {speaker: len(own) for speaker, own in vectors.items()})
    with write_table(wspecifier) as write:
        for speaker in sorted(vectors, key=to_bytes):
            write(speaker, _normalised(np.mean(vectors[speaker], axis=0)))
    log.info("done %d speakers, skipped %d", len(vectors), len(set(data.utt2spk.values())) - len(vectors))

"""Compute LPC cepstra, and voice activity from the frames' energy.

pykaldi-sat compute-lpcc --config=conf/lpcc.conf --write-vad=ark:vad.ark scp:wav.scp ark:feats.ark
"""

from pykaldi_sat.corpus.features import AudioOptions, Outputs, compute_features
from pykaldi_sat.frontend.lpcc import Lpcc
from pykaldi_sat.frontend.vad import Vad
from pykaldi_sat.jobs.shards import Shard


def run(
    wav_rspecifier: str,
    feats_wspecifier: str,
    *,
    cepstra: Lpcc,
    audio: AudioOptions,
    vad: Vad,
    outputs: Outputs,
    shard: Shard,
) -> None:
    compute_features(wav_rspecifier, feats_wspecifier, audio, cepstra, vad, outputs, shard)

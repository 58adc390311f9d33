"""Compute Kaldi's MFCCs, and voice activity with them.

pykaldi-sat compute-mfcc --config=conf/mfcc.conf --write-vad=ark:vad.ark scp:wav.scp ark:feats.ark
"""

from pykaldi_sat.corpus.features import AudioOptions, Outputs, compute_features
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.frontend.vad import Vad
from pykaldi_sat.jobs.shards import Shard


def run(
    wav_rspecifier: str,
    feats_wspecifier: str,
    *,
    cepstra: Mfcc,
    audio: AudioOptions,
    vad: Vad,
    outputs: Outputs,
    shard: Shard,
) -> None:
    compute_features(wav_rspecifier, feats_wspecifier, audio, cepstra, vad, outputs, shard)

"""Mark voiced frames by the log energy in the first column of features."""

from itertools import islice
from pathlib import Path

from pykaldi_sat.corpus.features import Outputs, read_features, write_features
from pykaldi_sat.frontend.silence import digital_silence
from pykaldi_sat.frontend.vad import Vad
from pykaldi_sat.jobs.shards import Shard


def run(
    feats_rspecifier: str, vad_wspecifier: str, *, vad: Vad, write_num_frames: Path | None = None, shard: Shard
) -> None:
    own = islice(read_features(feats_rspecifier), shard.job - 1, None, shard.num_jobs)
    decided = ((key, features, vad.voiced(features[:, :1].ravel(), digital_silence(features))) for key, features in own)
    write_features(decided, None, Outputs(vad_wspecifier, write_num_frames))

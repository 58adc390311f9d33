"""Write a data directory's features with each session's bias taken away."""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.biases import write_unbiased


def run(model_dir: Path, data: Path, feats_wspecifier: str, *, utt2session: Path | None = None, shard: Shard) -> None:
    write_unbiased(model_dir, DataDir(data, utt2session), feats_wspecifier, shard)

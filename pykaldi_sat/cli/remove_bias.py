"""Write a data directory's features to a table, with each session's bias taken away."""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.systems.compact_speakers import check_removable, write_unbiased


def run(model_dir: Path, data: Path, feats_wspecifier: str, *, utt2session: Path | None = None, shard: Shard) -> None:
    source = DataDir(data, utt2session)
    check_removable(model_dir, source)
    write_unbiased(model_dir, source, feats_wspecifier, shard)

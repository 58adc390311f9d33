"""Mark voiced frames by the log energy in the first column of features."""

from pathlib import Path

from pykaldi_sat.corpus.features import Outputs, compute_vad
from pykaldi_sat.frontend.vad import Vad
from pykaldi_sat.jobs.shards import Shard


def run(
    feats_rspecifier: str, vad_wspecifier: str, *, vad: Vad, write_num_frames: Path | None = None, shard: Shard
) -> None:
    compute_vad(feats_rspecifier, vad, Outputs(vad_wspecifier, write_num_frames), shard)

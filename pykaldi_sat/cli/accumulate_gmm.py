"""Accumulate one EM pass of a GMM or HMM, in the form of Kaldi's gmm-global-acc-stats."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import encoding
from pykaldi_sat.kaldi.gmm_files import encode_accumulator
from pykaldi_sat.store.model_dir import BACKGROUND_KIND, Info, read_hmm
from pykaldi_sat.systems.background import FrameSource, Schedule, accumulate_shard


def run(
    data: Path,
    model_dir: Path,
    model_in: str,
    accumulator_out: str,
    *,
    source: FrameSource,
    prune: Annotated[float, "drop Gaussians below this share of a frame's best; 0 is exact"] = Schedule.prune,
    shard: Shard,
) -> None:
    frames, spec = DataDir(data, source.utt2session), Info.read(model_dir, BACKGROUND_KIND).features
    accumulator = accumulate_shard(frames, spec, read_hmm(model_in), source, Schedule(prune=prune).prune, shard)
    with encoding(accumulator_out) as encoder:
        encode_accumulator(encoder, accumulator)

"""Accumulate one EM pass of a GMM or HMM, in the form of Kaldi's gmm-global-acc-stats."""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.encoding import encoding
from pykaldi_sat.kaldi.gmm_files import encode_accumulator
from pykaldi_sat.store.model_dir import read_hmm
from pykaldi_sat.systems.background import Source, accumulate_shard


def run(data: Path, model_dir: Path, model_in: str, accumulator_out: str, *, source: Source, shard: Shard) -> None:
    accumulator = accumulate_shard(data, model_dir, read_hmm(model_in), source, shard)
    with encoding(accumulator_out) as encoder:
        encode_accumulator(encoder, accumulator)

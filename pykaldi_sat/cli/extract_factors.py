"""Write the speaker factors y of each utterance to a table, as vectors for Kaldi's LDA and PLDA."""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.systems.jfa_speakers import Statistics, write_factors


def run(jfa_dir: Path, data: Path, factors_wspecifier: str, *, statistics: Statistics, shard: Shard) -> None:
    write_factors(JfaDir.read(jfa_dir), DataDir(data, labelled=False), statistics, factors_wspecifier, shard)

"""Write each utterance's statistics to a table, compensated if the model has within-session factors.

A matrix has a row for each Gaussian: its count, then its uncentred first-order sums.
"""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.systems.statistics import Alignment, Extractor, write_statistics


def run(ubm_or_jfa_dir: Path, data: Path, stats_wspecifier: str, *, alignment: Alignment, shard: Shard) -> None:
    source = DataDir(data, labelled=False)
    extractor = Extractor(JfaDir.read_or_ubm(ubm_or_jfa_dir, source), alignment)
    write_statistics(extractor, source, {key: [key] for key in source.utterances}, stats_wspecifier, shard)

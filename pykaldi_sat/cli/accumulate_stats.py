"""Write each utterance's statistics, compensated if the model has within-session factors.

A matrix has a row for each Gaussian: its count, then its uncentred first-order sums.
"""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.systems.statistics import Alignment, record_sources, write_shard


def run(
    ubm_or_jfa_dir: Path,
    data: Path,
    stats_wspecifier: str,
    *,
    alignment: Alignment,
    record_in: Annotated[Path | None, "directory in which the first job notes what the statistics are of"] = None,
    shard: Shard,
) -> None:
    source = DataDir(data, labelled=False)
    model = JfaDir.read_or_ubm(ubm_or_jfa_dir, source)
    write_shard(model, source, stats_wspecifier, alignment, shard)
    if record_in and shard.job == 1:
        record_sources(model, source, record_in, alignment)

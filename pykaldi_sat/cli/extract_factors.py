"""Write the speaker factors y of each utterance, as vectors for Kaldi's LDA and PLDA."""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.systems.factors import write_utterance_factors
from pykaldi_sat.systems.statistics import Alignment, StatsSource


def run(
    jfa_dir: Path,
    data: Path,
    factors_wspecifier: str,
    *,
    stats_dir: Path | None = None,
    alignment: Alignment,
    shard: Shard,
) -> None:
    model, source = JfaDir.read(jfa_dir), DataDir(data, labelled=False)
    write_utterance_factors(model, source, StatsSource(model, source, stats_dir, alignment), factors_wspecifier, shard)

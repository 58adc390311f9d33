"""Estimate each speaker's offset V y + d z from one session or many."""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.store.roster import Enrolment
from pykaldi_sat.systems.jfa_speakers import enrol_shard
from pykaldi_sat.systems.statistics import Alignment, StatsSource


def run(
    jfa_dir: Path,
    data: Path,
    model_dir: Path,
    *,
    enrolment: Enrolment,
    stats_dir: Path | None = None,
    alignment: Alignment,
    shard: Shard,
) -> None:
    model, source = JfaDir.read(jfa_dir), enrolment.open(data)
    enrol_shard(model, source, enrolment.per, StatsSource(model, source, stats_dir, alignment), model_dir, shard)

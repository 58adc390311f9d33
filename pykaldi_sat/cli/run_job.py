"""Run one job of a step. The step writes this command into a script beside its logs, for --cmd to launch."""

from pathlib import Path

from pykaldi_sat.jobs.launcher import run_submitted
from pykaldi_sat.jobs.shards import Shard


def run(stem: Path, *, shard: Shard) -> None:
    run_submitted(stem, shard)

"""Accumulate one EM pass of V (speaker), U (session) or d (residual)."""

from pathlib import Path

from pykaldi_sat.jfa.training import Part
from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.store.jfa_dir import JfaDir, write_accumulator
from pykaldi_sat.systems.jfa_training import Speakers, accumulate_shard


def run(
    part: Part, model_in: Path, data: Path, stats_dir: Path, accumulator_out: Path, *, speakers: Speakers, shard: Shard
) -> None:
    model = JfaDir.read(model_in.parent, model_in.name)
    write_accumulator(accumulator_out, accumulate_shard(model, part, data, stats_dir, speakers, shard))

"""Score one job's share of the trials against a pooled model (Matsui and Aikawa, eq. 7).

A single job writes <score-dir>/scores. After several, merge-scores does.
"""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.systems.compact_speakers import CompactScorer
from pykaldi_sat.systems.scoring_plan import ScoringOptions, ScoringPlan
from pykaldi_sat.systems.trial_scoring import score_shard


def run(
    model_dir: Path,
    pooled_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *,
    options: ScoringOptions,
    shard: Shard,
) -> None:
    plan = ScoringPlan(model_dir, data, trials, options)
    score_shard(plan, CompactScorer(plan, pooled_dir), score_dir, shard)

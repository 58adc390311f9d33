"""Score one job's share of the trials with JFA speaker models.

A single job writes <score-dir>/scores. After several, merge-scores does.
"""

from pathlib import Path

from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.systems.jfa_speakers import JfaScorer, JfaTests
from pykaldi_sat.systems.scoring_plan import ScoringOptions, ScoringPlan
from pykaldi_sat.systems.statistics import Alignment
from pykaldi_sat.systems.trial_scoring import score_shard


def run(
    model_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *,
    options: ScoringOptions,
    tests: JfaTests,
    alignment: Alignment,
    shard: Shard,
) -> None:
    plan = ScoringPlan(model_dir, data, trials, options)
    score_shard(plan, JfaScorer(plan, tests, alignment), score_dir, shard)

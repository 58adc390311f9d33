"""Score one job's share of the trials with JFA speaker models.

A single job writes <score-dir>/scores. After several, merge-scores does.
"""

from pathlib import Path

from pykaldi_sat.pipeline.jfa_speakers import JfaScorer, JfaTests
from pykaldi_sat.pipeline.jobs import Shard
from pykaldi_sat.pipeline.scoring_plan import ScoringOptions, ScoringPlan
from pykaldi_sat.pipeline.statistics import Alignment
from pykaldi_sat.pipeline.trial_scoring import score_shard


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

"""Score one job's share of the trials by the dot product of offsets and compensated statistics."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.pipeline.jfa_speakers import JfaScorer
from pykaldi_sat.pipeline.jobs import Shard
from pykaldi_sat.pipeline.statistics import Alignment
from pykaldi_sat.pipeline.trial_scoring import ScoringOptions, ScoringPlan, score_shard


def run(
    model_dir: Path,
    data: Path,
    trials: Path,
    score_dir: Path,
    *,
    options: ScoringOptions,
    test_jfa: Annotated[Path | None, "the JFA model whose U compensates the tests, if not the speakers' own"] = None,
    stats_dir: Annotated[Path | None, "the tests' statistics"] = None,
    cohort_stats: Annotated[Path | None, "the cohort's statistics"] = None,
    alignment: Alignment,
    shard: Shard,
) -> None:
    plan = ScoringPlan(model_dir, data, trials, options)
    score_shard(plan, JfaScorer(plan, test_jfa, stats_dir, cohort_stats, alignment), score_dir, shard)

"""Scoring a directory of compact speaker models against a pooled model."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.frames import FeatureSpec, FrameReader
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.gmm_files import decode_hmm
from pykaldi_sat.store.model_dir import own_table
from pykaldi_sat.store.speakers import Recording, Side
from pykaldi_sat.systems.compact import CompactScorer
from pykaldi_sat.systems.model_scoring import COMPONENT, ModelScoring
from pykaldi_sat.systems.sides import Source, as_sides


def score_compact(task: ModelScoring, pooled_dir: Path, prior_dir: Path | None = None) -> None:
    with task.step([pooled_dir, prior_dir]) as step:
        if step.is_done:
            return
        scorer = CompactScorer.of_models(task.model_dir, pooled_dir, prior_dir)
        table = own_table(task.model_dir, "models", decode_hmm)

        def rows_of(keys: Sequence[str]) -> Iterator[np.ndarray]:
            yield scorer.rows(table[key] for key in keys)

        def source_of(data: DataDir, _: bool) -> Source:
            return partial(_sides, scorer.spec, data)

        task.score(step, scorer, rows_of, source_of, [task.model_dir / "info.json", pooled_dir, prior_dir])


def _sides(spec: FeatureSpec, data: DataDir, units: Sequence[Unit]) -> Iterator[Side]:
    utterances = FrameReader(data, spec).read(key for unit in units for key in unit.utterances)
    return as_sides(units, (Recording("", len(own.frames), {COMPONENT: own.frames}) for own in utterances))

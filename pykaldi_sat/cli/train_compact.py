"""Train a compact model for each speaker, with a bias for each session (Matsui and Aikawa, eq. 3 to 6)."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.training import Floors, Shape
from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.store.roster import Enrolment
from pykaldi_sat.systems.compact_speakers import Recipe, Training, train_shard


def run(
    data: Path,
    model_dir: Path,
    *,
    enrolment: Enrolment,
    processing: Processing,
    shape: Shape,
    floors: Floors,
    training: Training,
    like: Annotated[Path | None, "train as the models in this directory were, whatever else is set"] = None,
    shard: Shard,
) -> None:
    recipe = Recipe.of(like) if like else Recipe(processing, shape, floors, training)
    train_shard(enrolment.open(data), enrolment.per, model_dir, recipe, shard)

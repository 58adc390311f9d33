"""Grow a first GMM or HMM on a sample of a data directory, and record its features in a model directory."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.training import Floors, Shape
from pykaldi_sat.store.model_dir import write_hmm
from pykaldi_sat.systems.background import Source, initialise


def run(
    data: Path,
    model_dir: Path,
    model_out: str,
    *,
    processing: Processing,
    shape: Shape,
    floors: Floors,
    source: Source,
    init_frames: Annotated[int, "frames in the sample"] = 600_000,
    init_iters: Annotated[int, "EM steps on parts of the sample after each doubling"] = 15,
) -> None:
    write_hmm(model_out, initialise(data, model_dir, processing, source, shape, floors, init_frames, init_iters))

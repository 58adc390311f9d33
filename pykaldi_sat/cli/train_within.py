"""Add the within-session subspace U_W to a JFA model (Vogt et al., section 4.3)."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.store.jfa_dir import JfaDir, write_jfa
from pykaldi_sat.systems.jfa_training import train_within
from pykaldi_sat.systems.statistics import Alignment


def run(
    model_in: Path,
    data: Path,
    model_out: Path,
    *,
    alignment: Alignment,
    within_rank: Annotated[int, "within-session factors"] = 10,
    num_iters: Annotated[int, "EM passes"] = 6,
    within_frames: Annotated[int, "frames to train on"] = 300_000,
    utt2session: Path | None = None,
) -> None:
    model = JfaDir.read(model_in.parent, model_in.name)
    write_jfa(
        model_out, train_within(model, DataDir(data, utt2session), alignment, within_rank, num_iters, within_frames)
    )

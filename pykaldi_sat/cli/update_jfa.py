"""Sum accumulators and estimate one part of a JFA model, with a minimum-divergence step."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jfa.training import Part
from pykaldi_sat.store.jfa_dir import JfaDir, write_jfa
from pykaldi_sat.systems.jfa_training import update_from_files


def run(
    part: Part,
    model_in: Path,
    model_out: Path,
    *accumulators: Path,
    tied: Annotated[bool, "make U one bias for all Gaussians"] = False,
) -> None:
    write_jfa(model_out, update_from_files(JfaDir.read(model_in.parent, model_in.name).jfa, part, accumulators, tied))

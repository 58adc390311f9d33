"""Start a JFA directory from a UBM, or from another JFA model of which some parts are to be trained again."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.jfa.training import Ranks
from pykaldi_sat.store.jfa_dir import write_jfa
from pykaldi_sat.systems.jfa_training import Speakers, initialise
from pykaldi_sat.systems.statistics import Alignment


def run(
    base_dir: Path,
    data: Path,
    jfa_dir: Path,
    model_out: Path,
    *,
    ranks: Ranks,
    speakers: Speakers,
    relevance: Annotated[float, "d is what MAP adaptation with this relevance factor would use"] = 8.0,
    shrinkage: Annotated[float | None, "infer all factors jointly, with this prior variance"] = None,
    alignment: Alignment,
    parts: Annotated[str, "the subspaces to start afresh"] = "speaker session",
    stats_dir: Annotated[Path | None, "the statistics that will train it"] = None,
) -> None:
    write_jfa(
        model_out,
        initialise(base_dir, data, jfa_dir, stats_dir, speakers, ranks, relevance, shrinkage, alignment, parts.split()),
    )

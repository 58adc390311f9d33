"""Train a whole system, and write it as one folder that needs neither the data nor conf/."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pykaldi_sat.groups import flattened
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.systems.definitions import DEFAULT_SYSTEM, Catalogue
from pykaldi_sat.systems.training import Workplace, train_system


def run(
    train_data: Path,
    system_folder: Path,
    *,
    system: Annotated[str, "its name in conf/systems/"] = DEFAULT_SYSTEM,
    extractor: Annotated[Path | None, "a speaker network in ONNX, for neural and best_neural"] = None,
    catalogue: Catalogue,
    place: Workplace,
    jobs: Jobs,
) -> None:
    if extractor:
        catalogue = replace(catalogue, set=(*catalogue.set, f"extractor={extractor}"))
    definition = catalogue.define(system)
    catalogue.check([definition], ["system", *flattened(catalogue), *flattened(place), *flattened(jobs)])
    train_system(definition, catalogue, train_data, system_folder, place, jobs)

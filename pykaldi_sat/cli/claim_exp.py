"""Check the settings of a run, and make sure that it will overwrite neither the user's files nor another run's."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.experiment import Experiment
from pykaldi_sat.experiments.ownership import claim


def run(
    exp: Path,
    protocol: Path,
    *inputs: Path | None,
    experiment: Experiment,
    makes_protocol: Annotated[bool, "the run writes the protocol too"] = False,
    script_options: Annotated[str, "what else a --config may set"] = "",
    lock: Annotated[int, "an open file descriptor to lock for as long as the run lasts"] = 0,
) -> None:
    experiment.catalogue.check(experiment.definitions, script_options.split())
    given = [path for path in inputs if path]
    if makes_protocol:
        claim(exp, [*experiment.folders(), protocol.name], given, lock)
    else:
        claim(exp, experiment.folders(), [protocol, *protocol.glob("data/*"), *protocol.glob("trials/*")], lock)

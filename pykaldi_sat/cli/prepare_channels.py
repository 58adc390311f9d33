"""Write a protocol that repeats one condition of yours through other microphones, noises, rooms and lines."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.corpus.augmentation import Sources
from pykaldi_sat.experiments.channel_protocol import write_channel_protocol
from pykaldi_sat.jobs.launcher import Jobs


def run(
    protocol: Path,
    new_protocol: Path,
    *,
    condition: Annotated[str, "the one to repeat; unset, the first"] = "",
    sources: Sources,
    jobs: Jobs,
) -> None:
    write_channel_protocol(protocol, new_protocol, condition, sources, jobs)

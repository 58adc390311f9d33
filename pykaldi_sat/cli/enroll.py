"""Add audio files to a speakers folder, each as a session of one speaker."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from pykaldi_sat.api.system import System
from pykaldi_sat.cli._answers import Channel

log = logging.getLogger(__name__)


def run(
    system: Path,
    speakers: Path,
    name: str,
    *audio: Path,
    sex: Annotated[Literal["m", "f"] | None, "for systems that choose their cohort by it"] = None,
    channel: Channel = None,
) -> None:
    sessions = System.load(system).speakers(speakers).enroll(name, *audio, sex=sex, channel=channel)
    log.info("%s has %d session(s) in %s", name, sessions, speakers)

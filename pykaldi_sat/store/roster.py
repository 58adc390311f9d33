"""The `speakers` table of a model directory: what scoring must know of each model beside its parameters."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.data_dir import DataDir, Per, Unit
from pykaldi_sat.kaldi.text import read_map, split_fields, write_map

log = logging.getLogger(__name__)

UNKNOWN_SEX = "-"


@dataclass(frozen=True)
class Enrolment:
    per: Annotated[Per, "what gets a model of its own"] = "speaker"
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None

    def open(self, data: Path) -> DataDir:
        return DataDir(data, self.utt2session, labelled=self.per == "speaker")


@dataclass(frozen=True)
class Enrolled:
    num_frames: int  # without any, there is no model
    sex: str
    person: str


def check_name(name: str) -> None:
    require(isinstance(name, str), f"a speaker's name must be text, not {type(name).__name__}")
    require(name.split() == [name], f"'{name}' cannot name a speaker; give one word, such as ada_lovelace")


def write_enrolled(path: Path, roster: Mapping[str, Enrolled]) -> None:
    write_map(path, {key: f"{own.num_frames} {own.sex} {own.person}" for key, own in roster.items()})


def enrolled_as(data: DataDir, speaker: str, num_frames: int) -> Enrolled:
    return Enrolled(num_frames, data.sexes.get(speaker, UNKNOWN_SEX), data.people[speaker])


def write_roster(path: Path, data: DataDir, units: Mapping[str, Unit], num_frames: Mapping[str, int]) -> None:
    write_enrolled(path, {key: enrolled_as(data, units[key].speaker, count) for key, count in num_frames.items()})
    report_silent(data, num_frames)


def report_silent(data: DataDir, num_frames: Mapping[str, int]) -> None:
    silent = [key for key, count in num_frames.items() if not count]
    if silent:
        log.warning("%d speaker(s) of %s have no speech and get no model, first %s", len(silent), data.path, silent[0])
    log.info("done %d models, skipped %d", len(num_frames) - len(silent), len(silent))


def read_roster(model_dir: Path) -> dict[str, Enrolled]:
    rows = {key: split_fields(value) for key, value in read_map(model_dir / "speakers").items()}
    try:
        return {key: Enrolled(int(frames), sex, person) for key, (frames, sex, person) in rows.items()}
    except ValueError:
        raise InputError(f"{model_dir}/speakers is damaged; enrol the speakers again") from None

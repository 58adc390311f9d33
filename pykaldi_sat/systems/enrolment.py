"""Adding sessions to a speakers folder, and scoring trials against it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.store import speakers
from pykaldi_sat.store.roster import UNKNOWN_SEX, Enrolled, Enrolment, enrolled_as, report_silent
from pykaldi_sat.store.speakers import Models, Side, Writer
from pykaldi_sat.store.system_folder import MANIFEST, read_manifest
from pykaldi_sat.systems.folder import StoredSystem, load_system
from pykaldi_sat.systems.sides import Source, frames_in, joined, side_batches
from pykaldi_sat.systems.system import System
from pykaldi_sat.systems.trial_scoring import TestSide, TrialList, score_outputs, score_trials


@dataclass(frozen=True)
class Hearing:
    """How a system takes a data directory."""

    given_features: Annotated[bool, "use the data's feats.scp and vad.scp, not the system's own analysis"] = False
    boundaries: Annotated[str | None, "ctm:FILE or ali:RSPECIFIER, for a system that was trained on phones"] = None

    def source(self, system: System, data: DataDir) -> Source:
        return partial(system.hear_data, data, prefer_tables=self.given_features, boundaries=self.boundaries)

    def inputs(self, system_dir: Path, data: Path) -> list[object]:
        """What the result depends on, for a `Step`."""
        read_manifest(system_dir, verify=False)
        return [system_dir / MANIFEST, data, DataDir(data).tables("wav.scp"), self]


class Request(NamedTuple):
    """One trial list to score."""

    speakers_dir: Path
    trials: Path
    score_dir: Path


class Speaker(NamedTuple):
    name: str
    sessions: Side
    labels: Enrolled


def known_speaker(writer: Writer, name: str, labels: Enrolled) -> Speaker:
    """What the folder has of them. A sex that was given once is kept."""
    sex = labels.sex if labels.sex != UNKNOWN_SEX else writer.sex(name) or UNKNOWN_SEX
    return Speaker(name, writer.sessions(name), replace(labels, sex=sex))


def with_sessions(
    system: StoredSystem, additions: Iterable[tuple[Speaker, Side]]
) -> Iterator[tuple[Speaker, np.ndarray]]:
    """Each speaker with the added sessions, and the model that enrolling on all of them at once gives."""
    for batch in side_batches((known, joined(known.sessions, added)) for known, added in additions):
        updated = [Speaker(own.name, side, replace(own.labels, num_frames=frames_in(side))) for own, side in batch]
        yield from zip(updated, _models(system, updated), strict=True)


def enroll_system(
    system_dir: Path, data_path: Path, folder: Path, enrolment: Enrolment, hearing: Hearing, afresh: bool, jobs: Jobs
) -> None:
    """Adds every session of the data to the speakers folder, all or none."""
    inputs = [*hearing.inputs(system_dir, data_path), enrolment, afresh]
    with Step("enroll_system", folder, jobs, inputs, [folder / speakers.FILE], keep_outputs=True) as step:
        if step.is_done:
            return
        stored, data = load_system(system_dir), enrolment.open(data_path)
        units, frames = data.units(enrolment.per), {}
        with stored.speakers(folder).writing(afresh) as writer:
            known = [known_speaker(writer, name, enrolled_as(data, unit.speaker, 0)) for name, unit in units.items()]
            task = partial(_enrol_shard, stored, hearing.source(stored.system, data), known, units)
            for speaker, model in step.stream("enroll", task):
                writer.put(*speaker, model)
                frames[speaker.name] = speaker.labels.num_frames
        report_silent(data, frames)


def score_system(
    system_dir: Path, data_path: Path, requests: Sequence[Request], side: TestSide, hearing: Hearing, jobs: Jobs
) -> None:
    """Writes the scores of each request that does not have them yet. The data is heard once for all."""
    by_directory = {own.score_dir.resolve(): own for own in requests}
    require(len(by_directory) == len(requests), "two trial lists have the same score directory; give each its own")
    with ExitStack() as held:
        pending, shared = {}, [*hearing.inputs(system_dir, data_path), side]
        for _, own in sorted(by_directory.items()):  # so that two processes never wait for each other's locks
            inputs = [*shared, speakers.SpeakersFolder(own.speakers_dir).revision(), own.trials]
            step = held.enter_context(Step("score_system", own.score_dir, jobs, inputs, score_outputs(own.score_dir)))
            if not step.is_done:
                pending[own] = step
        if not pending:
            return
        stored = load_system(system_dir)
        system, side = stored.system, _with_default_unit(side, stored)
        folders = [stored.speakers(own.speakers_dir) for own in pending]
        lists = [
            TrialList(own.trials, folder.summary(), folder.path, data_path, side, own.score_dir)
            for own, folder in zip(pending, folders, strict=True)
        ]
        models = Models.joined(
            [folder.models(system.model_type, own.models)[1] for own, folder in zip(lists, folders, strict=True)]
        )
        score_trials(system, models, lists, hearing.source(system, lists[0].data), next(iter(pending.values())))


def _with_default_unit(side: TestSide, stored: StoredSystem) -> TestSide:
    return replace(side, per=side.per or next(iter(stored.settings.values())).per)


def _enrol_shard(
    system: StoredSystem, source: Source, known: Sequence[Speaker], units: Mapping[str, Unit], shard: Shard
) -> Iterator[tuple[Speaker, np.ndarray]]:
    own = shard.of(known)
    return with_sessions(system, zip(with_progress(own), source([units[name] for name, _, _ in own]), strict=True))


def _models(system: StoredSystem, batch: Sequence[Speaker]) -> np.ndarray:
    try:
        return system.enrol([own.sessions for own in batch], [own.labels for own in batch]).table
    except InputError as error:
        for speaker in batch if len(batch) > 1 else ():  # the slow way, to name the speaker
            _models(system, [speaker])
        raise InputError(f"{batch[0].name}: {error}") from None

"""Training a JFA model over parallel jobs."""

import logging
import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pykaldi_sat.errors import require
from pykaldi_sat.jfa import training
from pykaldi_sat.jfa.joint import JointJfa
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.training import Part, Ranks
from pykaldi_sat.jobs.shards import Shard, batched, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.store.jfa_dir import KIND, JfaDir, add_accumulator
from pykaldi_sat.store.model_dir import Info
from pykaldi_sat.systems import statistics
from pykaldi_sat.systems.statistics import Alignment, FrameAligner, StatsSource, unit_batches

log = logging.getLogger(__name__)

_FRAMES_A_SESSION = 4000  # U_W learns more from the start of many sessions than from the whole of a few


@dataclass(frozen=True)
class Speakers:
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None
    held_out: Annotated[float, "share of the speakers that train d and nothing else"] = 0.0

    def __post_init__(self) -> None:
        require(0 <= self.held_out < 1, "--held-out must be at least 0 and below 1")

    def teaching(self, data: DataDir, part: Part) -> list[Unit]:
        """Copies of one person fall on the same side."""
        people = sorted(set(data.people.values()), key=lambda person: (zlib.crc32(to_bytes(person)), person))
        apart = set(people[: max(1, round(self.held_out * len(people))) if self.held_out else 0])
        units = data.units("speaker").values()
        chosen = [unit for unit in units if (data.people[unit.speaker] in apart) == (part == "residual")]
        require(chosen, f"--held-out leaves no speaker of {data.path} to train the {part} part; change it")
        return chosen


def initialise(
    base_dir: Path,
    data_path: Path,
    directory: Path,
    stats_dir: Path | None,
    speakers: Speakers,
    ranks: Ranks,
    relevance: float,
    shrinkage: float | None,
    alignment: Alignment,
    parts: Sequence[str],
) -> Jfa:
    """The named parts start afresh, and the rest comes from `base_dir`, a UBM or an earlier JFA model."""
    require(relevance > 0, "--relevance must be positive")
    data = DataDir(data_path, speakers.utt2session)
    base = JfaDir.read_or_ubm(base_dir, data, relevance)
    if stats_dir:
        StatsSource(base, data, stats_dir, alignment)  # they must be the base's own
    aligned = Info.read(stats_dir, statistics.KIND).details["alignment"] if stats_dir else alignment.of(base)
    base.copy_ubm_to(directory, KIND, alignment=aligned)
    jfa = JointJfa.of(base.jfa, shrinkage) if shrinkage else base.jfa
    session_counts = [len(unit.sessions) for unit in speakers.teaching(data, "speaker")]
    jfa = training.with_random_subspaces(jfa, ranks, session_counts, parts)
    log.info(
        "done: %d speaker and %d session factors, %d speakers", jfa.speaker.rank, jfa.session.rank, len(session_counts)
    )
    return jfa


def accumulate_shard(
    model: JfaDir, part: Part, data_path: Path, stats_dir: Path, speakers: Speakers, shard: Shard
) -> training.JfaAccumulator:
    data = DataDir(data_path, speakers.utt2session)
    units = shard.of([unit for unit in speakers.teaching(data, part) if training.teaches(part, len(unit.sessions))])
    batches = unit_batches(units)
    stats = StatsSource(model, data, stats_dir, Alignment(), for_training=True).read(batches)
    accumulator = training.accumulate(model.jfa, part, (s for _, s in zip(with_progress(batches), stats, strict=True)))
    log.info("done %d speakers, skipped 0", len(units))
    return accumulator


def update_from_files(jfa: Jfa, part: Part, paths: Sequence[Path], tied: bool) -> Jfa:
    total = training.empty_accumulator(jfa, part)
    for path in paths:
        add_accumulator(path, total)
    return training.update(jfa, part, total, tied)


def train_within(model: JfaDir, data: DataDir, options: Alignment, rank: int, iterations: int, most_frames: int) -> Jfa:
    """On a sample of sessions that fits in memory, as the paper trains on a hundred."""
    require(options.boundaries, "--boundaries must say how to segment the sessions")
    sessions = list(data.units("session").values())
    sessions = random.Random(0).sample(sessions, len(sessions))
    aligner = FrameAligner(model, data, [key for unit in sessions for key in unit.utterances], options, segmented=True)
    batches, total = [], 0
    for unit in sessions:
        start = next(batched(aligner.reader.read(unit.utterances), lambda u: len(u.frames), _FRAMES_A_SESSION))
        if frames := sum(len(utterance.frames) for utterance in start):
            labels = [utterance.labels for utterance in start if utterance.labels is not None]
            batches.append(aligner.align(start).centred_segments(model.jfa, labels))
            total += frames
        if total >= most_frames:
            break
    jfa = training.train_within(model.jfa, batches, rank, iterations)
    replace(model.info, details=model.info.details | {"boundaries": options.boundaries}).write(model.path)
    log.info("done %d frames of %d sessions", total, len(batches))
    return jfa

"""Scoring a trial list over parallel jobs, in dense blocks of models against tests."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.jobs.launcher import Launcher
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Per, Unit
from pykaldi_sat.kaldi.text import write_json, write_map
from pykaldi_sat.kaldi.trials import Trials, plain_key, read_trials, write_scores
from pykaldi_sat.scoring.blocks import dense_blocks
from pykaldi_sat.store.speakers import Models
from pykaldi_sat.systems.sides import Source, frames_in, side_batches
from pykaldi_sat.systems.system import NEUTRAL_SCORE, System

log = logging.getLogger(__name__)

FRAME_TABLES = ("model2num_frames", "test2num_frames")  # beside the scores, for calibration
ORIGIN = "scores.json"  # beside the scores: what made them
_TESTS_A_BLOCK = 256


@dataclass(frozen=True)
class TestSide:
    per: Annotated[Per | None, "what a trial's second key names; unset, an utterance or as the system says"] = None
    utt2session: Annotated[Path | None, "the test sessions, if not the data directory's"] = None


class TrialList:
    """Trials whose every key is known: models among `enrolled`, which `model_dir` holds, and tests in `data`."""

    def __init__(self, path: Path, enrolled: Collection[str], model_dir: Path, data: Path, side: TestSide) -> None:
        self.trials = read_trials(path)
        self.data = DataDir(data, side.utt2session, labelled=side.per == "speaker")
        units = self.data.units(side.per or "utterance")
        self.models = resolve_keys(self.trials, self.trials.models, enrolled, "model", model_dir)
        self.tests = [units[key] for key in resolve_keys(self.trials, self.trials.tests, units, "test", data)]


def unknown_keys(keys: Sequence[str], known: Collection[str]) -> list[str]:
    return [key for key in keys if key not in known and plain_key(key) not in known]


def resolve_keys(trials: Trials, keys: Sequence[str], known: Collection[str], role: str, source: Path) -> list[str]:
    """The keys as `source` has them. VoxCeleb's lists name files where Kaldi's data has keys."""
    if unknown := unknown_keys(keys, known):
        raise InputError(
            f"{trials.source} names {len(unknown)} {role}(s) that {source} lacks, first {unknown[0]};"
            " add them there or remove their trials"
        )
    return [key if key in known else plain_key(key) for key in keys]


def score_outputs(directory: Path) -> list[Path]:
    return [directory / name for name in ("scores", "scores.raw", ORIGIN, *FRAME_TABLES)]


def score_trials(
    system: System, models: Models, listed: TrialList, source: Source, directory: Path, launcher: Launcher
) -> None:
    """Writes `scores` in trial order, and the files that go with it. `models` are those of the trials, in order."""
    trials = listed.trials
    for name in ("metrics.json", "det.png"):
        (directory / name).unlink(missing_ok=True)
    require(
        any(model.num_frames for model in models.roster),
        f"no model of {trials.source} has speech; check the enrolment audio and its VAD",
    )
    by_test = np.split(np.argsort(trials.test_ids, kind="stable"), np.bincount(trials.test_ids).cumsum()[:-1])
    wanted = [trials.model_ids[own] for own in by_test]
    blocks = _blocks(system, listed, wanted, launcher.jobs.nj)
    final, raw, test_frames = np.empty(len(trials)), np.empty(len(trials), np.float32), np.empty(len(by_test), int)
    task = partial(_score_blocks, system, models, source, listed.tests, wanted, blocks)
    for tests, frames, scores in launcher.stream("score", task):
        own = np.concatenate([by_test[test] for test in tests])
        test_frames[tests], (final[own], raw[own]) = frames, scores

    model_frames = np.array([model.num_frames for model in models.roster])
    if len(silent := np.flatnonzero((model_frames == 0)[trials.model_ids] | (test_frames == 0)[trials.test_ids])):
        first = trials.name(silent[0])
        log.warning("%d trial(s) have no speech on one side and score %g, first %s", len(silent), NEUTRAL_SCORE, first)
    for name, keys, counts in zip(
        FRAME_TABLES, (trials.models, trials.tests), (model_frames, test_frames), strict=True
    ):
        write_map(directory / name, dict(zip(keys, counts, strict=True)))
    write_json(directory / ORIGIN, {"scores": _origin(system, False), "scores.raw": _origin(system, True)})
    if not system.calibration and any(part.cohort for part in system.components.values()):
        write_scores(directory / "scores.raw", trials, raw)
    write_scores(directory / "scores", trials, final)


def _origin(system: System, is_raw: bool) -> list[dict[str, object]]:
    """What a calibration of these scores depends on. Only a whole system, which has analyses, has real names."""
    return [
        {
            **({"system": name} if system.analyses else {}),
            **part.scorer.summary,
            "norm": part.cohort.settings.norm if part.cohort and not is_raw else "none",
            "calibrated": bool(system.calibration),
        }
        for name, part in system.components.items()
    ]


def _blocks(
    system: System, listed: TrialList, wanted: Sequence[np.ndarray], num_jobs: int
) -> list[tuple[np.ndarray, list[int]]]:
    """Tests go in the order of their keys, which keeps those of one recording together."""
    order = sorted(range(len(wanted)), key=listed.trials.tests.__getitem__)
    size = min(_TESTS_A_BLOCK, 1 + len(order) // (4 * num_jobs)) if num_jobs > 1 else _TESTS_A_BLOCK
    density = max(part.scorer.least_density for part in system.components.values())
    blocks = dense_blocks([wanted[test] for test in order], len(listed.trials.models), size, density)
    return [(rows, [order[place] for place in places]) for rows, places in blocks]


def _score_blocks(
    system: System,
    models: Models,
    source: Source,
    units: Sequence[Unit],
    wanted: Sequence[np.ndarray],
    blocks: Sequence[tuple[np.ndarray, list[int]]],
    shard: Shard,
) -> Iterator[tuple[list[int], list[int], np.ndarray]]:
    """For each batch of tests: their numbers, their frames, and the final and raw scores (2, N) of their trials."""
    blocks = shard.of(blocks)
    sides = source([units[test] for _, tests in blocks for test in tests])
    for rows, block_tests in with_progress(blocks):
        speakers = models[rows]
        for batch in side_batches(zip(block_tests, sides, strict=False)):
            tests = [test for test, _ in batch]
            scores = system.score(speakers, [side for _, side in batch])
            places = rows.searchsorted(np.concatenate([wanted[test] for test in tests]))
            columns = np.arange(len(tests)).repeat([len(wanted[test]) for test in tests])
            yield (
                tests,
                [frames_in(side) for _, side in batch],
                np.stack([scores.final, scores.raw])[:, places, columns],
            )
    next(sides, None)  # lets a pipe behind the source finish, and report a failure
    log.info("done %d tests, skipped 0", sum(len(tests) for _, tests in blocks))

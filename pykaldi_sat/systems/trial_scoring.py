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
    """Trials whose every key is known: models among `enrolled`, which `model_dir` holds, and tests in `data`.

    Their scores go into `directory`.
    """

    def __init__(
        self, path: Path, enrolled: Collection[str], model_dir: Path, data: Path, side: TestSide, directory: Path
    ) -> None:
        self.trials, self.directory = read_trials(path), directory
        self.data = DataDir(data, side.utt2session, labelled=side.per == "speaker")
        self.units = self.data.units(side.per or "utterance")
        self.models = resolve_keys(self.trials, self.trials.models, enrolled, "model", model_dir)
        self.tests = resolve_keys(self.trials, self.trials.tests, self.units, "test", data)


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
    system: System, models: Models, lists: Sequence[TrialList], source: Source, launcher: Launcher
) -> None:
    """Writes each list's `scores` in trial order, and the files that go with it.

    `models` are those of each list in turn. The lists are of one data directory, and each test is heard once for all.
    """
    model_starts = np.cumsum([0, *(len(own.models) for own in lists)])
    model_frames = np.split(np.array([model.num_frames for model in models.roster]), model_starts[1:-1])
    for listed, frames in zip(lists, model_frames, strict=True):
        for name in ("metrics.json", "det.png"):
            (listed.directory / name).unlink(missing_ok=True)
        require(frames.any(), f"no model of {listed.trials.source} has speech; check the enrolment audio and its VAD")

    keys = sorted({key for own in lists for key in own.tests})  # which keeps the tests of one recording together
    numbers = {key: number for number, key in enumerate(keys)}
    tests = [np.array([numbers[key] for key in own.tests], np.int32) for own in lists]
    by_test, wanted = _by_test([own.trials for own in lists], model_starts, tests)
    ends = np.cumsum([len(own.trials) for own in lists])
    final, raw, test_frames = np.empty(ends[-1]), np.empty(ends[-1], np.float32), np.empty(len(keys), int)
    units, blocks = [lists[0].units[key] for key in keys], _blocks(system, len(models), wanted, launcher.jobs.nj)
    task = partial(_score_blocks, system, models, source, units, wanted, blocks)
    for batch, counts, scores in launcher.stream("score", task):
        places = np.concatenate([by_test[test] for test in batch])
        test_frames[batch], (final[places], raw[places]) = counts, scores

    for listed, end, of_models, own in zip(lists, ends, model_frames, tests, strict=True):
        part = slice(end - len(listed.trials), end)
        _write_results(system, listed, final[part], raw[part], of_models, test_frames[own])


def _by_test(
    lists: Sequence[Trials], model_starts: np.ndarray, tests: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each test: the places of its trials in the `lists` end to end, and the rows of their models."""
    test_ids = np.concatenate([numbers[own.test_ids] for own, numbers in zip(lists, tests, strict=True)])
    model_ids = np.concatenate([own.model_ids + int(start) for own, start in zip(lists, model_starts, strict=False)])
    places = np.split(np.argsort(test_ids, kind="stable"), np.bincount(test_ids).cumsum()[:-1])
    return places, [model_ids[own] for own in places]


def _write_results(
    system: System,
    listed: TrialList,
    final: np.ndarray,
    raw: np.ndarray,
    model_frames: np.ndarray,
    test_frames: np.ndarray,
) -> None:
    trials, directory = listed.trials, listed.directory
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
    system: System, num_models: int, wanted: Sequence[np.ndarray], num_jobs: int
) -> list[tuple[np.ndarray, list[int]]]:
    size = min(_TESTS_A_BLOCK, 1 + len(wanted) // (4 * num_jobs)) if num_jobs > 1 else _TESTS_A_BLOCK
    density = max(part.scorer.least_density for part in system.components.values())
    return list(dense_blocks(wanted, num_models, size, density))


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
    rows, speakers = np.arange(len(models)), models
    for block_rows, block_tests in with_progress(blocks):
        if not np.array_equal(block_rows, rows):
            rows, speakers = block_rows, models[block_rows]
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

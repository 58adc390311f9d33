"""Training and applying a fusion over score files, ours or any in Kaldi's form."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.encoding import decoding, encoding
from pykaldi_sat.kaldi.records import decode_record, encode_record
from pykaldi_sat.kaldi.text import read_json, read_map, write_json
from pykaldi_sat.kaldi.trials import Trials, read_scores, read_trials, write_scores
from pykaldi_sat.scoring.calibration import Fusion, train_fusion
from pykaldi_sat.scoring.metrics import Detection
from pykaldi_sat.systems.system import NEUTRAL_SCORE
from pykaldi_sat.systems.trial_scoring import FRAME_TABLES, ORIGIN

log = logging.getLogger(__name__)

_MODEL, _INPUTS = "final.fusion", "inputs.json"
_FEWEST_TO_COMPARE = 50  # scores; fewer say little of their scale
_FARTHEST = 2.0  # see `_distance`: a factor of seven in spread, or a shift of six deviations
_CLEARLY_NEARER = 0.5


@dataclass(frozen=True)
class FusionTraining:
    prior: Annotated[float, "the target prior at which calibration matters most"] = 0.5
    durations: Annotated[bool, "let the weights follow the durations, where they are known"] = True


@dataclass(frozen=True)
class Scored:
    trials: Trials
    files: list[Path]
    scores: np.ndarray  # (N, systems)
    frames: np.ndarray | None  # (N, 2) voiced, of the model and the test

    @classmethod
    def read(cls, trials_path: Path, files: list[Path]) -> Scored:
        """Durations come from the first score file that has our tables of them beside it."""
        trials = read_trials(trials_path)
        scores = np.column_stack([read_scores(path, trials) for path in files])
        folders = (path.parent for path in files if all((path.parent / name).exists() for name in FRAME_TABLES))
        if (folder := next(folders, None)) is None:
            return cls(trials, files, scores, None)
        sides = zip(FRAME_TABLES, (trials.models, trials.tests), (trials.model_ids, trials.test_ids), strict=True)
        frames = np.column_stack([_frames(folder / name, keys)[ids] for name, keys, ids in sides])
        return cls(trials, files, scores, frames)

    @property
    def has_speech(self) -> np.ndarray:
        return np.ones(len(self.trials), bool) if self.frames is None else self.frames.min(axis=1) > 0

    def profiles(self) -> list[dict[str, Any]]:
        """For each file, what made it if that is recorded, and where its scores lie."""
        scores = self.scores[self.has_speech] if self.has_speech.any() else self.scores
        return [
            {"origin": _origin(path), "count": len(own), "mean": own.mean(), "deviation": own.std() or 1.0}
            for path, own in zip(self.files, scores.T, strict=True)
        ]


def write_fusion(path: Path, fusion: Fusion) -> None:
    with encoding(path) as encoder:
        encode_record(encoder, "SatFusion", {"Weights": fusion.weights, "FrameRange": fusion.frame_range})


def read_fusion(path: Path) -> Fusion:
    with decoding(path) as decoder:
        record = decode_record(decoder, "SatFusion")
    return Fusion(record["Weights"], record["FrameRange"])


def train_score_fusion(
    trials: Path, directory: Path, scores: Sequence[Path], settings: FusionTraining, jobs: Jobs
) -> None:
    """Writes final.fusion, and a record of the scores that it is for. `scores` are files, or their directories."""
    files = _score_files(scores)
    outputs = [directory / _MODEL, directory / _INPUTS]
    with Step("train_fusion", directory, jobs, [trials, *_with_tables(files), settings], outputs) as step:
        if not step.is_done:
            step.once("train", partial(_train, trials, files, directory, settings))


def apply_score_fusion(
    fusion_dir: Path, trials: Path, directory: Path, scores: Sequence[Path], check: bool, jobs: Jobs
) -> None:
    """Writes `directory/scores`. With `check`, the files must be of the systems that trained the fusion, in order."""
    files, model = _score_files(scores), fusion_dir / _MODEL
    with Step(
        "apply_fusion", directory, jobs, [model, trials, *_with_tables(files), check], [directory / "scores"]
    ) as step:
        if not step.is_done:
            step.once("apply", partial(_apply, fusion_dir, trials, files, directory, check))


def _train(trials: Path, files: list[Path], directory: Path, settings: FusionTraining) -> None:
    scored = Scored.read(trials, files)
    kept = scored.has_speech
    values, is_target = scored.scores[kept], scored.trials.is_target[kept]
    frames = scored.frames[kept] if settings.durations and scored.frames is not None else None
    fusion = train_fusion(values, is_target, frames, settings.prior)
    write_json(directory / _INPUTS, {"scores": scored.profiles()})
    write_fusion(directory / _MODEL, fusion)
    cllr = Detection.of(fusion.apply(values, frames), is_target).cllr
    log.info("done %d trials, skipped %d without speech: Cllr %.4f", kept.sum(), (~kept).sum(), cllr)


def _apply(fusion_dir: Path, trials: Path, files: list[Path], directory: Path, check: bool) -> None:
    model = fusion_dir / _MODEL
    for name in ("metrics.json", "det.png", ORIGIN):
        (directory / name).unlink(missing_ok=True)
    fusion, scored = read_fusion(model), Scored.read(trials, files)
    require(
        len(fusion.weights) - 1 == len(files),
        f"{model} fuses {len(fusion.weights) - 1} system(s) but {len(files)} are given; give the same ones",
    )
    require(
        scored.frames is not None or not fusion.uses_durations,
        f"{model} needs durations; put {' and '.join(FRAME_TABLES)} beside the scores, or train it without",
    )
    if check and (fusion_dir / _INPUTS).exists():
        _check_alike(read_json(fusion_dir / _INPUTS)["scores"], scored)
    fused = np.where(scored.has_speech, fusion.apply(scored.scores, scored.frames), NEUTRAL_SCORE)
    write_scores(directory / "scores", scored.trials, fused)


def _score_files(scores: Sequence[Path]) -> list[Path]:
    return [path / "scores" if path.is_dir() else path for path in scores]


def _with_tables(files: Sequence[Path]) -> list[Path]:
    beside = (path.parent / name for path in files for name in (*FRAME_TABLES, ORIGIN))
    return [*files, *filter(Path.exists, beside)]


def _frames(path: Path, keys: Sequence[str]) -> np.ndarray:
    table = read_map(path)
    for key in keys:
        if not table.get(key, "").isdecimal():
            raise InputError(f"{path} has no count of frames for {key}; add it")
    return np.array([int(table[key]) for key in keys])


def _origin(path: Path) -> list[dict[str, Any]] | None:
    record = read_json(path.parent / ORIGIN) if (path.parent / ORIGIN).exists() else {}
    return record.get(path.name)


def _check_alike(trained: Sequence[dict[str, Any]], scored: Scored) -> None:
    """By what made the scores where that tells them apart, and otherwise by their scale."""
    given = scored.profiles()
    cure = "give the systems that it was trained on, in that order, or pass --check false"
    for number, (path, then, now) in enumerate(zip(scored.files, trained, given, strict=True), 1):
        problem, farthest = f"{path} is not like score file {number} of the fusion's training", _FARTHEST
        rivals = trained
        if then["origin"] and now["origin"]:
            differences = _differences(then["origin"], now["origin"])
            require(not differences, f"{problem} ({', '.join(differences[:3])}); {cure}")
            rivals = [own for own in trained if own["origin"] and not _differences(own["origin"], now["origin"])]
            farthest = np.inf
        if now["count"] >= _FEWEST_TO_COMPARE:
            nearest, own = min(_distance(other, now) for other in rivals), _distance(then, now)
            scales = " against ".join(f"{side['mean']:.3g} ± {side['deviation']:.3g}" for side in (now, then))
            require(own < min(farthest, 2 * nearest + _CLEARLY_NEARER), f"{problem} ({scales}); {cure}")


def _differences(then: Sequence[dict[str, Any]], now: Sequence[dict[str, Any]]) -> list[str]:
    """Between two origins, in what both record."""
    if len(then) != len(now):
        return [f"it had {len(then)} component(s) and has {len(now)}"]
    return [
        f"{name} was {before[name]} and is {after[name]}"
        for before, after in zip(then, now, strict=True)
        for name in before
        if before[name] != after.get(name, before[name])
    ]


def _distance(first: dict[str, Any], second: dict[str, Any]) -> float:
    """Between two scales of scores. The share of targets moves the mean more than the spread, so it counts less."""
    shift = abs(first["mean"] - second["mean"]) / max(first["deviation"], second["deviation"])
    return abs(np.log(first["deviation"] / second["deviation"])) + shift / 3

"""Training and applying a fusion over score files, ours or any in Kaldi's form."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.encoding import decoding, encoding
from pykaldi_sat.kaldi.records import decode_record, encode_record
from pykaldi_sat.kaldi.text import read_map
from pykaldi_sat.kaldi.trials import Trials, read_scores, read_trials, write_scores
from pykaldi_sat.scoring.calibration import Fusion, train_fusion
from pykaldi_sat.scoring.metrics import Detection
from pykaldi_sat.systems.trial_scoring import FRAME_TABLES, NEUTRAL_SCORE

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    trials: Trials
    scores: np.ndarray  # (N, systems)
    frames: np.ndarray | None  # (N, 2) voiced, of the model and the test

    @classmethod
    def read(cls, trials_path: Path, score_files: Sequence[Path]) -> "Scored":
        """Durations come from the first score file that has our tables of them beside it."""
        trials = read_trials(trials_path)
        scores = np.column_stack([read_scores(path, trials) for path in score_files])
        folders = (path.parent for path in score_files if all((path.parent / name).exists() for name in FRAME_TABLES))
        if (folder := next(folders, None)) is None:
            return cls(trials, scores, None)
        sides = zip(FRAME_TABLES, (trials.models, trials.tests), (trials.model_ids, trials.test_ids), strict=True)
        return cls(trials, scores, np.column_stack([_frames(folder / name, keys)[ids] for name, keys, ids in sides]))

    @property
    def has_speech(self) -> np.ndarray:
        return np.ones(len(self.trials), bool) if self.frames is None else self.frames.min(axis=1) > 0


def _frames(path: Path, keys: Sequence[str]) -> np.ndarray:
    table = read_map(path)
    for key in keys:
        if not table.get(key, "").isdecimal():
            raise InputError(f"{path} has no count of frames for {key}; add it")
    return np.array([int(table[key]) for key in keys])


def train(trials: Path, score_files: Sequence[Path], model: Path, prior: float, durations: bool) -> None:
    scored = Scored.read(trials, score_files)
    kept = scored.has_speech
    scores, is_target = scored.scores[kept], scored.trials.is_target[kept]
    frames = scored.frames[kept] if durations and scored.frames is not None else None
    fusion = train_fusion(scores, is_target, frames, prior)
    with encoding(model) as encoder:
        encode_record(encoder, "SatFusion", {"Weights": fusion.weights, "FrameRange": fusion.frame_range})
    cllr = Detection.of(fusion.apply(scores, frames), is_target).cllr
    log.info("done %d trials, skipped %d without speech: Cllr %.4f", kept.sum(), (~kept).sum(), cllr)


def apply(model: Path, trials: Path, score_files: Sequence[Path], output: str) -> None:
    with decoding(model) as decoder:
        record = decode_record(decoder, "SatFusion")
    fusion, scored = Fusion(record["Weights"], record["FrameRange"]), Scored.read(trials, score_files)
    require(
        len(fusion.weights) - 1 == len(score_files),
        f"{model} fuses {len(fusion.weights) - 1} system(s) but {len(score_files)} are given; give the same ones",
    )
    require(
        scored.frames is not None or not fusion.uses_durations,
        f"{model} needs durations; put {' and '.join(FRAME_TABLES)} beside the scores, or train it without",
    )
    write_scores(
        output, scored.trials, np.where(scored.has_speech, fusion.apply(scored.scores, scored.frames), NEUTRAL_SCORE)
    )
    log.info("done %d trials, skipped 0", len(scored.trials))

"""Directories of compact speaker models, and the features from which their session biases are removed."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.compact.training import CompactModel, train_speaker
from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.corpus.frames import FeatureReader, FeatureSpec, FrameReader
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.training import Floors, Shape
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, into_part, merge_parts, with_progress
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.gmm_files import encode_hmm
from pykaldi_sat.kaldi.tables import write_table
from pykaldi_sat.store.biases import KIND, SessionBiases
from pykaldi_sat.store.model_dir import Info
from pykaldi_sat.store.roster import Enrolment, write_roster

log = logging.getLogger(__name__)

STATIC = Processing(delta_order=0, cmn_window=0)


@dataclass(frozen=True)
class Adaptation:
    session_bias: Annotated[bool, "false holds the biases at zero: conventional speaker models"] = True
    num_iters: Annotated[int, "rounds of eq. 4 to 6"] = 10


@dataclass(frozen=True)
class CompactTraining:
    """How one speaker's model is trained."""

    processing: Processing = STATIC
    shape: Shape = Shape()
    floors: Floors = Floors()
    training: Adaptation = Adaptation()

    @classmethod
    def of(cls, model_dir: Path) -> CompactTraining:
        """As the models in that directory were trained."""
        info = Info.read(model_dir, KIND)
        shape, floors, training = (info.details[name] for name in ("shape", "floors", "training"))
        return cls(info.features.processing, Shape(**shape), Floors(**floors), Adaptation(**training))

    def info(self, spec: FeatureSpec) -> Info:
        return Info(KIND, spec, details={name: part for name, part in asdict(self).items() if name != "processing"})

    def train(self, sessions: Sequence[Sequence[np.ndarray]]) -> CompactModel:
        """`sessions` holds the processed frames (T, D) of each session's utterances."""
        return train_speaker(sessions, self.shape, self.floors, self.training.num_iters, self.training.session_bias)


def train_compact_models(
    data_path: Path, directory: Path, training: CompactTraining, enrolment: Enrolment, jobs: Jobs
) -> None:
    """Writes models.scp, and bias.scp with the bias of each session."""
    data, outputs = enrolment.open(data_path), [directory / name for name in ("models.scp", "bias.scp", "speakers")]
    with Step("train_compact_models", directory, jobs, [data_path, training, enrolment], outputs) as step:
        if step.is_done:
            return
        if not data.has("vad.scp"):
            log.warning("%s has no vad.scp, so all its frames count as speech", data_path)
        spec, units = FeatureSpec.of(data, training.processing), data.units(enrolment.per)
        training.info(spec).write(directory)
        frames = dict(step.stream("train", partial(_train_shard, data, units, spec, training, directory)))
        for table in ("bias", "models"):
            merge_parts(directory / f"{table}.scp", directory / table, jobs.nj)
        write_roster(directory / "speakers", data, units, frames)


def _train_shard(
    data: DataDir, units: dict[str, Unit], spec: FeatureSpec, training: CompactTraining, directory: Path, shard: Shard
) -> list[tuple[str, int]]:
    """Returns the voiced frames of each unit."""
    reader, num_frames = FrameReader(data, spec, needs_vad=False), {}
    with (
        write_table(shard.table(directory, "models"), encode_hmm) as write_model,
        write_table(shard.table(directory, "bias")) as write_bias,
    ):
        for key in with_progress(shard.of(list(units))):
            sessions = reader.sessions(units[key])
            num_frames[key] = sum(len(utterance) for session in sessions for utterance in session)
            biases = np.zeros((len(sessions), spec.processed_dimension))
            if num_frames[key]:
                try:
                    model = training.train(sessions)
                except InputError as error:
                    raise InputError(f"{data.path}: {key}: {error}") from None
                write_model(key, model.hmm)
                biases = model.biases
            for session, bias in zip(units[key].sessions, biases, strict=True):
                write_bias(session, bias.astype(np.float32))
    log.info("done %d models", len(num_frames))
    return list(num_frames.items())


def remove_session_bias(
    model_dir: Path, data_path: Path, directory: Path, utt2session: Path | None, jobs: Jobs
) -> None:
    """Makes `directory` a copy of the data whose every frame lacks the static part of its session's bias."""
    data = DataDir(data_path, utt2session)
    require(data_path.resolve() != directory.resolve(), f"{directory} is the data directory itself; give a new one")
    check_removable(model_dir, data)
    inputs = [model_dir, data_path, utt2session, sorted(path for path in data_path.iterdir() if path.is_file())]
    with Step("remove_session_bias", directory, jobs, inputs, [directory / "feats.scp"]) as step:
        if not step.is_done:
            with step.logged("copy"):
                copy_data(data, directory, without=["feats.scp"])
            step.run(
                "remove", partial(into_part, directory / "data", "feats", partial(write_unbiased, model_dir, data))
            )
            merge_parts(directory / "feats.scp", directory / "data" / "feats", jobs.nj)


def check_removable(model_dir: Path, data: DataDir) -> None:
    training = CompactTraining.of(model_dir)
    require(
        not (training.processing.cmn_window or training.processing.voiced_cmn),
        f"{model_dir} was trained with CMN, so its biases do not apply to raw features; train with --cmn-window 0",
    )
    require(training.training.session_bias, f"{model_dir} has no biases to remove; train with --session-bias true")
    speakers = data.units("speaker")
    alone = [name for name, unit in speakers.items() if len(unit.sessions) == 1]
    require(
        len(alone) < len(speakers),
        f"each speaker of {data.path} has one session, which has no bias against the others; give all sessions of a"
        " person one speaker in utt2spk, and name them in utt2session",
    )
    if alone:
        log.warning("%d speaker(s) have one session, and keep their features, first %s", len(alone), alone[0])


def write_unbiased(model_dir: Path, data: DataDir, wspecifier: str, shard: Shard) -> None:
    """One job's share of the features."""
    biases, keys = SessionBiases(model_dir, data), shard.of(data.utterances)
    reader = FeatureReader(data, biases.spec)
    with write_table(wspecifier) as write:
        for key in with_progress(keys):
            write(key, reader.raw(key) - biases[key][: biases.spec.dimension])
    log.info("done %d utterances, skipped 0", len(keys))

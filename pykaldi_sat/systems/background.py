"""Training a model on all speakers over parallel jobs: the UBM, and the pooled model of Matsui and Aikawa."""

import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.corpus.frames import FeatureSpec, FrameReader, Utterance
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Frames, Hmm
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.training import Accumulator, Floors, Shape, accumulate, grow, update
from pykaldi_sat.jobs.shards import Shard, batched, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import decoding
from pykaldi_sat.kaldi.gmm_files import decode_accumulator
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.store.biases import SessionBiases
from pykaldi_sat.store.model_dir import Info

log = logging.getLogger(__name__)

KIND = "a background model"
_BATCH_FRAMES = 1 << 14
_SAMPLE_BATCH_FRAMES = 1 << 12


@dataclass(frozen=True)
class Source:
    compact_models: Annotated[Path | None, "take these models' session biases from the frames (eq. 8 and 9)"] = None
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None
    posteriors: Annotated[str | None, "rspecifier of frame posteriors to use in place of the model's"] = None
    prune: Annotated[float, "drop Gaussians below this share of a frame's best; 0 is exact"] = 0.01

    def __post_init__(self) -> None:
        require(0 <= self.prune <= 1, "--prune must lie between 0 and 1")


def _utterances(data: DataDir, spec: FeatureSpec, source: Source, keys: Iterable[str]) -> Iterator[Utterance]:
    """Those with speech, less their session's bias if there is one."""
    biases = SessionBiases(source.compact_models, data) if source.compact_models else None
    for utterance in FrameReader(data, spec).read(keys):
        if len(utterance.frames):
            yield replace(utterance, frames=utterance.frames - biases[utterance.key]) if biases else utterance


def _batches(utterances: Iterable[Utterance]) -> Iterator[list[Utterance]]:
    return batched(utterances, lambda utterance: len(utterance.frames), _BATCH_FRAMES)


def shuffled_batches(utterances: Sequence[np.ndarray]) -> list[Frames]:
    """Neighbouring frames are alike, and a GMM does not need their order."""
    frames = np.concatenate(utterances)
    order = np.random.default_rng(0).permutation(len(frames))
    return [Frames.of([frames[part]]) for part in np.array_split(order, max(1, len(order) // _SAMPLE_BATCH_FRAMES))]


def initialise(
    data_path: Path,
    directory: Path,
    processing: Processing,
    source: Source,
    shape: Shape,
    floors: Floors,
    sample_frames: int,
    iterations: int,
) -> Hmm:
    """Records the features in `directory`, and grows a first model on a sample that fits in memory."""
    data = DataDir(data_path, source.utt2session)
    spec = (
        SessionBiases(source.compact_models, data).spec if source.compact_models else FeatureSpec.of(data, processing)
    )
    Info(KIND, spec).write(directory)
    deltas = spec.processing
    write_lines(directory / "delta_opts", [f"--delta-window={deltas.delta_window} --delta-order={deltas.delta_order}"])
    if source.posteriors:  # they say which frames are whose, so one pass from any model of this size is enough
        require(shape.num_states == 1, "--posteriors can train a GMM only; set --num-states to 1")
        ones = np.ones((shape.num_gauss, spec.processed_dimension))
        return Hmm.of(DiagGmm(ones[:, 0] / shape.num_gauss, 0 * ones, ones))

    shuffled = random.Random(0).sample(data.utterances, len(data.utterances))
    size = max(sample_frames, 10 * shape.num_gauss * shape.num_states)
    sample = next(batched((u.frames for u in _utterances(data, spec, source, shuffled)), len, size), [])
    require(sample, f"{data.path} has no voiced frames to train on; check the audio and the VAD")
    in_order = (Frames.of(batch) for batch in batched(sample, len, _SAMPLE_BATCH_FRAMES))
    batches = shuffled_batches(sample) if shape.num_states == 1 else list(in_order)
    hmm = grow(batches, shape, floors, iterations, source.prune)
    log.info("done %d Gaussians from %d frames", hmm.emissions.num_gauss, sum(map(len, sample)))
    return hmm


def accumulate_shard(data_path: Path, directory: Path, hmm: Hmm, source: Source, shard: Shard) -> Accumulator:
    data = DataDir(data_path, source.utt2session)
    keys = shard.of(data.utterances)
    external = shortlists = None
    if source.posteriors:
        from pykaldi_sat.corpus.external_posteriors import ExternalPosteriors

        external = ExternalPosteriors(source.posteriors, keys, hmm.emissions.num_gauss)
    elif source.prune:
        from pykaldi_sat.gmm.shortlists import shortlists_for

        shortlists = shortlists_for(hmm.emissions, source.prune)
    total, done = Accumulator.empty(hmm), 0
    for batch in _batches(_utterances(data, Info.read(directory, KIND).features, source, with_progress(keys))):
        frames = Frames.of([utterance.frames for utterance in batch])
        total += (
            Accumulator.given(external.of(batch), frames.values)
            if external
            else accumulate(hmm, frames, source.prune, shortlists)
        )
        done += len(batch)
    log.info("done %d utterances, skipped %d without speech", done, len(keys) - done)
    return total


def update_from_files(names: Sequence[str], floors: Floors) -> Hmm:
    total = None
    for name in names:
        with decoding(name) as decoder:
            part = decode_accumulator(decoder)
        require(
            total is None
            or (total.moments.first.shape, total.initial.shape) == (part.moments.first.shape, part.initial.shape),
            f"{name} and {names[0]} are of models of different sizes; accumulate them again",
        )
        is_complete = part.moments.second.any() or not part.moments.counts.any()
        require(is_complete, f"{name} lacks the sums of squares; accumulate it with --update-flags=mvw")
        total = part if total is None else total + part
    assert total is not None
    hmm, frames = update(total, floors), total.moments.counts.sum()
    log.info(
        "done %d accumulators: log likelihood %.4f over %.0f frames", len(names), total.log_likelihood / frames, frames
    )
    return hmm

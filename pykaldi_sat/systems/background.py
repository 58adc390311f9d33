"""Training a model on all speakers: the UBM, and the pooled model of Matsui and Aikawa.

Stage 0 grows the model on a sample, and stage N is the Nth pass over all the data.
"""

import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.corpus.frames import FeatureSpec, FrameReader, Utterance
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Frames, Hmm
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.training import Accumulator, Floors, Shape, accumulate, grow, update
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, batched, with_progress
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import decoding
from pykaldi_sat.kaldi.gmm_files import decode_accumulator
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.store.biases import SessionBiases
from pykaldi_sat.store.model_dir import BACKGROUND_KIND, Info, final_name, read_hmm, write_hmm

log = logging.getLogger(__name__)

_BATCH_FRAMES = 1 << 14
_SAMPLE_BATCH_FRAMES = 1 << 12
_UNCONVERGED_GAIN = 0.5  # in log likelihood a frame, from one pass to the next


@dataclass(frozen=True)
class Schedule:
    """The defaults are the UBM's."""

    num_iters: Annotated[int, "EM passes over all the data"] = 6
    init_frames: Annotated[int, "frames in the sample that the model is grown on"] = 600_000
    init_iters: Annotated[int, "EM steps on parts of the sample after each doubling"] = 15
    floors: Floors = Floors(variance_floor=0.001)
    prune: Annotated[float, "drop Gaussians below this share of a frame's best; 0 is exact"] = 0.01

    def __post_init__(self) -> None:
        require(0 <= self.prune <= 1, "--prune must lie between 0 and 1")
        require(min(self.num_iters, self.init_iters) >= 0, "--num-iters and --init-iters cannot be negative")


POOLED_SCHEDULE = Schedule(num_iters=2, floors=Floors(), prune=0)


@dataclass(frozen=True)
class FrameSource:
    compact_models: Annotated[Path | None, "take these models' session biases from the frames (eq. 8 and 9)"] = None
    utt2session: Annotated[Path | None, "the sessions, if not the data directory's"] = None
    posteriors: Annotated[str | None, "rspecifier of frame posteriors, from a DNN say, to use in place of ours"] = None


def train_background(
    data_path: Path,
    directory: Path,
    shape: Shape,
    processing: Processing,
    schedule: Schedule,
    source: FrameSource,
    jobs: Jobs,
) -> None:
    """Writes final.dubm, or final.hmm if there are several states. Compact models bring their own `processing`."""
    data = DataDir(data_path, source.utt2session, labelled=False)
    inputs = [data_path if source.compact_models else data.tables("feats.scp", "vad.scp"), shape, processing, schedule]
    outputs = [directory / "final.dubm", directory / "final.hmm"]
    with Step("train_background", directory, jobs, [*inputs, source], outputs) as step:
        if step.is_done:
            return
        biases = source.compact_models and SessionBiases(source.compact_models, data)
        spec = biases.spec if biases else FeatureSpec.of(data, processing)
        if jobs.stage <= 0:
            _record_features(directory, spec)
            growing = partial(_grown, data, spec, shape, schedule, source, jobs.threads)
            write_hmm(directory / "0.mdl", step.once("init", growing))
        passes, likelihoods = 1 if source.posteriors else schedule.num_iters, []
        for number in range(max(jobs.stage, 1), passes + 1):
            hmm = read_hmm(directory / f"{number - 1}.mdl")
            task = partial(accumulate_shard, data, spec, hmm, source, schedule.prune)
            total = reduce(add, step.map(f"accumulate.{number}", task))
            with step.logged(f"update.{number}"):
                write_hmm(directory / f"{number}.mdl", updated_model(total, schedule.floors))
            likelihoods.append(total.log_likelihood / total.moments.counts.sum())
        if len(likelihoods) > 1 and (gain := likelihoods[-1] - likelihoods[-2]) > _UNCONVERGED_GAIN:
            log.warning("%s: EM has not converged; its last pass gained %.2f a frame", directory, gain)
        (directory / f"{passes}.mdl").replace(directory / final_name(shape.num_states))
        for path in directory.glob("[0-9]*.mdl"):
            path.unlink()


def _record_features(directory: Path, spec: FeatureSpec) -> None:
    Info(BACKGROUND_KIND, spec).write(directory)
    deltas = spec.processing
    write_lines(directory / "delta_opts", [f"--delta-window={deltas.delta_window} --delta-order={deltas.delta_order}"])


def _utterances(data: DataDir, spec: FeatureSpec, source: FrameSource, keys: Iterable[str]) -> Iterator[Utterance]:
    """Those with speech, less their session's bias if there is one."""
    biases = SessionBiases(source.compact_models, data) if source.compact_models else None
    for utterance in FrameReader(data, spec).read(keys):
        if len(utterance.frames):
            yield replace(utterance, frames=utterance.frames - biases[utterance.key]) if biases else utterance


def _sample(utterances: Iterable[Utterance], size: int, dimension: int, in_order: bool) -> list[Frames]:
    """The first utterances that make up `size` frames, in batches. A GMM needs no order, so its frames are mixed."""
    content, lengths = bytearray(), []  # grows without a copy, and is the largest thing that training holds
    for utterance in utterances:
        content += utterance.frames.astype(np.float32).data
        lengths.append(len(utterance.frames))
        if len(content) >= 4 * dimension * size:
            break
    frames = np.frombuffer(content, np.float32).reshape(-1, dimension)
    if in_order:
        parts = np.split(frames, np.cumsum(lengths))[:-1]
        return [Frames.of(batch) for batch in batched(parts, len, _SAMPLE_BATCH_FRAMES)]
    np.random.default_rng(0).shuffle(frames.view(f"V{4 * dimension}").ravel())  # whole rows, in place
    parts = np.array_split(frames, max(1, len(frames) // _SAMPLE_BATCH_FRAMES))
    return [Frames(part, np.array([len(part)])) for part in parts if len(part)]


def _grown(
    data: DataDir, spec: FeatureSpec, shape: Shape, schedule: Schedule, source: FrameSource, threads: int
) -> Hmm:
    """A first model, from a sample that fits in memory."""
    if source.posteriors:  # they say which frames are whose, so one pass from any model of this size is enough
        require(shape.num_states == 1, "--posteriors can train a GMM only; set --num-states to 1")
        ones = np.ones((shape.num_gauss, spec.processed_dimension))
        return Hmm.of(DiagGmm(ones[:, 0] / shape.num_gauss, 0 * ones, ones))

    shuffled = random.Random(0).sample(data.utterances, len(data.utterances))
    size = max(schedule.init_frames, 10 * shape.num_gauss * shape.num_states)
    batches = _sample(_utterances(data, spec, source, shuffled), size, spec.processed_dimension, shape.num_states > 1)
    require(batches, f"{data.path} has no voiced frames to train on; check the audio and the VAD")
    with ThreadPoolExecutor(threads) as pool:
        hmm = grow(
            batches, shape, schedule.floors, schedule.init_iters, schedule.prune, pool.map if threads > 1 else map
        )
    log.info("done %d Gaussians from %d frames", hmm.emissions.num_gauss, sum(len(own.values) for own in batches))
    return hmm


def accumulate_shard(
    data: DataDir, spec: FeatureSpec, hmm: Hmm, source: FrameSource, prune: float, shard: Shard
) -> Accumulator:
    """One job's share of an E step."""
    keys = shard.of(data.utterances)
    external = shortlists = None
    if source.posteriors:
        from pykaldi_sat.corpus.external_posteriors import ExternalPosteriors

        external = ExternalPosteriors(source.posteriors, keys, hmm.emissions.num_gauss)
    elif prune:
        from pykaldi_sat.gmm.shortlists import shortlists_for

        shortlists = shortlists_for(hmm.emissions, prune)
    total, done = Accumulator.empty(hmm), 0
    for batch in batched(_utterances(data, spec, source, with_progress(keys)), lambda u: len(u.frames), _BATCH_FRAMES):
        frames = Frames.of([utterance.frames for utterance in batch])
        total += (
            Accumulator.given(external.of(batch), frames.values)
            if external
            else accumulate(hmm, frames, prune, shortlists)
        )
        done += len(batch)
    log.info("done %d utterances, skipped %d without speech", done, len(keys) - done)
    return total


def updated_model(total: Accumulator, floors: Floors) -> Hmm:
    """The M step."""
    hmm, frames = update(total, floors), total.moments.counts.sum()
    log.info("done: log likelihood %.4f over %.0f frames", total.log_likelihood / frames, frames)
    return hmm


def sum_accumulators(names: Sequence[str]) -> Accumulator:
    """From files, ours or Kaldi's."""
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
    return total

"""Training a JFA model: V, then U, then d if asked, then the within-session subspace U_W (Vogt et al.).

Stage 0 starts the model, and each EM pass is one more stage.
"""

import logging
import random
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd
from pathlib import Path
from typing import Annotated

from pykaldi_sat.corpus.frames import Utterance
from pykaldi_sat.errors import require
from pykaldi_sat.jfa import training
from pykaldi_sat.jfa.joint import JointJfa
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.training import Part, Ranks
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, batched
from pykaldi_sat.jobs.step import Step, from_the_start
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.text import to_bytes
from pykaldi_sat.store.jfa_dir import KIND, JfaDir, model_files, write_jfa
from pykaldi_sat.store.model_dir import Info
from pykaldi_sat.systems import statistics
from pykaldi_sat.systems.statistics import Alignment, Extractor, StatsSource, accumulate_stats, segment_labels

log = logging.getLogger(__name__)

_FRAMES_A_SESSION = 4000  # U_W learns more from the start of many sessions than from the whole of a few
_FRAMES_A_BATCH = 1 << 15
_UNCONVERGED_GAIN = 0.25  # as a share of all that a part explains, from one pass to the next
_FEWEST_PASSES_TO_JUDGE = 4  # the first ones only leave the random start


@dataclass(frozen=True)
class Factors:
    """V, U and d."""

    ranks: Ranks = Ranks()
    relevance: Annotated[float, "d is what MAP adaptation with this relevance factor would use"] = 8.0
    held_out: Annotated[float, "share of the speakers kept apart to train d by EM; the paper has 0.16"] = 0.0
    shrinkage: Annotated[
        float | None, "infer all factors jointly, with this prior variance, and train U before V; unset, as the paper"
    ] = None
    tied: Annotated[bool, "make U one bias for all Gaussians, as Matsui and Aikawa have"] = False
    bias_rank: Annotated[int, "further session factors, each a bias on one of the first cepstra after C0"] = 0

    def __post_init__(self) -> None:
        require(self.relevance > 0, "--relevance must be positive")
        require(self.bias_rank >= 0, "--bias-rank cannot be negative")
        require(0 <= self.held_out < 1, "--held-out must be at least 0 and below 1")


@dataclass(frozen=True)
class Within:
    """U_W."""

    within_rank: Annotated[int, "within-session factors, the columns of U_W; the paper has 10"] = 0
    boundaries: Annotated[str, "their segments: fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER"] = "fixed:10"
    within_centred: Annotated[bool, "estimate w_n against its recording's own means, not the UBM's"] = False
    within_frames: Annotated[int, "frames that train U_W"] = 300_000


@dataclass(frozen=True)
class JfaTraining:
    factors: Factors = Factors()
    within: Within = Within()
    num_iters: Annotated[int, "EM passes over each part"] = 6
    retrain: Annotated[str, "any of 'speaker session within': keep all else of the JFA model in <ubm-dir>"] = ""
    stats_dir: Annotated[Path | None, "the data's statistics, if already accumulated"] = None
    posteriors: Annotated[str | None, "rspecifier of frame posteriors to use in place of the UBM's"] = None
    posterior_scale: Annotated[float | None, "below 1 spreads the posteriors; unset, that of --stats-dir, or 1"] = None

    def __post_init__(self) -> None:
        require(
            set(self.retrain.split()) <= {"speaker", "session", "within"},
            f"--retrain takes speaker, session and within, not '{self.retrain}'",
        )

    @property
    def fresh_parts(self) -> list[str]:
        return self.retrain.split() or ["speaker", "session", *["within"] * bool(self.within.within_rank)]

    @property
    def passes(self) -> list[Part]:
        """The part that each EM pass over the statistics trains."""
        ranks = {"speaker": self.factors.ranks.speaker_rank, "session": self.factors.ranks.session_rank}
        order: list[Part] = ["session", "speaker"] if self.factors.shrinkage else ["speaker", "session"]
        parts = [part for part in order if part in self.fresh_parts and ranks[part]]
        if self.factors.held_out and not self.retrain:
            parts.append("residual")
        return [part for part in parts for _ in range(self.num_iters)]

    @property
    def alignment(self) -> Alignment:
        return Alignment(posteriors=self.posteriors, posterior_scale=self.posterior_scale)


def train_jfa(
    base_dir: Path, data: DataDir, directory: Path, settings: JfaTraining, jobs: Jobs, without: Collection[str] = ()
) -> None:
    """Writes final.jfa. `base_dir` holds a UBM, or the JFA model to retrain. The people in `without` are left out."""
    base_files = model_files(base_dir)
    require(base_dir.resolve() != directory.resolve(), f"{directory} holds one of this step's inputs; give a new one")
    if (base_dir / "final.jfa").exists():
        require(settings.retrain, f"{base_dir} holds a JFA model; give its UBM's directory, or --retrain")
    else:
        require(not settings.retrain, f"--retrain needs a JFA model in {base_dir}")
    if settings.passes and not settings.stats_dir:
        settings = replace(settings, stats_dir=directory / "stats")
        accumulate_stats(base_dir, data, directory / "stats", settings.alignment, from_the_start(jobs), by_session=True)

    inputs = [*base_files, data.path, data.session_names, settings, sorted(without)]
    with Step("train_jfa", directory, jobs, inputs, [directory / "final.jfa"]) as step:
        if step.is_done:
            return
        speakers = [unit for unit in data.units("speaker").values() if data.people[unit.speaker] not in without]
        if jobs.stage <= 0:
            with step.logged("init"):
                _initialise(base_dir, data, speakers, directory, settings)
        model = _run_passes(step, data, speakers, directory, settings)
        if "session" in settings.fresh_parts:
            cepstra = range(1, model.info.features.dimension)[: settings.factors.bias_rank]
            model = replace(model, jfa=training.with_biases(model.jfa, list(cepstra)))
        if "within" in settings.fresh_parts:
            model = replace(model, jfa=step.once("within", partial(_train_within, model, data, speakers, settings)))
            within = settings.within
            model.with_details(boundaries=within.boundaries, within_centred=within.within_centred).info.write(directory)
        write_jfa(directory / "final.jfa", model.jfa)
        for path in directory.glob("[0-9]*.jfa"):
            path.unlink()


def stack_jfa(first_dir: Path, second_dir: Path, directory: Path, jobs: Jobs) -> None:
    """Joins the session subspaces of two JFA models that share the rest (Vogt et al., section 5)."""
    with Step("stack_jfa", directory, jobs, [first_dir, second_dir], [directory / "final.jfa"]) as step:
        if not step.is_done:
            first, second = JfaDir.read(first_dir), JfaDir.read(second_dir)
            first.info.check_same_ubm(second.info)
            replace(first, jfa=first.jfa.stacked(second.jfa)).write(directory, KIND)


def _initialise(
    base_dir: Path, data: DataDir, speakers: Sequence[Unit], directory: Path, settings: JfaTraining
) -> None:
    """The fresh parts start at random, and the rest comes from `base_dir`."""
    base, factors = JfaDir.read_or_ubm(base_dir, data), settings.factors
    aligned = settings.alignment.of(base)
    if settings.stats_dir:
        StatsSource(base, data, settings.stats_dir, settings.alignment, for_training=not base.jfa.within.rank)
        aligned = Info.read(settings.stats_dir, statistics.KIND).details["alignment"]
    jfa = base.jfa if settings.retrain else Jfa.map_adaptation(base.jfa.ubm, factors.relevance)
    jfa = JointJfa.of(jfa, factors.shrinkage) if factors.shrinkage else jfa
    session_counts = [len(unit.sessions) for unit in _speakers_for("speaker", data, speakers, factors.held_out)]
    jfa = training.with_random_subspaces(jfa, factors.ranks, session_counts, settings.fresh_parts)
    replace(base, jfa=jfa).with_details(alignment=aligned).write(directory, KIND, "0.jfa")
    log.info("done: %d speaker and %d session factors", jfa.speaker.rank, jfa.session.rank)


def _run_passes(step: Step, data: DataDir, speakers: Sequence[Unit], directory: Path, settings: JfaTraining) -> JfaDir:
    done = min(max(step.jobs.stage - 1, 0), len(settings.passes))
    model, gains = JfaDir.read(directory, f"{done}.jfa"), dict[Part, list[float]]()
    source = StatsSource(model, data, settings.stats_dir, Alignment(), for_training=True)
    for number, part in list(enumerate(settings.passes, 1))[done:]:
        units = _speakers_for(part, data, speakers, settings.factors.held_out)
        total = reduce(iadd, step.map(f"accumulate.{number}", partial(_accumulate, model.jfa, part, source, units)))
        with step.logged(f"update.{number}"):
            model = replace(model, jfa=training.update(model.jfa, part, total, settings.factors.tied))
        write_jfa(directory / f"{number}.jfa", model.jfa)
        gains.setdefault(part, []).append(total.totals[2])
    for part, own in gains.items():
        if len(own) >= _FEWEST_PASSES_TO_JUDGE and own[-1] - own[-2] > _UNCONVERGED_GAIN * abs(own[-1]):
            log.warning("%s: EM has not converged on the %s part; more passes would help", directory, part)
    return model


def _speakers_for(part: Part, data: DataDir, speakers: Sequence[Unit], held_out: float) -> list[Unit]:
    """Those held out train d, and the others the rest. Copies of one person fall on the same side."""
    people = sorted(
        {data.people[unit.speaker] for unit in speakers}, key=lambda name: (zlib.crc32(to_bytes(name)), name)
    )
    apart = set(people[: max(1, round(held_out * len(people))) if held_out else 0])
    chosen = [unit for unit in speakers if (data.people[unit.speaker] in apart) == (part == "residual")]
    require(chosen, f"--held-out leaves no speaker of {data.path} to train the {part} part; change it")
    return [unit for unit in chosen if training.is_informative(part, len(unit.sessions))]


def _accumulate(
    jfa: Jfa, part: Part, source: StatsSource, units: Sequence[Unit], shard: Shard
) -> training.JfaAccumulator:
    accumulator = training.accumulate(jfa, part, source.batches(shard.of(units)))
    log.info("done %d speakers, skipped 0", len(shard.of(units)))
    return accumulator


def _train_within(model: JfaDir, data: DataDir, speakers: Sequence[Unit], settings: JfaTraining) -> Jfa:
    """On a sample of sessions that fits in memory, as the paper trains on a hundred."""
    names, within = {unit.speaker for unit in speakers}, settings.within
    sessions = [unit for unit in data.units("session").values() if unit.speaker in names]
    sessions = random.Random(0).sample(sessions, len(sessions))
    extractor = Extractor(model, Alignment(within.boundaries, settings.posteriors))
    reader, external = extractor.open(data, [key for unit in sessions for key in unit.utterances], segmented=True)
    starts = (next(batched(reader.read(unit.utterances), _frames_of, _FRAMES_A_SESSION)) for unit in sessions)
    sample = next(batched(starts, _frames_of_all, within.within_frames))
    batches, total = [], sum(map(_frames_of_all, sample))
    for group in batched(filter(_frames_of_all, sample), _frames_of_all, _FRAMES_A_BATCH):
        utterances, sizes = [utterance for start in group for utterance in start], list(map(len, group))
        aligned = extractor.align(utterances, external)
        batches.append(aligned.centred_segments(model.jfa, segment_labels(utterances), sizes))
    jfa = training.train_within(model.jfa, batches, within.within_rank, settings.num_iters)
    log.info("done %d frames of %d sessions", total, len(sample))
    return jfa


def _frames_of(utterance: Utterance) -> int:
    return len(utterance.frames)


def _frames_of_all(utterances: Sequence[Utterance]) -> int:
    return sum(map(_frames_of, utterances))

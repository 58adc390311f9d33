"""Baum-Welch statistics of a data directory: computed from its frames, or read back from a directory of them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from pykaldi_sat.corpus.boundaries import make_segmenter, needs_data
from pykaldi_sat.corpus.frames import FrameReader, Utterance
from pykaldi_sat.corpus.front_ends import check_same
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jobs.fingerprint import file_state, fingerprint
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, batched, into_part, merge_parts, with_progress
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.specifiers import files_named_in
from pykaldi_sat.kaldi.tables import write_table
from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.store.jfa_dir import JfaDir, model_files
from pykaldi_sat.store.model_dir import Info, own_table

if TYPE_CHECKING:  # these bring SciPy, which is slow to import, and which compact models do without
    from pykaldi_sat.corpus.external_posteriors import ExternalPosteriors
    from pykaldi_sat.jfa.extraction import AlignedFrames
    from pykaldi_sat.jfa.within import WithinCompensator

log = logging.getLogger(__name__)

KIND = "statistics"
_BATCH_FRAMES = 1 << 15
_BATCH_UTTERANCES = 64
_BATCH_SESSIONS = 128
_SOURCE_TABLES = ("feats.scp", "vad.scp")


@dataclass(frozen=True)
class Alignment:
    boundaries: Annotated[str | None, "fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER; unset, the model's"] = None
    posteriors: Annotated[str | None, "rspecifier of frame posteriors to use in place of the UBM's"] = None
    prune: Annotated[float, "drop Gaussians below this share of a frame's best; 0 is exact"] = 0.025
    shortlist: Annotated[bool, "when pruning, score each frame against under a quarter of a UBM of 512 or more"] = True
    posterior_scale: Annotated[float | None, "below 1 spreads the posteriors; unset, the model's, or 1"] = None

    def __post_init__(self) -> None:
        require(0 <= self.prune <= 1, "--prune must lie between 0 and 1")
        require(self.posterior_scale is None or self.posterior_scale > 0, "--posterior-scale must be positive")

    def of(self, model: JfaDir) -> dict[str, Any]:
        """What models and statistics record of how frames are aligned, and must agree on."""
        trained = model.info.details.get("alignment", {}).get("posterior_scale", 1.0)
        return {"posteriors": bool(self.posteriors), "posterior_scale": self.posterior_scale or trained}


@dataclass(frozen=True)
class Extractor:
    """From processed frames to statistics (C, 1 + D), less within-session effects if the model has them."""

    model: JfaDir
    options: Alignment

    @cached_property
    def _aligner(self) -> Callable[[np.ndarray], Any]:
        from pykaldi_sat.gmm.shortlists import aligner

        scale = self.options.of(self.model)["posterior_scale"]
        return aligner(self.model.jfa.ubm, self.options.prune, scale, self.options.shortlist)

    @cached_property
    def _compensator(self) -> WithinCompensator:
        from pykaldi_sat.jfa.within import WithinCompensator

        return WithinCompensator(self.model.jfa, self.model.is_within_centred)

    def prepared(self) -> Extractor:
        """Builds now what every job would otherwise build for itself."""
        _ = self.options.posteriors or self._aligner
        return self

    def align(self, batch: Sequence[Utterance], external: ExternalPosteriors | None = None) -> AlignedFrames:
        from pykaldi_sat.jfa.extraction import AlignedFrames

        posteriors_of = (lambda _: external.of(batch)) if external else self._aligner
        return AlignedFrames.of([utterance.frames for utterance in batch], posteriors_of)

    def statistics(
        self, utterances: Iterable[Utterance], external: ExternalPosteriors | None = None
    ) -> Iterator[np.ndarray]:
        for batch in batched(utterances, lambda u: len(u.frames), _BATCH_FRAMES, _BATCH_UTTERANCES):
            aligned = self.align(batch, external)
            if self.model.jfa.within.rank:
                yield from aligned.compensated_statistics(self._compensator, segment_labels(batch))
            else:
                yield from aligned.statistics()

    def open(
        self, data: DataDir, keys: Sequence[str], segmented: bool
    ) -> tuple[FrameReader, ExternalPosteriors | None]:
        """What reads the utterances `keys` of a data directory, and any posteriors that come with them."""
        from pykaldi_sat.corpus.external_posteriors import ExternalPosteriors

        model, options = self.model, self.options
        check_same(model.info.details.get("alignment"), model.path, options.of(model), data.path)
        segmenter = None
        if segmented:
            trained = model.info.details.get("boundaries", "")
            require(
                options.boundaries or not needs_data(trained),
                f"{model.path} was trained on phone boundaries; give those of {data.path} with --boundaries",
            )
            segmenter = make_segmenter(options.boundaries or trained, data, keys)
        external = ExternalPosteriors(options.posteriors, keys, model.jfa.ubm.num_gauss) if options.posteriors else None
        return FrameReader(data, model.info.features, segmenter), external

    def of_data(self, data: DataDir, groups: Sequence[Sequence[str]]) -> Iterator[np.ndarray]:
        """The summed statistics of each group of utterances."""
        keys = [key for group in groups for key in group]
        reader, external = self.open(data, keys, self.model.jfa.within.rank > 0)
        matrices = self.statistics(reader.read(keys), external)
        for group in groups:
            yield reduce(np.add, islice(matrices, len(group)))
        next(matrices, None)  # lets a pipe behind it finish, and report a failure


def segment_labels(batch: Sequence[Utterance]) -> list[np.ndarray]:
    return [utterance.labels for utterance in batch if utterance.labels is not None]


def accumulate_stats(
    model_dir: Path, data: DataDir, directory: Path, options: Alignment, jobs: Jobs, by_session: bool = False
) -> None:
    """Writes stats.scp with each utterance's statistics. `by_session` sums them, which is all that training needs."""
    groups = _groups(data, by_session)
    inputs = [*model_files(model_dir), data.tables(*_SOURCE_TABLES), options.boundaries and data.path, options]
    with Step("accumulate_stats", directory, jobs, [*inputs, by_session and groups], [directory / "stats.scp"]) as step:
        if step.is_done:
            return
        for path in directory.glob("stats.[0-9]*.ark"):
            path.unlink()
        extractor = Extractor(JfaDir.read_or_ubm(model_dir, data), options).prepared()
        step.run("stats", partial(into_part, directory, "stats", partial(write_statistics, extractor, data, groups)))
        _record_sources(extractor, data, directory, by_session)
        merge_parts(directory / "stats.scp", directory / "stats", jobs.nj)


def write_statistics(
    extractor: Extractor, data: DataDir, groups: Mapping[str, Sequence[str]], wspecifier: str, shard: Shard
) -> None:
    """One job's share of the named groups of utterances."""
    keys, silent = shard.of(list(groups)), 0
    with write_table(wspecifier) as write:
        for key, matrix in zip(with_progress(keys), extractor.of_data(data, [groups[k] for k in keys]), strict=True):
            write(key, matrix)
            silent += not matrix[:, 0].any()
    log.info("done %d utterances or sessions (%d without speech), skipped 0", len(keys), silent)


def _groups(data: DataDir, by_session: bool) -> dict[str, list[str]]:
    if by_session:
        return {name: unit.utterances for name, unit in data.units("session").items()}
    return {key: [key] for key in data.utterances}


def _record_sources(extractor: Extractor, data: DataDir, directory: Path, by_session: bool) -> None:
    """Notes what the statistics are of, so that `--stats-dir` cannot pass them off as something else."""
    for table in _SOURCE_TABLES:
        write_map(directory / f"source.{table.removesuffix('.scp')}", read_map(data.path / table))
    archives = [path for table in _SOURCE_TABLES for path in files_named_in(data.path / table)]
    details = {
        "within_checksum": extractor.model.within_checksum,
        "alignment": extractor.options.of(extractor.model),
        "archives": {str(path.absolute()): file_state(path) for path in archives},
        "sessions": fingerprint(_groups(data, by_session)) if by_session else None,
    }
    replace(extractor.model.info, kind=KIND, details=details).write(directory)


class StatsSource:
    """The statistics of the units of a data directory: read from `stats_dir`, or else computed.

    Training changes the model that compensated the statistics, so `for_training` does not check which one did.
    """

    def __init__(
        self, model: JfaDir, data: DataDir, stats_dir: Path | None, options: Alignment, for_training: bool = False
    ) -> None:
        self._extractor, self._data, self._stats_dir = Extractor(model, options), data, stats_dir
        if not stats_dir:
            self._extractor.prepared()
        self._by_session = bool(stats_dir and self._checked(stats_dir, for_training).details.get("sessions"))

    def _checked(self, directory: Path, for_training: bool) -> Info:
        info, model, data = Info.read(directory, KIND), self._extractor.model, self._data
        model.info.check_same_ubm(info)
        check_same(model.info.details.get("alignment"), model.path, info.details["alignment"], directory)
        require(
            for_training or info.details["within_checksum"] == model.within_checksum,
            f"{directory} was compensated with the within-session subspace {info.details['within_checksum']} but"
            f" {model.path} has {model.within_checksum}; accumulate the statistics with {model.path}",
        )
        stale = f"{directory} is not of the present features and VAD of {data.path}; accumulate it again"
        for name, state in info.details["archives"].items():
            require(not Path(name).exists() or file_state(Path(name)) == state, stale)
        for table in filter(data.has, _SOURCE_TABLES):
            then, now = read_map(directory / f"source.{table.removesuffix('.scp')}"), read_map(data.path / table)
            require(all(then.get(key) == now.get(key) for key in data.utterances), stale)
        if sessions := info.details.get("sessions"):
            require(
                for_training and sessions == fingerprint(_groups(data, by_session=True)),
                f"{directory} holds the sums that train_jfa.sh made for itself; give what accumulate_stats.sh writes",
            )
        return info

    def sessions(self, units: Sequence[Unit]) -> Iterator[np.ndarray]:
        """A matrix (C, 1 + D) for each session of each unit."""
        sessions = [session for unit in units for session in unit.sessions.items()]
        if not self._stats_dir:
            yield from self._extractor.of_data(self._data, [keys for _, keys in sessions])
            return
        model, stored = self._extractor.model, own_table(self._stats_dir, "stats", Decoder.matrix)

        def matrix_of(key: str) -> np.ndarray:
            if (matrix := stored[key]).shape != (model.jfa.ubm.num_gauss, 1 + model.jfa.ubm.dimension):
                raise InputError(f"{stored.name}: {key} does not fit the UBM of {model.path}; accumulate it again")
            return matrix

        for name, keys in sessions:
            yield matrix_of(name) if self._by_session else reduce(np.add, map(matrix_of, keys))

    def batches(self, units: Sequence[Unit]) -> Iterator[tuple[Stats, np.ndarray]]:
        """Runs of whole units: the statistics of their sessions, and how many sessions each unit has."""
        matrices = self.sessions(units)
        for sizes in batched((len(unit.sessions) for unit in with_progress(units)), int, _BATCH_SESSIONS):
            yield (
                Stats.whitened(self._extractor.model.jfa.ubm, islice(matrices, sum(sizes)), sum(sizes)),
                np.array(sizes),
            )
        next(matrices, None)

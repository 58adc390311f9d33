"""Baum-Welch statistics of a data directory: computed from its frames, or read back from a directory of them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from pykaldi_sat.corpus.boundaries import make_segmenter, needs_data
from pykaldi_sat.corpus.frames import FrameReader, Segmenter, Utterance
from pykaldi_sat.corpus.front_ends import check_same
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jobs.fingerprint import file_state
from pykaldi_sat.jobs.shards import Shard, batched, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.specifiers import files_named_in
from pykaldi_sat.kaldi.tables import Script, write_table
from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.store.model_dir import Info

if TYPE_CHECKING:
    from pykaldi_sat.jfa.extraction import AlignedFrames

log = logging.getLogger(__name__)

KIND = "statistics"
_BATCH_FRAMES = 1 << 14
_BATCH_UTTERANCES = 64
_BATCH_SESSIONS = 128
_SOURCE_TABLES = ("feats.scp", "vad.scp")


@dataclass(frozen=True)
class Alignment:
    boundaries: Annotated[str | None, "fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER; unset, the model's"] = None
    posteriors: Annotated[str | None, "rspecifier of frame posteriors to use in place of the UBM's"] = None
    prune: Annotated[float, "drop Gaussians below this share of a frame's best; 0 is exact"] = 0.025
    shortlist: Annotated[bool, "when pruning, score each frame against a third of a UBM of 512 or more"] = True
    posterior_scale: Annotated[float | None, "below 1 spreads the posteriors; unset, the model's, or 1"] = None

    def __post_init__(self) -> None:
        require(0 <= self.prune <= 1, "--prune must lie between 0 and 1")
        require(self.posterior_scale is None or self.posterior_scale > 0, "--posterior-scale must be positive")

    def of(self, model: JfaDir) -> dict[str, Any]:
        """What models and statistics record of how frames are aligned, and must agree on."""
        trained = model.info.details.get("alignment", {}).get("posterior_scale", 1.0)
        return {"posteriors": bool(self.posteriors), "posterior_scale": self.posterior_scale or trained}


class FrameAligner:
    def __init__(self, model: JfaDir, data: DataDir, keys: Sequence[str], options: Alignment, segmented: bool) -> None:
        from pykaldi_sat.corpus.external_posteriors import ExternalPosteriors
        from pykaldi_sat.gmm.shortlists import aligner  # SciPy is slow to import

        check_same(model.info.details.get("alignment"), model.path, options.of(model), data.path)
        ubm, scale = model.jfa.ubm, options.of(model)["posterior_scale"]
        self._external = options.posteriors and ExternalPosteriors(options.posteriors, keys, ubm.num_gauss)
        self._own = aligner(ubm, options.prune, scale, options.shortlist and not options.posteriors)
        self.reader = FrameReader(
            data, model.info.features, _segmenter(model, data, keys, options) if segmented else None
        )

    def align(self, batch: Sequence[Utterance]) -> "AlignedFrames":
        from pykaldi_sat.jfa.extraction import AlignedFrames

        external = self._external
        return AlignedFrames.of([u.frames for u in batch], (lambda _: external.of(batch)) if external else self._own)


def _segmenter(model: JfaDir, data: DataDir, keys: Sequence[str], options: Alignment) -> Segmenter:
    trained = model.info.details.get("boundaries", "")
    require(
        options.boundaries or not needs_data(trained),
        f"{model.path} was trained on phone boundaries; give those of {data.path} with --boundaries",
    )
    return make_segmenter(options.boundaries or trained, data, keys)


def computed_statistics(model: JfaDir, data: DataDir, keys: Sequence[str], options: Alignment) -> Iterator[np.ndarray]:
    """A matrix (C, 1 + D) for each key, with within-session effects removed if the model has them."""
    from pykaldi_sat.jfa.within import WithinCompensator

    jfa = model.jfa
    aligner = FrameAligner(model, data, keys, options, segmented=jfa.within.rank > 0)
    compensator = WithinCompensator(jfa) if jfa.within.rank else None
    for batch in batched(aligner.reader.read(keys), lambda u: len(u.frames), _BATCH_FRAMES, _BATCH_UTTERANCES):
        aligned = aligner.align(batch)
        labels = [utterance.labels for utterance in batch if utterance.labels is not None]
        yield from aligned.compensated_statistics(compensator, labels) if compensator else aligned.statistics()


def write_shard(model: JfaDir, data: DataDir, wspecifier: str, options: Alignment, shard: Shard) -> None:
    keys, silent = shard.of(data.utterances), 0
    with write_table(wspecifier) as write:
        for key, matrix in zip(with_progress(keys), computed_statistics(model, data, keys, options), strict=True):
            write(key, matrix)
            silent += not matrix[:, 0].any()
    log.info("done %d utterances (%d without speech), skipped 0", len(keys), silent)


def record_sources(model: JfaDir, data: DataDir, directory: Path, options: Alignment) -> None:
    """Notes what the statistics are of, so that `--stats-dir` cannot pass them off as something else."""
    for table in _SOURCE_TABLES:
        write_map(directory / f"source.{table.removesuffix('.scp')}", read_map(data.path / table))
    archives = [path for table in _SOURCE_TABLES for path in files_named_in(data.path / table)]
    details = {
        "within_checksum": model.within_checksum,
        "alignment": options.of(model),
        "archives": {str(path.absolute()): file_state(path) for path in archives},
    }
    replace(model.info, kind=KIND, details=details).write(directory)


class StatsSource:
    def __init__(
        self, model: JfaDir, data: DataDir, stats_dir: Path | None, options: Alignment, for_training: bool = False
    ) -> None:
        """Training changes the model that compensated the statistics, so it does not check which one did."""
        self._model, self._data, self._options = model, data, options
        self._stored = self._open(stats_dir, for_training) if stats_dir else None

    def _open(self, directory: Path, for_training: bool) -> Script:
        info, model, data = Info.read(directory, KIND), self._model, self._data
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
        return Script(directory / "stats.scp", Decoder.matrix)

    def _matrices(self, keys: Sequence[str]) -> Iterator[np.ndarray]:
        if not self._stored:
            yield from computed_statistics(self._model, self._data, keys, self._options)
            return
        ubm = self._model.jfa.ubm
        for key in keys:
            matrix = self._stored[key]
            if matrix.shape != (ubm.num_gauss, 1 + ubm.dimension):
                raise InputError(
                    f"{self._stored.name}: {key} does not fit the UBM of {self._model.path}; accumulate it again"
                )
            yield matrix

    def read(self, batches: Sequence[Sequence[Unit]]) -> Iterator[tuple[Stats, np.ndarray]]:
        """For each batch, the statistics of its sessions and how many sessions each unit has."""
        matrices = self._matrices([key for batch in batches for unit in batch for key in unit.utterances])
        for batch in batches:
            sizes = [len(session) for unit in batch for session in unit.sessions.values()]
            sums = (reduce(np.add, islice(matrices, size)) for size in sizes)
            yield (
                Stats.whitened(self._model.jfa.ubm, sums, len(sizes)),
                np.array([len(unit.sessions) for unit in batch]),
            )
        next(matrices, None)  # lets a pipe behind it finish, and report a failure


def unit_batches(units: Iterable[Unit]) -> list[list[Unit]]:
    return list(batched(units, lambda unit: len(unit.sessions), _BATCH_SESSIONS))

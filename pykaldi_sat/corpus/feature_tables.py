"""Adding feats.scp, vad.scp and utt2num_frames to a data directory."""

import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.corpus.features import AudioOptions, Outputs, compute_features, compute_vad
from pykaldi_sat.corpus.frames import Detector
from pykaldi_sat.corpus.front_ends import cepstra_of, describe, front_end_of, record_beside
from pykaldi_sat.corpus.vectors import VectorReader, vector_table_of
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.shards import Shard, merge_parts
from pykaldi_sat.jobs.step import Step
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.specifiers import files_named_in
from pykaldi_sat.kaldi.tables import write_table
from pykaldi_sat.kaldi.text import read_json, read_map, write_json, write_lines, write_map

log = logging.getLogger(__name__)

_OF_OLD_FEATURES = ("cmvn.scp", "conf/mfcc.conf")  # Kaldi's, which new features would leave stale


@dataclass(frozen=True)
class Keeping:
    keep_features: Annotated[bool, "keep a feats.scp that was made elsewhere, and add only what is missing"] = False
    keep_vad: Annotated[
        bool | None, "true keeps a vad.scp made elsewhere; unset, unless --vad-config replaces it with its features"
    ] = None


def make_features(
    data: Path,
    log_dir: Path,
    directory: Path,
    cepstra: Framing,
    vad: Detector,
    keeping: Keeping,
    compress: bool,
    jobs: Jobs,
) -> None:
    """Writes archives into `directory` and their tables into `data`. Tables made elsewhere go to `data/.backup`."""
    require(data.is_dir(), f"{data} does not exist; give a Kaldi data directory")
    directory, name = directory.resolve(), _unique_name(data)
    keeps_features = keeping.keep_features and is_foreign(data, "feats")
    keeps_vad = keeping.keep_vad is not False and is_foreign(data, "vad")
    if keeps_vad and keeping.keep_vad is None:
        log.info("keeping %s/vad.scp; --keep-vad false computes it anew", data)
    tables = [table for table, is_kept in (("feats", keeps_features), ("vad", keeps_vad)) if not is_kept]
    if not tables:
        return
    require(
        os.access(data, os.W_OK),
        f"{data} is read-only; copy its tables with 'pykaldi-sat copy-data', and run this on the copy",
    )
    segments = data / "segments" if (data / "segments").exists() else None
    inputs = [data / "feats.scp"] if keeps_features else [data / "wav.scp", segments, cepstra, compress]
    outputs = [data / "utt2num_frames", *(data / f"{table}.scp" for table in tables)]
    _back_up(data, [f"{table}.scp" for table in tables if is_foreign(data, table)])

    with Step(
        f"features_{name}",
        directory,
        jobs,
        [*inputs, vad, tables],
        outputs,
        log_dir,
        label=data,
        own_files=f"feats_{name}",
    ) as step:
        if step.is_done:
            return
        stems = {table: f"{table}_{name}" for table in [*tables, "frames"]}
        step.run(f"features_{name}", partial(_compute, data, segments, directory, stems, cepstra, vad, compress))
        if not keeps_features:
            _back_up(data, _OF_OLD_FEATURES if data.resolve() != Path.cwd() else (), remove=True)
            write_lines(data / "frame_shift", [f"{cepstra.frame_shift / 1000:g}"])
        merge_parts(data / "utt2num_frames", directory / stems["frames"], jobs.nj, "")
        for table in tables:
            merge_parts(data / f"{table}.scp", directory / stems[table], jobs.nj)


def with_features(
    data: DataDir, analysis: Analysis, prefer_tables: bool, target: Path, directory: Path, jobs: Jobs
) -> None:
    """Makes `target` a copy of `data` that has features and a VAD, with new archives in `directory`.

    Those of `data` are kept with `prefer_tables`, or if it has no audio.
    """
    if analysis.vector_table:
        _with_vectors(data, target, directory)
        return
    assert analysis.cepstra
    keeps = prefer_tables or not data.has("wav.scp")
    has_features, has_vad = (keeps and data.has(table) for table in ("feats.scp", "vad.scp"))
    without = [] if has_features else ["feats.scp", "frame_shift", "utt2num_frames", "conf/mfcc.conf"]
    copy_data(data, target, without=without + ["vad.scp"] * (not has_vad))
    write_map(target / "utt2session", data.session_names)  # they may come from outside the directory
    keeping = Keeping(has_features, has_vad)
    make_features(target, directory / "log", directory, analysis.cepstra, analysis.vad, keeping, False, jobs)


def _with_vectors(data: DataDir, target: Path, directory: Path) -> None:
    """Ready vectors stand in for the features."""
    copy_data(data, target, without=["vad.scp", "frame_shift", "feats.scp"])
    write_map(target / "utt2session", data.session_names)
    reader = VectorReader(data, vector_table_of(data))
    with write_table(f"ark,scp:{directory.resolve()}/vad.ark,{target}/vad.scp") as write:
        for key in data.utterances:
            write(key, reader.speech(key).voiced)


def analysis_of(data: Path, wanted: Analysis) -> Analysis:
    """How the tables of `data` were really made, as far as that is recorded. `wanted` fills in the rest."""
    if wanted.vector_table:
        return replace(wanted, vector_table=vector_table_of(DataDir(data)))
    front_end = front_end_of(data)
    cepstra = wanted.cepstra if wanted.cepstra and describe(wanted.cepstra) == front_end else None
    if front_end and not cepstra:
        with suppress(InputError):  # only Kaldi can compute them
            cepstra = cepstra_of(front_end, data)
    records = [record_beside(archive) for archive in files_named_in(data / "vad.scp")]
    settings = [read_json(path) if path.exists() else None for path in records]
    is_ours = settings == [asdict(wanted.vad)] * len(records)
    return replace(wanted, cepstra=cepstra, is_supplied=not (cepstra and is_ours))


def is_foreign(data: Path, table: str) -> bool:
    """Whether `data` has that table, and we did not make it for this very directory."""
    path, mark = data / f"{table}.scp", f"/{table}_{_unique_name(data)}."
    return path.exists() and not any(mark in entry for entry in read_map(path).values())


def _unique_name(data: Path) -> str:
    """Two data directories of one name may share a feature directory."""
    place = data.resolve()
    return f"{place.name}_{int(subprocess.check_output('cksum', input=bytes(place) + bytes([10])).split()[0])}"


def _back_up(data: Path, names: Sequence[str], remove: bool = False) -> None:
    for path in filter(Path.exists, (data / name for name in names)):
        (data / ".backup").mkdir(exist_ok=True)
        shutil.copyfile(path, data / ".backup" / path.name)
        if remove:
            path.unlink()


def _compute(
    data: Path,
    segments: Path | None,
    directory: Path,
    stems: dict[str, str],
    cepstra: Framing,
    vad: Detector,
    compress: bool,
    shard: Shard,
) -> None:
    vad_table = shard.table(directory, stems["vad"]) if "vad" in stems else None
    outputs = Outputs(vad_table, directory / f"{stems['frames']}.{shard.job}", compress)
    if vad_table:
        write_json(record_beside(directory / f"{stems['vad']}.{shard.job}.ark"), asdict(vad))
    if "feats" in stems:
        features = shard.table(directory, stems["feats"])
        compute_features(f"scp:{data}/wav.scp", features, AudioOptions(segments), cepstra, vad, outputs, shard)
    else:
        compute_vad(f"scp:{data}/feats.scp", vad, outputs, shard)

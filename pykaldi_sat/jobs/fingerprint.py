"""Digests that tell a step whether its inputs, options or outputs have changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.specifiers import files_named_by, files_named_in

# What steps read of a directory. Audio counts only where a step names wav.scp itself.
_READ_FROM_DIRECTORIES = (
    *("system.json", "info.json", "final.dubm", "final.hmm", "final.jfa", "delta_opts", "speakers"),
    *("feats.scp", "vad.scp", "stats.scp", "models.scp", "factors.scp", "bias.scp", "conf/mfcc.conf", "frame_shift"),
    *("utt2spk", "utt2session", "utt2uniq", "utt2source", "segments", "reco2file_and_channel"),
    *("spk2gender", "spk2person", "xvector.scp", "ivector.scp", "utt2dur", "utt2num_frames"),
)
_TOO_LARGE_TO_READ = (".ark", ".gz", ".npz", ".sqlite")


def file_state(path: Path) -> str:
    """Stands in for the content of a large file."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def fingerprint(*things: object) -> str:
    """A digest of paths (by content, not place), settings and collections of them. A text may name files too."""
    digest = hashlib.sha256()
    for part in _parts(things):
        digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()


@cache
def code_fingerprint() -> str:
    """Of this package's source, since code may change under one version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _parts(thing: object) -> Iterator[bytes]:
    if isinstance(thing, Path):
        require(thing.exists(), f"{thing} does not exist; check the path, or run the step that makes it")
        tables = [thing / name for name in _READ_FROM_DIRECTORIES if (thing / name).is_file()]
        yield from _contents(tables if thing.is_dir() else [thing])
    elif isinstance(thing, str):  # such as ctm:FILE, scp:FILE or ali:ark:COMMAND |
        yield os.fsencode(thing)
        if ":" in thing:
            yield from _contents(files_named_by([thing.partition(":")[2], thing.split(":", 2)[-1]]))
    elif is_dataclass(thing):
        yield from _parts([(name, getattr(thing, name)) for name in thing.__dataclass_fields__])
    elif isinstance(thing, Mapping | list | tuple):
        for item in thing.items() if isinstance(thing, Mapping) else thing:
            yield from _parts(item)
    else:
        yield repr(thing).encode()


def _contents(files: Iterable[Path]) -> Iterator[bytes]:
    for path in files:
        yield os.fsencode(path.name)
        if path.suffix in _TOO_LARGE_TO_READ:
            yield file_state(path).encode()
        else:
            with path.open("rb") as stream:
                yield hashlib.file_digest(stream, "sha256").digest()
        if path.name == "wav.scp":  # recordings of one size and date may be swapped, which only ctime shows
            yield " ".join(f"{file_state(own)} {own.stat().st_ctime_ns}" for own in files_named_in(path)).encode()
        elif path.suffix == ".scp":
            yield " ".join(map(file_state, files_named_in(path))).encode()

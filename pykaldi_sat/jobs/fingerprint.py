"""Digests that tell a step whether its inputs, options or outputs have changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pykaldi_sat import __version__
from pykaldi_sat.kaldi.specifiers import files_named_by, files_named_in

# What later steps read of a directory. Audio is read only where a step names wav.scp itself.
_READ_FROM_DIRECTORIES = (
    *("info.json", "final.dubm", "final.hmm", "final.jfa", "delta_opts", "speakers"),
    *("feats.scp", "vad.scp", "stats.scp", "models.scp", "factors.scp", "bias.scp", "conf/mfcc.conf", "frame_shift"),
    *("utt2spk", "utt2session", "utt2uniq", "utt2source", "segments", "reco2file_and_channel"),
    *("spk2gender", "spk2person"),
)


def file_state(path: Path) -> str:
    """Stands in for the content of archives and audio, which are too large to read for this."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def fingerprint(words: Iterable[str]) -> str:
    """Each word is the absolute path of a file or directory, or `name=value`, where the value may name files."""
    digest = hashlib.sha256(__version__.encode())
    for word in words:
        for part in _parts(word):
            digest.update(len(part).to_bytes(8, "little") + part)
    return digest.hexdigest()


def _parts(word: str) -> Iterator[bytes]:
    name, _, value = ("", "", word) if word.startswith("/") else word.partition("=")
    yield os.fsencode(name if value.startswith("/") and os.path.exists(value) else word)  # noqa: PTH110 (content counts, not place)
    if os.path.isdir(value) and not name:  # noqa: PTH112 (it may be too long for Path)
        files = [Path(value, table) for table in _READ_FROM_DIRECTORIES if Path(value, table).is_file()]
    else:
        files = files_named_by([value, value.partition(":")[2], value.split(":", 2)[-1]])
    for path in files:
        yield path.name.encode(errors="surrogateescape")
        if path.suffix in (".ark", ".gz"):
            yield file_state(path).encode()
        else:
            with path.open("rb") as stream:
                yield hashlib.file_digest(stream, "sha256").digest()
        if path.suffix == ".scp":
            yield " ".join(map(file_state, files_named_in(path))).encode()

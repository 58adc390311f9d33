"""What a file holds, in a few lines."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.gmm.hmm import Hmm
from pykaldi_sat.kaldi.encoding import Decoder, decoding
from pykaldi_sat.kaldi.gmm_files import decode_accumulator, decode_hmm
from pykaldi_sat.kaldi.records import FORMAT_VERSION, decode_record
from pykaldi_sat.kaldi.tables import read_table
from pykaldi_sat.kaldi.text import read_json, read_lines, to_text
from pykaldi_sat.kaldi.trials import read_score_file


def describe(path: Path) -> Iterator[str]:
    if path.is_dir():
        require((path / "info.json").exists(), f"{path} has no info.json; name one of the files in it")
        path /= "info.json"
    with path.open("rb") as stream:
        head = stream.read(4096)
    if path.suffix == ".json":
        yield json.dumps(read_json(path), indent=2)
    elif head.startswith((b"\0B", b"<")):
        with decoding(path) as decoder:
            yield _summary(_array_or_summary(decoder))
    elif path.suffix == ".scp" and path.name != "wav.scp":
        yield from _table(f"scp:{path}")
    elif path.suffix == ".ark" and (b"\0B" in head or b"[" in head):
        yield from _table(f"ark:{path}")
    elif path.name.startswith("scores"):
        scored = read_score_file(path)
        scores = np.asarray(scored.values)
        yield f"{len(scored)} scores of {len(scored.models)} models and {len(scored.tests)} tests"
        yield f"from {scores.min():.4g} to {scores.max():.4g}, mean {scores.mean():.4g}"
    elif head.startswith(b"\x89PNG"):
        yield "a PNG picture"
    else:
        lines = [line for _, line in read_lines(path)]
        yield f"text of {len(lines)} line(s)" + "".join(f", first: {to_text(line)[:80]}" for line in lines[:1])


def _table(rspecifier: str) -> Iterator[str]:
    kinds: Counter[str] = Counter()
    first = ""
    for key, value in read_table(rspecifier, _array_or_summary):
        description = _summary(value)
        first = first or f"first: {key}, {description}"
        kinds[description.split()[0]] += 1
    yield "a table of " + (", ".join(f"{count} {kind} object(s)" for kind, count in kinds.items()) or "nothing")
    yield from [first] if first else []


def _array_or_summary(decoder: Decoder) -> np.ndarray | str:
    """An array stays one, since an scp entry may take a range of it."""
    position = decoder.stream.tell()
    is_tagged = decoder.stream.peek(1)[:1] == b"<"
    token = decoder.token() if is_tagged else ""
    decoder.stream.seek(position)
    if not is_tagged:
        return decoder.array()
    if token in ("<DiagGMM>", "<SatHmm>"):
        return _hmm(decode_hmm(decoder))
    if token == "<GMMACCS>":
        moments = decode_accumulator(decoder).moments
        return "GMM accumulator of {} Gaussians in {} dimensions, {:.0f} frames".format(
            *moments.first.shape, moments.counts.sum()
        )
    require(token.startswith("<Sat"), f"{decoder.where} holds a {token[:40]}, which this toolkit does not write")
    parts = (f"\n  {name}: {_summary(values)}" for name, values in decode_record(decoder, token[1:-1]).items())
    return f"{token[1:-1]} of format version {FORMAT_VERSION}" + "".join(parts)


def _summary(values: np.ndarray | str) -> str:
    if isinstance(values, str):
        return values
    return f"vector of {len(values)}" if values.ndim == 1 else "matrix of {} x {}".format(*values.shape)


def _hmm(hmm: Hmm) -> str:
    kind = "GMM of" if hmm.num_states == 1 else f"HMM of {hmm.num_states} states, each of"
    return f"{kind} {hmm.gauss_per_state} Gaussians in {hmm.emissions.dimension} dimensions"

"""What a lab's recogniser or aligner writes: posteriors, phone lengths and CTM files."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import InputError
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.text import read_lines, to_text

_FRAME = re.compile(rb"\[([^\[\]]*)\]")


@dataclass(frozen=True)
class Posterior:
    sizes: np.ndarray  # (T,) entries of each frame
    indices: np.ndarray  # (E,)
    weights: np.ndarray  # (E,)


def _binary_pairs(decoder: Decoder, data: bytes, second_type: str) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.frombuffer(data, [("width1", "i1"), ("first", "<i4"), ("width2", "i1"), ("second", second_type)])
    if (pairs["width1"] != 4).any() or (pairs["width2"] != 4).any():
        raise decoder.error("does not hold pairs of numbers")
    return pairs["first"], pairs["second"]


def decode_posterior(decoder: Decoder) -> Posterior:
    if decoder.binary:
        frames = [decoder.read(10 * decoder.integer()) for _ in range(decoder.integer())]
        sizes = [len(frame) // 10 for frame in frames]
        return Posterior(np.array(sizes, int), *_binary_pairs(decoder, b"".join(frames), "<f4"))
    line = decoder.line()
    rows = [frame.split() for frame in _FRAME.findall(line)]
    if _FRAME.sub(b"", line).strip() or any(len(row) % 2 for row in rows):
        raise decoder.error("is not a Posterior, [ index weight ... ] for each frame")
    words = [word for row in rows for word in row]
    sizes = [len(row) // 2 for row in rows]
    return Posterior(
        np.array(sizes, int), decoder.numbers(words[::2], np.int32), decoder.numbers(words[1::2], np.float32)
    )


def decode_phone_lengths(decoder: Decoder) -> np.ndarray:
    """The frame counts in an entry of `ali-to-phones --write-lengths`."""
    if decoder.binary:
        lengths = _binary_pairs(decoder, decoder.read(10 * decoder.integer()), "<i4")[1]
    else:
        pairs = [pair.split() for pair in decoder.line().split(b";") if pair.strip()]
        if any(len(pair) != 2 for pair in pairs):
            raise decoder.error("does not hold 'phone length ; ...' as ali-to-phones --write-lengths writes it")
        lengths = decoder.numbers([length for _, length in pairs], np.int32)
    if (lengths < 1).any():
        raise decoder.error("has a phone of no length")
    return lengths


def read_ctm(path: Path) -> dict[str, dict[str, np.ndarray]]:
    """The times in seconds at which a unit starts or ends, by name and then channel."""
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number, line in read_lines(path):
        if line.startswith(b";;"):
            continue
        try:
            name, channel, start, duration, _ = line.split()[:5]
            edges = [float(start), float(start) + float(duration)]
            if not 0 <= edges[0] <= edges[1] < math.inf:
                raise ValueError
        except ValueError:
            raise InputError(f"{path}:{number}: expected 'key channel start duration phone', in seconds") from None
        times[to_text(name)][to_text(channel)] += edges
    return {name: {channel: np.unique(edges) for channel, edges in sides.items()} for name, sides in times.items()}

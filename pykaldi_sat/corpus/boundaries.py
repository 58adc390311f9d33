"""`--boundaries`: where the within-session segments of a data directory lie."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.frames import Segmenter
from pykaldi_sat.corpus.front_ends import frame_seconds
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.segmentation import fixed_length_labels, labels_from_boundaries, spectral_boundaries
from pykaldi_sat.kaldi.alignments import decode_phone_lengths, read_ctm
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.tables import read_table
from pykaldi_sat.kaldi.text import split_fields

log = logging.getLogger(__name__)

_FALLBACK_FRAMES = 10  # the mean length of a phone in Vogt et al.
_CTM_SLACK_SECONDS = 0.5
_SIDES = {"A": 0, "B": 1}


def needs_data(boundaries: str) -> bool:
    """Whether the boundaries belong to one data directory and cannot serve another."""
    return boundaries.startswith(("ctm:", "ali:"))


def segmenter_of_frames(boundaries: str) -> Segmenter:
    """The kinds that need nothing but the frames."""
    if boundaries == "spectral":
        return lambda _, raw, __: labels_from_boundaries(spectral_boundaries(raw), len(raw))
    kind, _, length = boundaries.partition(":")
    require(
        not needs_data(boundaries), "the model was trained on phone boundaries; use a step, and give it --boundaries"
    )
    require(
        kind == "fixed" and length.isdecimal() and int(length),
        f"--boundaries must be fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER, not '{boundaries}'",
    )
    return lambda _, __, voiced: fixed_length_labels(voiced, int(length))


def make_segmenter(boundaries: str, data: DataDir, keys: Sequence[str]) -> Segmenter:
    """For the utterances `keys`. Those that a CTM or an alignment lacks get fixed segments, with a warning."""
    if not needs_data(boundaries):
        return segmenter_of_frames(boundaries)
    kind, _, argument = boundaries.partition(":")
    source = (_Ctm if kind == "ctm" else _Alignments)(argument, data)
    require(
        any(map(source.has, data.utterances)),
        f"{argument} names no utterance or recording of {data.path}; give the boundaries of this data",
    )
    if missing := [key for key in keys if not source.has(key)]:
        log.warning("%s lacks %d utterance(s), first %s; they get fixed segments", argument, len(missing), missing[0])

    def segment(key: str, raw: np.ndarray, voiced: np.ndarray) -> np.ndarray:
        if not source.has(key):
            return fixed_length_labels(voiced, _FALLBACK_FRAMES)
        return labels_from_boundaries(source.frames(key, len(raw)), len(raw))

    return segment


def read_origins(data: DataDir) -> dict[str, tuple[str, int, int]]:
    """For each utterance that cut-data made: the one it came from, its first frame there, and that one's length."""
    try:
        rows = {key: split_fields(value) for key, value in data.optional_map("utt2source").items()}
        return {key: (source, int(first), int(length)) for key, (source, first, length) in rows.items()}
    except ValueError:
        raise InputError(f"{data.path}/utt2source is damaged; cut the data again") from None


class _Alignments:
    def __init__(self, rspecifier: str, data: DataDir) -> None:
        self._name, self._origins = rspecifier, read_origins(data)
        wanted = {*data.utterances, *(source for source, _, _ in self._origins.values())}
        self._lengths = {key: lengths for key, lengths in read_table(rspecifier, decode_phone_lengths) if key in wanted}

    def has(self, key: str) -> bool:
        return self._origins.get(key, (key,))[0] in self._lengths

    def frames(self, key: str, num_frames: int) -> np.ndarray:
        source, first, length = self._origins.get(key, (key, 0, num_frames))
        ends = self._lengths[source].cumsum()
        total = int(ends[-1]) if len(ends) else 0
        subsampling = max(1, round(length / max(total, 1)))  # 3 for a chain model
        require(
            abs(subsampling * total - length) <= subsampling + 2,  # --snip-edges makes a difference of two
            f"{self._name}: {source} is aligned over {total} frames but has {length}; align these features",
        )
        return subsampling * ends - first


class _Ctm:
    """A line that names the utterance counts from its start, and one that names the recording from that one's."""

    def __init__(self, name: str, data: DataDir) -> None:
        self._name, self._times, self._shift = name, read_ctm(Path(name)), frame_seconds(data.path)
        self._segments, self._origins = data.segments, read_origins(data)
        self._sides = {key: split_fields(value) for key, value in data.optional_map("reco2file_and_channel").items()}

    def _find(self, key: str) -> tuple[np.ndarray, float, bool] | None:
        """The times, the utterance's start among them, and whether they are the utterance's own."""
        segment = self._segments[key]
        source, first, _ = self._origins.get(key, (key, 0, 0))
        file, *label = self._sides.get(segment.recording, [segment.recording])
        side = label[0] if label else segment.channel
        for name, start in ((file, segment.start), (segment.recording, segment.start), (source, first * self._shift)):
            if name in self._times:
                channels = self._times[name]
                is_shared = name == file and side is not None  # by both sides of a call
                times = next(iter(channels.values())) if len(channels) == 1 and not is_shared else self._of(name, side)
                return None if times is None else (times, start, name == key and not is_shared)
        return None

    def _of(self, name: str, side: str | int | None) -> np.ndarray | None:
        """The times of one channel, given by its label or its number from 0. Labels count from A, from 1 or from 0."""
        channels = self._times[name]
        require(
            side is not None,
            f"{self._name}: {name} has the channels {' and '.join(channels)}; say which is meant in the data's"
            " reco2file_and_channel, or in a fifth field of segments",
        )

        def number(label: str) -> str | int:
            return int(label) - ("0" not in channels) if label.isdecimal() else _SIDES.get(label.upper(), label)

        wanted = number(side) if isinstance(side, str) else side
        return next((times for label, times in channels.items() if number(label) == wanted), None)

    def has(self, key: str) -> bool:
        return self._find(key) is not None

    def frames(self, key: str, num_frames: int) -> np.ndarray:
        times, start, is_own = self._find(key) or (np.zeros(1), 0, False)
        require(
            not is_own or key in self._origins or times[-1] - start <= num_frames * self._shift + _CTM_SLACK_SECONDS,
            f"{self._name}: {key} has a unit at {times[-1]:.2f} s but lasts {num_frames * self._shift:.2f} s;"
            " lines with times in the recording must name the recording",
        )
        return np.rint((times - start) / self._shift)

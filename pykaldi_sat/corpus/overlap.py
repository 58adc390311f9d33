"""Speech that two data directories share: under one path, or as a copy under another name or in another format."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.features import read_recording
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.kaldi.specifiers import files_named_by, split_range
from pykaldi_sat.kaldi.streams import is_file_name, split_offset


class Overlaps:
    """Finds the overlap of any number of pairs, and reads no recording twice."""

    def __init__(self) -> None:
        self._place, self._bytes, self._samples = cache(_place), cache(_bytes_digest), cache(_samples_digest)

    def between(self, first: Survey, second: Survey) -> dict[str, str]:
        """For each utterance of `second` whose recording or features are in `first` too, an utterance there."""
        shared: dict[str, str] = {}
        for marks in (_feature_places, lambda survey: survey.features):
            known = {mark: key for key, mark in marks(first).items()}
            shared |= {key: known[mark] for key, mark in marks(second).items() if mark in known}
        twins, uses = defaultdict[str, set[str]](set), defaultdict[str, dict[int, str]](dict)
        for theirs, own in self._recordings(first, second):
            twins[own].add(theirs)
        for key, segment in first.data.segments.items():
            uses[segment.recording][segment.channel or 0] = key
        for key, segment in second.data.segments.items():
            for recording in sorted(twins.get(segment.recording, ())):
                if other := uses[recording].get(segment.channel or 0):
                    shared[key] = other
        return shared

    def _recordings(self, first: Survey, second: Survey) -> Iterator[tuple[str, str]]:
        """Content is read only where a size or a length agrees."""
        surveys = first, second
        places = [{key: self._place(entry) for key, entry in own.entries.items()} for own in surveys]
        same_place = list(_equal(places, lambda side, key: None))
        yield from same_place
        found = {key for _, key in same_place}
        lengths = [
            {key: info for key, info in own.audio.items() if own is first or key not in found} for own in surveys
        ]
        yield from _equal(lengths, lambda side, key: self._samples(surveys[side].entries[key]))
        if any(len(own.audio) < len(own.entries) for own in surveys):  # some were too slow to decode
            sizes = [
                {key: path.stat().st_size for key, path in own.items() if isinstance(path, Path)} for own in places
            ]
            yield from _equal(sizes, lambda side, key: self._bytes(places[side][key]))


def _equal(
    outlines: Sequence[Mapping[str, Hashable]], content: Callable[[int, str], Hashable]
) -> Iterator[tuple[str, str]]:
    """The pairs of keys from two tables whose outline and content agree."""
    common, known = set(outlines[0].values()) & set(outlines[1].values()), defaultdict(list)
    for key, outline in outlines[0].items():
        if outline in common:
            known[outline, content(0, key)].append(key)
    for key, outline in outlines[1].items():
        if outline in common:
            yield from ((other, key) for other in known[outline, content(1, key)])


def _place(entry: str) -> Path | str:
    """The file that an entry reads, or else the entry: an offset, or a pipe that reads several files or none."""
    files = files_named_by([entry]) if not (is_file_name(entry) and split_offset(entry)[1]) else []
    return files[0].resolve() if len(files) == 1 else entry


def _feature_places(survey: Survey) -> dict[str, tuple[str, int]]:
    entries, real = survey.data.optional_map("feats.scp"), cache(os.path.realpath)
    places = {key: split_offset(split_range(entry)[0]) for key, entry in entries.items()}
    return {key: (real(path), offset) for key, (path, offset) in places.items()}


def _bytes_digest(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _samples_digest(entry: str) -> int:
    return hash(read_recording(entry, entry)[0].astype(np.float32).tobytes())

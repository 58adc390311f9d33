"""What a data directory holds, found from its tables and from the headers of its audio."""

import random
from collections import Counter
from collections.abc import Collection
from functools import cached_property

import numpy as np

from pykaldi_sat.corpus.features import recording_info
from pykaldi_sat.corpus.front_ends import frame_seconds
from pykaldi_sat.corpus.rates import working_rate
from pykaldi_sat.corpus.vectors import FRAME_SECONDS, stated_lengths, vector_table_of
from pykaldi_sat.errors import InputError
from pykaldi_sat.frontend.audio import AudioInfo
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.specifiers import files_named_by
from pykaldi_sat.kaldi.streams import is_file_name
from pykaldi_sat.kaldi.tables import Script

_WITH_HEADERS = (".wav", ".flac", ".sph", ".aif", ".aiff", ".au", ".caf", ".w64")
_MOST_DECODED, _MOST_MATRICES = 50, 5000  # a second or two for each


class Survey:
    """Headers are quick to read, but pipes, compressed audio and features must be read whole.

    Of those, a seeded choice stands for the rest, unless the survey is `thorough`.
    """

    def __init__(self, data: DataDir, thorough: bool = False) -> None:
        self.data, self._thorough = data, thorough

    @property
    def has_only_vectors(self) -> bool:
        return bool(vector_table_of(self.data)) and not self.data.tables("wav.scp", "feats.scp")

    @cached_property
    def entries(self) -> dict[str, str]:
        """The wav.scp entry of each recording in use."""
        data, table = self.data, self.data.optional_map("wav.scp")
        if self.has_only_vectors:
            return {}
        recordings = dict.fromkeys(segment.recording for segment in data.segments.values())
        if (missing := [key for key in recordings if key not in table]) and not data.has("feats.scp"):
            raise InputError(f"{data.path}/wav.scp lacks {len(missing)} recording(s), first {missing[0]}; add them")
        return {key: table[key] for key in recordings if key in table}

    def where(self, recording: str) -> str:
        return f"{self.data.path}/wav.scp: {recording} ({self.entries[recording]})"

    @cached_property
    def audio(self) -> dict[str, AudioInfo]:
        """Of the recordings that were looked at. Where there are features, files may be gone and pipes are not run."""
        has_features = self.data.has("feats.scp")
        entries = {key: entry for key, entry in self.entries.items() if not has_features or _is_file(entry)}
        slow = {key for key, entry in entries.items() if not entry.lower().endswith(_WITH_HEADERS)}
        skipped = slow - set(self._choice(slow, _MOST_DECODED))
        return {key: recording_info(entry, self.where(key)) for key, entry in entries.items() if key not in skipped}

    @cached_property
    def features(self) -> dict[str, tuple[int, int]]:
        """The frames and a checksum of the utterances that were looked at."""
        if not self.data.has("feats.scp"):
            return {}
        script = Script(self.data.path / "feats.scp")
        matrices = ((key, script[key]) for key in self._choice(self.data.utterances, _MOST_MATRICES))
        return {key: (len(matrix), hash(matrix.astype(np.float32).tobytes())) for key, matrix in matrices}

    @cached_property
    def lengths(self) -> np.ndarray:
        """In seconds, of the utterances whose length is known."""
        if self.features:
            return np.array([frames for frames, _ in self.features.values()]) * frame_seconds(self.data.path)
        if self.has_only_vectors:
            return np.array(list(stated_lengths(self.data).values())) * FRAME_SECONDS
        ends = {key: info.length / info.rate for key, info in self.audio.items()}
        segments = [own for own in self.data.segments.values() if own.end > 0 or own.recording in ends]
        return np.array([(own.end if own.end > 0 else ends[own.recording]) - own.start for own in segments])

    @property
    def seconds(self) -> float:
        """Of all utterances, pauses included."""
        return float(self.lengths.mean()) * len(self.data.utterances)

    @property
    def is_partial(self) -> bool:
        return len(self.features) < len(self.data.utterances) if self.features else len(self.audio) < len(self.entries)

    @cached_property
    def working_rate(self) -> int:
        return working_rate(self.data.path, needs_audio=True)

    @property
    def rates(self) -> Counter[int]:
        return Counter(info.rate for info in self.audio.values())

    def _choice(self, keys: Collection[str], most: int) -> list[str]:
        if self._thorough or len(keys) <= most:
            return sorted(keys)
        return sorted(random.Random(0).sample(sorted(keys), most))


def _is_file(entry: str) -> bool:
    return is_file_name(entry) and bool(files_named_by([entry]))

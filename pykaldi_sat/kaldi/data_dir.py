"""Kaldi data directories, and the sessions in them."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.text import read_map, split_fields, to_bytes, write_map

log = logging.getLogger(__name__)

Per = Literal["utterance", "session", "speaker"]

VECTOR_TABLES = ("xvector.scp", "ivector.scp")
_SEXES = {"m": "m", "f": "f", "male": "m", "female": "f"}


@dataclass(frozen=True)
class Segment:
    recording: str
    start: float = 0.0
    end: float = -1.0  # the end of the recording
    channel: int | None = None


@dataclass(frozen=True)
class Unit:
    """What is enrolled or tested as one: an utterance, a session or a speaker."""

    speaker: str
    sessions: dict[str, list[str]]

    @property
    def utterances(self) -> list[str]:
        return [utterance for session in self.sessions.values() for utterance in session]


def read_segments(path: Path) -> dict[str, Segment]:
    segments = {}
    for utterance, value in read_map(path).items():
        try:
            recording, start, end, *channel = split_fields(value)
            segment = Segment(recording, float(start), float(end), *map(int, channel))
        except ValueError, TypeError:
            raise InputError(
                f"{path}: {utterance}: expected 'recording start end [channel]', found '{value}'"
            ) from None
        require(
            0 <= segment.start < math.inf and (segment.start < segment.end < math.inf or segment.end == -1),
            f"{path}: {utterance} runs from {start} to {end}; times must rise from 0, or end with -1",
        )
        segments[utterance] = segment
    return segments


def read_sexes(path: Path) -> dict[str, str]:
    table = read_map(path, one_word=True)
    for speaker, sex in table.items():
        require(sex.lower() in _SEXES, f"{path}: {speaker} has '{sex}'; write m or f, or remove the file")
    return {speaker: _SEXES[sex.lower()] for speaker, sex in table.items()}


def write_speakers(path: Path, utt2spk: Mapping[str, str]) -> None:
    """Writes utt2spk and spk2utt."""
    spk2utt = defaultdict(list)
    for utterance in sorted(utt2spk, key=to_bytes):
        spk2utt[utt2spk[utterance]].append(utterance)
    write_map(path / "utt2spk", utt2spk)
    write_map(path / "spk2utt", {speaker: " ".join(own) for speaker, own in spk2utt.items()})


class DataDir:
    """Tables are read when first needed. spk2utt is never read: utt2spk says the same.

    Without `labelled`, a missing utt2spk means that every utterance has a speaker of its own.
    """

    def __init__(self, path: Path, utt2session: Path | None = None, labelled: bool = True) -> None:
        require(path.is_dir(), f"{path} is not a directory; give a Kaldi data directory")
        self.path, self._utt2session, self._labelled = path, utt2session, labelled

    def has(self, table: str) -> bool:
        return (self.path / table).exists()

    def tables(self, *names: str) -> list[Path]:
        """The paths of those that it has."""
        return [self.path / name for name in names if self.has(name)]

    def optional_map(self, table: str) -> dict[str, str]:
        return read_map(self.path / table) if self.has(table) else {}

    @cached_property
    def utterances(self) -> list[str]:
        table = next((name for name in ("feats.scp", "segments", "wav.scp", *VECTOR_TABLES) if self.has(name)), None)
        require(table, f"{self.path} has neither feats.scp nor wav.scp; give a Kaldi data directory")
        keys = sorted(read_map(self.path / str(table)), key=to_bytes)
        require(keys, f"{self.path}/{table} is empty; it needs a line for each utterance")
        return keys

    @cached_property
    def segments(self) -> dict[str, Segment]:
        """Without a segments file, each utterance is a whole recording."""
        if self.has("segments"):
            return self._covering(self.path / "segments", read_segments(self.path / "segments"))
        return {utterance: Segment(utterance) for utterance in self.utterances}

    @cached_property
    def utt2spk(self) -> dict[str, str]:
        if not self._labelled and not self.has("utt2spk"):
            return {utterance: utterance for utterance in self.utterances}
        table = read_map(self.path / "utt2spk", one_word=True)
        covering = self._covering(self.path / "utt2spk", table)
        if len(table) > len(covering):
            log.warning("%s: %d utterances of utt2spk have no audio or features", self.path, len(table) - len(covering))
        return covering

    @cached_property
    def sexes(self) -> dict[str, str]:
        """`m` or `f` for each speaker that spk2gender names, who may be some or none."""
        if not self.has("spk2gender"):
            return {}
        table, speakers = read_sexes(self.path / "spk2gender"), dict.fromkeys(self.utt2spk.values())
        if missing := [speaker for speaker in speakers if speaker not in table]:
            log.warning(
                "%s/spk2gender lacks %d speaker(s), first %s; their sex counts as unknown, and the others keep theirs",
                *(self.path, len(missing), missing[0]),
            )
        return {speaker: table[speaker] for speaker in speakers if speaker in table}

    @cached_property
    def people(self) -> dict[str, str]:
        """The person behind each speaker: a speed-changed copy has a new label, but utt2uniq ties it back."""
        originals = self.optional_map("utt2uniq")
        owners = dict(self.utt2spk)
        people = self.optional_map("spk2person")  # cut-data leaves this in place of utt2uniq
        for utterance, speaker in self.utt2spk.items():
            people.setdefault(speaker, owners.setdefault(originals.get(utterance, utterance), speaker))
        return {speaker: people[speaker] for speaker in self.utt2spk.values()}

    @cached_property
    def session_names(self) -> dict[str, str]:
        source = self._utt2session or self.path / "utt2session"
        if self._utt2session or source.exists():
            names, origin = self._covering(source, read_map(source, one_word=True)), str(source)
        else:
            names = {utterance: segment.recording for utterance, segment in self.segments.items()}
            origin = "the recordings in segments" if self.has("segments") else "the utterances"
        count = len({(self.utt2spk[utterance], name) for utterance, name in names.items()})
        log.info("%s: %d sessions, from %s", self.path, count, origin)
        return names

    @cached_property
    def utt2session(self) -> dict[str, str]:
        """A session belongs to one speaker, so a name that two of them use is prefixed with the speaker."""
        names = self.session_names
        pairs = {(self.utt2spk[utterance], name) for utterance, name in names.items()}
        users = Counter(name for _, name in pairs)
        keys = {(speaker, name): f"{speaker}-{name}" if users[name] > 1 else name for speaker, name in pairs}
        clash, count = Counter(keys.values()).most_common(1)[0]
        require(count == 1, f"{self.path}: two sessions would both be called {clash}; rename one in utt2session")
        return {utterance: keys[self.utt2spk[utterance], name] for utterance, name in names.items()}

    def units(self, per: Per) -> dict[str, Unit]:
        if per == "utterance":
            return {key: Unit(speaker, {key: [key]}) for key, speaker in self.utt2spk.items()}
        units: dict[str, Unit] = {}
        for utterance, speaker in self.utt2spk.items():
            session = self.utt2session[utterance]
            unit = units.setdefault(speaker if per == "speaker" else session, Unit(speaker, {}))
            unit.sessions.setdefault(session, []).append(utterance)
        return units

    def sessions_of_speakers_with(self, least_sessions: int) -> list[Unit]:
        speakers = [unit for unit in self.units("speaker").values() if len(unit.sessions) >= least_sessions]
        return [Unit(unit.speaker, {name: keys}) for unit in speakers for name, keys in unit.sessions.items()]

    def _covering(self, source: Path, table: dict) -> dict:
        """The table's entries for our utterances. Kaldi's utilities leave surplus keys behind."""
        missing = [utterance for utterance in self.utterances if utterance not in table]
        if missing:
            raise InputError(f"{source} lacks {len(missing)} utterance(s), first {missing[0]}; add a line for each")
        return {utterance: table[utterance] for utterance in self.utterances}

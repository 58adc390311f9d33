"""Protocol directories: `data/`, `trials/`, and `conditions`, whose lines name a condition and its two sets."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.data_dir import write_speakers
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import read_map, split_fields, write_lines, write_map

if TYPE_CHECKING:
    import numpy as np

log = logging.getLogger(__name__)

DURATION_CONDITIONS = ("full-full", "20-20", "10-10", "full-20", "full-10", "10-2")  # after Vogt et al.
_RESERVED = ("models", "speakers", "system")
_ENROLL_PIECES = {"20": 2, "10": 3}
_TEST_PIECES = {"20": 4, "10": 6, "2": 12}
_MULTI_ENROLL_SECONDS = 21  # five sentences of 4.2 s, as in Matsui and Aikawa
_ROTATIONS = 3


@dataclass(frozen=True)
class Condition:
    name: str
    enroll: str
    test: str


def read_conditions(protocol: Path, wanted: Sequence[str] = ()) -> list[Condition]:
    path = protocol / "conditions"
    rows = {name: split_fields(sets) for name, sets in read_map(path).items()}
    require(rows, f"{path} is empty; it needs a line 'condition enrolment-set test-set'")
    conditions = []
    for name in dict.fromkeys(wanted or rows):
        require(name in rows, f"{path} has no condition {name}; it has {' '.join(rows)}")
        require(len(rows[name]) == 2, f"{path}: {name}: expected 'condition enrolment-set test-set'")
        require(name not in _RESERVED, f"{path}: each system has a folder called {name}; rename that condition")
        for word in (name, *rows[name]):
            require("/" not in word and not word.startswith("."), f"{path}: {word} cannot name a folder; rename it")
        speakers = (protocol / "data" / own / "utt2spk" for own in ("train", rows[name][0]))
        for needed in (protocol / "trials" / name, protocol / "data" / rows[name][1], *speakers):
            require(needed.exists(), f"{needed} does not exist, and the condition {name} needs it")
        conditions.append(Condition(name, *rows[name]))
    return conditions


@dataclass(frozen=True)
class Clip:
    """A stretch of one recording."""

    key: str
    speaker: str  # the label in its data directory
    person: str
    session: str
    recording: str
    start: float = 0.0
    end: float = -1.0


@dataclass(frozen=True)
class Session:
    """One recording."""

    name: str
    person: str
    utterances: Sequence[tuple[str, float, float]]  # key, start, end

    @property
    def seconds(self) -> float:
        return self.utterances[-1][2]

    def clip(self, key: str, start: float, end: float, speaker: str | None = None) -> Clip:
        return Clip(key, speaker or key, self.person, self.name, self.name, start, end)


def write_clips(folder: Path, clips: Sequence[Clip], audio: Mapping[str, str], sexes: Mapping[str, str]) -> None:
    """A data directory. `audio` is the wav.scp entry of each recording, and `sexes` is by person, or empty."""
    write_map(folder / "wav.scp", {clip.recording: audio[clip.recording] for clip in clips})
    write_map(folder / "utt2session", {clip.key: clip.session for clip in clips})
    write_speakers(folder, {clip.key: clip.speaker for clip in clips})
    for optional in ("segments", "spk2gender"):
        (folder / optional).unlink(missing_ok=True)
    if any(clip.key != clip.recording for clip in clips):
        write_map(folder / "segments", {c.key: f"{c.recording} {c.start:.2f} {c.end:.2f}" for c in clips})
    if sexes:
        write_map(folder / "spk2gender", {clip.speaker: sexes[clip.person] for clip in clips})


class ProtocolWriter:
    def __init__(self, directory: Path, audio: Mapping[str, str], sexes: Mapping[str, str]) -> None:
        """`audio` and `sexes` are as for write_clips."""
        self._directory, self._audio, self._sexes = directory, audio, sexes
        self._conditions: list[Condition] = []
        self._impossible: list[str] = []

    def write_data(self, name: str, clips: Sequence[Clip]) -> None:
        write_clips(self._directory / "data" / name, clips, self._audio, self._sexes)

    def write_condition(
        self, condition: Condition, enroll: Sequence[Clip], test: Sequence[Clip], trials: Iterable[str]
    ) -> None:
        self.write_data(condition.enroll, enroll)
        self.write_data(condition.test, test)
        write_lines(self._directory / "trials" / condition.name, trials)
        self._conditions.append(condition)

    def add_condition(
        self,
        condition: Condition,
        enroll: Sequence[Clip],
        test: Sequence[Clip],
        tested: Iterable[Clip] | None = None,
        known_impostors: bool = True,
    ) -> None:
        """Each model meets every same-sex test (of `tested`, if given) from a session that it was not enrolled on.

        Without `known_impostors`, enrolled people meet only their own model. A condition without targets is left out.
        """
        models = defaultdict(list)
        for clip in enroll:
            models[clip.speaker].append(clip)
        lines, tested = [], list(test if tested is None else tested)
        known = set() if known_impostors else {clip.person for clip in enroll}
        for model, clips in models.items():
            person, used = clips[0].person, {clip.session for clip in clips}
            for clip in tested:
                is_fair = clip.session not in used and (clip.person == person or clip.person not in known)
                if is_fair and self._sexes.get(clip.person) == self._sexes.get(person):
                    lines.append(f"{model} {clip.key} {'target' if clip.person == person else 'nontarget'}")
        if {line.endswith(" target") for line in lines} == {True, False}:
            self.write_condition(condition, enroll, test, sorted(lines))
        else:
            self._impossible.append(condition.name)

    def add_duration_conditions(self, sessions: Sequence[Session], names: Sequence[str] = DURATION_CONDITIONS) -> None:
        def pieces(length: str, most: Mapping[str, int]) -> list[Clip]:
            return [
                session.clip(f"{session.name}-{length}-{k:02d}", k * seconds, (k + 1) * seconds)
                for session in sessions
                for seconds in [session.seconds if length == "full" else int(length)]
                for k in range(min(most.get(length, 1), int(session.seconds // seconds)))
            ]

        for name in names:
            enroll, test = name.split("-")
            condition = Condition(name, f"enroll_{enroll}", f"test_{test}")
            self.add_condition(condition, pieces(enroll, _ENROLL_PIECES), pieces(test, _TEST_PIECES))

    def add_multi_session_conditions(self, sessions: Sequence[Session], rotations: int = _ROTATIONS) -> None:
        """Customers, those with three sessions or more, enrol on all but one. Tests last a second."""
        test = [clip for session in sessions for clip in one_second_tests(session)]
        for held_out in range(rotations):
            enroll = [
                enrolment_clip(session)
                for own in by_person(sessions).values()
                for number, session in enumerate(own)
                if len(own) >= _ROTATIONS and number != held_out
            ]
            used, name = {clip.session for clip in enroll}, f"multi{held_out + 1}"
            unused = (clip for clip in test if clip.session not in used)
            self.add_condition(Condition(name, f"{name}_enroll", "multi_test"), enroll, test, unused)

    def finish(self) -> None:
        """`conditions` comes last, so a protocol that has it is whole."""
        require(
            self._conditions, "no condition can be made; it takes two evaluated speakers of one sex, with two sessions"
        )
        if self._impossible:
            log.warning(
                "the corpus has too few or too short sessions for the conditions %s", " ".join(self._impossible)
            )
        write_lines(self._directory / "conditions", (f"{c.name} {c.enroll} {c.test}" for c in self._conditions))
        log.info("done %d conditions in %s", len(self._conditions), self._directory)


def by_person(sessions: Iterable[Session]) -> dict[str, list[Session]]:
    own = defaultdict(list)
    for session in sessions:
        own[session.person].append(session)
    return own


def enrolment_clip(session: Session) -> Clip:
    return session.clip(f"{session.name}-enroll", 0, min(_MULTI_ENROLL_SECONDS, session.seconds), session.person)


def one_second_tests(session: Session) -> list[Clip]:
    """The middle of each utterance."""
    spans = [(key, (start + end) / 2) for key, start, end in session.utterances if end - start >= 1]
    return [session.clip(f"{key}-1s", middle - 0.5, middle + 0.5) for key, middle in spans]


def write_recording(directory: Path, name: str, samples: np.ndarray, rate: int) -> str:
    """Stores a recording in the protocol directory, and gives its wav.scp entry."""
    import soundfile  # reading a protocol needs neither it nor NumPy

    encoded, path = BytesIO(), directory.absolute() / "wav" / f"{name}.wav"
    soundfile.write(encoded, samples, rate, format="WAV", subtype="PCM_16")
    with open_output(path) as stream:
        stream.write(encoded.getbuffer())
    return str(path)

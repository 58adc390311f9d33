"""Protocol directories from trees of audio: LibriSpeech as distributed, and any `speaker/session/file` folder."""

import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.features import read_recording
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.experiments.protocol import Clip, Condition, ProtocolWriter, Session, write_recording
from pykaldi_sat.frontend.audio import FULL_SCALE, resample
from pykaldi_sat.jobs.shards import with_progress
from pykaldi_sat.kaldi.data_dir import read_sexes
from pykaldi_sat.kaldi.text import read_lines, to_text, write_map

log = logging.getLogger(__name__)

_LAST_START_SECONDS = 115  # an evaluation session takes utterances until it lasts about two minutes
_MOST_SESSIONS = 8  # of an evaluation speaker; trials grow with the square


@dataclass(frozen=True)
class AudioFile:
    path: Path
    speaker: str
    session: str
    key: str

    def clip(self, speaker: str | None = None) -> Clip:
        return Clip(self.key, speaker or self.speaker, self.speaker, self.session, self.key)


def audio_files(root: Path) -> list[AudioFile]:
    """Keys are `speaker-session-file`, so they sort by speaker as Kaldi requires. White space becomes `_`."""
    files = []
    for path in sorted(root.absolute().glob("[!.]*/[!.]*/[!.]*")):
        if path.suffix.lower() in (".wav", ".flac"):
            speaker, folder, stem = (re.sub(r"\s", "_", name) for name in (*path.parts[-3:-1], path.stem))
            session = f"{speaker}-{folder}"
            files.append(AudioFile(path, speaker, session, f"{session}-{stem.removeprefix(session + '-')}"))
    require(files, f"{root} has no speaker/session/*.wav or *.flac files; give the folder that holds the speakers")
    key, count = Counter(file.key for file in files).most_common(1)[0]
    require(count == 1, f"two files under {root} would both get the key {key}; rename one")
    return files


def _joined(name: str, files: Sequence[AudioFile], protocol: Path) -> tuple[Session, str]:
    """A session's first utterances as one recording, so that pieces can be cut across them."""
    signals, utterances, end, rate = [], [], 0, 0
    for file in files:
        samples, own_rate = read_recording(str(file.path), str(file.path))
        require(samples.shape[1] == 1, f"{file.path} has {samples.shape[1]} channels; convert the corpus to mono")
        rate = rate or own_rate
        signals.append(samples[:, 0] if own_rate == rate else resample(samples[:, 0], own_rate, rate))
        utterances.append((file.key, end / rate, (end := end + len(signals[-1])) / rate))
        if end / rate >= _LAST_START_SECONDS:
            break
    joined = np.concatenate(signals).round().clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
    return Session(name, files[0].speaker, utterances), write_recording(protocol, name, joined, rate)


def _write_background(
    protocol: Path,
    files: Sequence[AudioFile],
    evaluated: Collection[str],
    audio: Mapping[str, str],
    sexes: Mapping[str, str],
) -> ProtocolWriter:
    train = [file.clip() for file in files if file.speaker not in evaluated]
    require(train and evaluated, "the corpus needs speakers both to train on and to evaluate; add some")
    if missing := sorted({file.speaker for file in files} - sexes.keys() if sexes else ()):
        raise InputError(f"the table of sexes lacks {len(missing)} speaker(s), first {missing[0]}; add them")
    writer = ProtocolWriter(protocol, {**{file.key: str(file.path) for file in files}, **audio}, sexes)
    writer.write_data("train", train)
    return writer


def _write_standard_protocol(
    protocol: Path, files: Sequence[AudioFile], evaluated: Collection[str], sexes: Mapping[str, str]
) -> None:
    grouped: dict[str, dict[str, list[AudioFile]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if file.speaker in evaluated:
            grouped[file.speaker][file.session].append(file)
    chosen = [item for own in grouped.values() for item in islice(own.items(), _MOST_SESSIONS)]
    joined = [_joined(name, own, protocol) for name, own in with_progress(chosen)]
    writer = _write_background(protocol, files, evaluated, {session.name: entry for session, entry in joined}, sexes)
    writer.add_duration_conditions([session for session, _ in joined])
    writer.add_multi_session_conditions([session for session, _ in joined])
    writer.finish()


def _rows(path: Path, columns: int) -> Iterator[list[str]]:
    """LibriSpeech's tables. Only the first columns are split off, since names and titles may hold `|`."""
    for number, line in read_lines(path):
        if not line.startswith(b";"):
            fields = [field.strip() for field in to_text(line).split("|", columns)]
            require(len(fields) > columns, f"{path}:{number}: expected at least {columns + 1} fields between '|'")
            yield fields


def librispeech_root(directory: Path) -> Path:
    return directory / "LibriSpeech" if (directory / "LibriSpeech").is_dir() else directory


def prepare_librispeech(directory: Path, protocol: Path) -> None:
    """The speakers of test-* are evaluated, and every other subset that is there trains."""
    root = librispeech_root(directory)
    sexes = {row[0]: row[1].lower() for row in _rows(root / "SPEAKERS.TXT", 2)}
    subsets = {path.name: audio_files(path) for path in sorted(root.glob("*-*")) if path.is_dir()}
    evaluated = {file.speaker for name, files in subsets.items() if name.startswith("test") for file in files}
    if (root / "CHAPTERS.TXT").exists():
        write_map(protocol / "session2book", {f"{row[1]}-{row[0]}": row[4] for row in _rows(root / "CHAPTERS.TXT", 5)})
    _write_standard_protocol(protocol, [file for files in subsets.values() for file in files], evaluated, sexes)


def prepare_folder(root: Path, protocol: Path, trial_list: Path | None, eval_speakers: int) -> None:
    files = audio_files(root)
    sexes = read_sexes(root / "spk2gender") if (root / "spk2gender").exists() else {}
    if trial_list:
        _write_listed_protocol(root, protocol, files, trial_list, sexes)
        return
    sessions = Counter(speaker for speaker, _ in {(file.speaker, file.session): None for file in files})
    repeated = [speaker for speaker, count in sessions.items() if count > 1]
    size = min(eval_speakers, len(repeated) // 2 if len(repeated) < 20 else max(10, len(repeated) // 5))
    _write_standard_protocol(protocol, files, set(random.Random(0).sample(repeated, size)), sexes)


def _write_listed_protocol(
    root: Path, protocol: Path, files: Sequence[AudioFile], trial_list: Path, sexes: Mapping[str, str]
) -> None:
    """One condition, named eval, from `1 a/b/c.wav d/e/f.wav` lines. Speakers that they never name train."""
    by_name = {"/".join((*file.path.parts[-3:-1], file.path.stem)): file for file in files}

    def trials() -> Iterable[tuple[AudioFile, AudioFile, bool]]:
        for number, line in read_lines(trial_list):
            label, *names = map(to_text, line.split())
            require(label in ("0", "1") and len(names) == 2, f"{trial_list}:{number}: expected '1 a/b/c.wav d/e/f.wav'")
            stems = [name.rpartition(".")[0] for name in names]
            for name, stem in zip(names, stems, strict=True):
                require(stem in by_name, f"{trial_list}:{number}: there is no {name} under {root}; correct either")
            yield by_name[stems[0]], by_name[stems[1]], label == "1"

    listed = list(dict.fromkeys(trials()))  # published lists repeat some lines
    sides = [list(dict.fromkeys(model for model, _, _ in listed)), list(dict.fromkeys(test for _, test, _ in listed))]
    writer = _write_background(protocol, files, {file.speaker for side in sides for file in side}, {}, sexes)
    lines = [f"{model.key} {test.key} {'target' if same else 'nontarget'}" for model, test, same in listed]
    enroll, test = ([file.clip(file.key) for file in side] for side in sides)
    writer.write_condition(Condition("eval", "enroll", "test"), enroll, test, lines)
    writer.finish()

"""Protocol directories and data directories from corpora: LibriSpeech as distributed, and any listing of audio."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.features import read_recording
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.experiments.listing import AudioFile, Listing, list_corpus
from pykaldi_sat.experiments.protocol import Clip, Condition, ProtocolWriter, Session, write_clips, write_recording
from pykaldi_sat.frontend.audio import FULL_SCALE, resample
from pykaldi_sat.jobs.shards import with_progress
from pykaldi_sat.kaldi.text import read_lines, to_text, write_map
from pykaldi_sat.kaldi.trials import plain_key, read_trials

_LAST_START_SECONDS = 115  # an evaluation session takes utterances until it lasts about two minutes
EVAL_SPEAKERS = 80  # the most of a folder, without a trial list
_MOST_SESSIONS = 8  # of an evaluation speaker; trials grow with the square
_OUR_TABLES = {"wav.scp", "utt2spk", "spk2utt", "utt2session", "spk2gender", "left_out"}


def _clip(file: AudioFile, speaker: str | None = None) -> Clip:
    return Clip(file.key, speaker or file.speaker, file.speaker, file.session, file.key)


def _paths(corpus: Listing) -> dict[str, str]:
    return {file.key: str(file.path) for file in corpus.files}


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
    protocol: Path, corpus: Listing, evaluated: Collection[str], audio: Mapping[str, str]
) -> ProtocolWriter:
    train = [_clip(file) for file in corpus.files if file.speaker not in evaluated]
    require(train, "every speaker of the corpus is evaluated; add others to train on")
    require(evaluated, "the corpus has no speaker to evaluate; add a test set")
    writer = ProtocolWriter(protocol, {**_paths(corpus), **audio}, corpus.sexes)
    writer.write_data("train", train)
    return writer


def _write_standard_protocol(protocol: Path, corpus: Listing, evaluated: Collection[str]) -> None:
    grouped: dict[str, dict[str, list[AudioFile]]] = defaultdict(lambda: defaultdict(list))
    tested = [file for file in corpus.files if file.speaker in evaluated]
    for file in tested:
        grouped[file.speaker][file.session].append(file)
    chosen = [item for own in grouped.values() for item in islice(own.items(), _MOST_SESSIONS)]
    joined = [_joined(name, own, protocol) for name, own in with_progress(chosen)]
    sessions = [session for session, _ in joined]
    writer = _write_background(protocol, corpus, evaluated, {session.name: entry for session, entry in joined})
    writer.add_duration_conditions(sessions)
    writer.add_multi_session_conditions(sessions)
    used = {key for session in sessions for key, _, _ in session.utterances}
    why = f"lie beyond two minutes of an evaluated session, or beyond {_MOST_SESSIONS} sessions of its speaker"
    corpus.left_out |= {file.path: why for file in tested if file.key not in used}
    corpus.account_for_left_out(protocol)
    writer.finish()


def _write_listed_protocol(root: Path, protocol: Path, corpus: Listing, trial_list: Path) -> None:
    """One condition, named eval, from trials that name files. Speakers that they never name train."""
    trials, by_name = read_trials(trial_list), defaultdict(set)
    for file in corpus.files:
        inside = file.path.relative_to(root) if file.path.is_relative_to(root) else file.path
        for name in (file.key, plain_key(str(inside)), plain_key(str(file.path))):
            by_name[name].add(file)

    def file_of(name: str) -> AudioFile:
        found = by_name[plain_key(name.removeprefix("./"))]
        require(found, f"{trial_list}: there is no {name} among the audio of {root}; correct either")
        require(len(found) == 1, f"{trial_list}: {name} could be {len(found)} files of {root}; rename one")
        return next(iter(found))

    models, tests = (list(map(file_of, names)) for names in (trials.models, trials.tests))
    named = {*models, *tests}
    evaluated = {file.speaker for file in named}
    writer = _write_background(protocol, corpus, evaluated, {})
    labels = [""] * len(trials) if trials.values is None else np.where(trials.is_target, " target", " nontarget")
    lines = (
        f"{models[model].key} {tests[test].key}{label}"
        for model, test, label in zip(trials.model_ids, trials.test_ids, labels, strict=True)
    )
    enroll, test = ([_clip(file, file.key) for file in side] for side in (models, tests))
    writer.write_condition(Condition("eval", "enroll", "test"), enroll, test, lines)
    unused = (file for file in corpus.files if file.speaker in evaluated and file not in named)
    corpus.left_out |= {file.path: "are of an evaluated speaker and in no trial" for file in unused}
    corpus.account_for_left_out(protocol)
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
    root = librispeech_root(directory).absolute()
    sexes = {row[0]: row[1].lower() for row in _rows(root / "SPEAKERS.TXT", 2)}
    corpus = list_corpus(root, protocol, "*-*/{speaker}/{session}/*")
    if missing := sorted({file.speaker for file in corpus.files} - sexes.keys()):
        raise InputError(f"{root}/SPEAKERS.TXT lacks {len(missing)} speaker(s), first {missing[0]}; add them")
    corpus.sexes = sexes
    if (root / "CHAPTERS.TXT").exists():
        write_map(protocol / "session2book", {f"{row[1]}-{row[0]}": row[4] for row in _rows(root / "CHAPTERS.TXT", 5)})
    evaluated = {file.speaker for file in corpus.files if file.path.parts[-4].startswith("test")}
    _write_standard_protocol(protocol, corpus, evaluated)


def prepare_folder(
    root: Path, protocol: Path, pattern: str, table: Path | None, trial_list: Path | None, eval_speakers: int
) -> None:
    """Our conditions among a seeded choice of the speakers, or those of the trial list. See list_corpus."""
    corpus = list_corpus(root, protocol, pattern, table)
    if trial_list:
        _write_listed_protocol(
            root.absolute() if root.is_dir() else root.absolute().parent, protocol, corpus, trial_list
        )
        return
    sessions = Counter(speaker for speaker, _ in {(file.speaker, file.session): None for file in corpus.files})
    repeated = [speaker for speaker, count in sessions.items() if count > 1]
    example = corpus.files[0]
    require(
        len(repeated) >= 4,
        f"{len(repeated)} of the {len(sessions)} speaker(s) have several sessions, and a protocol needs 4; "
        f"if {example.path} is not the session {example.session} of the speaker {example.speaker}, give a --pattern",
    )
    require(eval_speakers >= 2, f"--eval-speakers must be at least 2, not {eval_speakers}")
    size = min(eval_speakers, len(repeated) // 2 if len(repeated) < 20 else max(10, len(repeated) // 5))
    _write_standard_protocol(protocol, corpus, set(random.Random(0).sample(repeated, size)))


def prepare_data(root: Path, data: Path, pattern: str, table: Path | None) -> str:
    """Writes the whole corpus as one data directory, and returns its counts. See list_corpus."""
    present = {path.name for path in data.glob("[!.]*")}
    require(
        not present or ("left_out" in present and present <= _OUR_TABLES),
        f"{data} holds files that would be lost or go stale; remove it or name another folder",
    )
    corpus = list_corpus(root, data, pattern, table)
    corpus.account_for_left_out(data)
    write_clips(data, list(map(_clip, corpus.files)), _paths(corpus), corpus.sexes)
    speakers, sessions = ({getattr(file, name) for file in corpus.files} for name in ("speaker", "session"))
    return f"{len(corpus.files)} files of {len(speakers)} speakers in {len(sessions)} sessions"

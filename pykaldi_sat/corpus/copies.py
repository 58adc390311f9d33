"""New data directories from old: a tidy copy, and pieces of a chosen length of speech."""

import logging
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.boundaries import read_origins
from pykaldi_sat.corpus.frames import VadReader
from pykaldi_sat.corpus.front_ends import frame_seconds
from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.data_dir import VECTOR_TABLES, DataDir, Per, Unit, write_speakers
from pykaldi_sat.kaldi.specifiers import split_range
from pykaldi_sat.kaldi.text import read_lines, read_map, split_fields, to_text, write_lines, write_map

log = logging.getLogger(__name__)

_UNITS_TO_MEASURE = 1000
_UTTERANCE_TABLES = (
    *("feats.scp", "vad.scp", "segments", "utt2session", "utt2uniq", "utt2source"),
    *("utt2dur", "utt2num_frames", "utt2lang", "utt2warp"),
    *VECTOR_TABLES,
)
_SPEAKER_TABLES = ("spk2warp", "cmvn.scp")
_RECORDING_TABLES = ("wav.scp", "reco2file_and_channel", "reco2dur")
_WHOLE_FILES = ("frame_shift", "conf/mfcc.conf", "stm", "glm")


@dataclass(frozen=True)
class Piece:
    """Frames `first` up to `end` of one utterance."""

    utterance: str
    first: int
    end: int
    length: int  # of the whole utterance


def _check_apart(data: DataDir, target: Path) -> None:
    require(target.resolve() != data.path.resolve(), f"{target} is the data directory itself; give a new one")


def _write_tables(
    data: DataDir,
    target: Path,
    tables: dict[str, Mapping[str, object]],
    utt2spk: Mapping[str, str],
    without: Collection[str] = (),
) -> None:
    """Adds the speakers' and recordings' tables. Those of an earlier copy that this one lacks are removed."""
    recordings = {split_fields(str(row))[0] for row in tables["segments"].values()} if "segments" in tables else utt2spk
    for name in filter(data.has, _RECORDING_TABLES):
        tables[name] = {key: value for key, value in read_map(data.path / name).items() if key in recordings}
    tables = {name: table for name, table in tables.items() if name not in without}
    settings = {
        name: [to_text(line) for _, line in read_lines(data.path / name)]
        for name in _WHOLE_FILES
        if data.has(name) and name not in without
    }
    record = target / ".copied"
    for name in read_map(record).keys() - tables.keys() - settings.keys() if record.exists() else ():
        (target / name).unlink(missing_ok=True)
    write_map(record, dict.fromkeys([*tables, *settings], "copied"))
    for name, table in tables.items():
        write_map(target / name, table)
    for name, lines in settings.items():
        write_lines(target / name, lines)
    write_speakers(target, utt2spk)
    log.info("done %d utterances of %d speakers, skipped 0", len(utt2spk), len(set(utt2spk.values())))


def copy_data(
    data: DataDir, target: Path, utterances: Sequence[str] | None = None, without: Sequence[str] = ()
) -> None:
    """Copies the tables, sorted, for all of the `utterances` or the given ones, but not those named in `without`.

    cmvn.scp sums up the features of whole speakers, so it goes only with all of them.
    """
    _check_apart(data, target)
    utt2spk = {key: data.utt2spk[key] for key in utterances or data.utterances}
    without = list(without)
    if not data.has("feats.scp"):  # whoever makes the features writes these
        without += ["utt2num_frames", "cmvn.scp"]
    elif "feats.scp" in without or len(utt2spk) < len(data.utterances):
        without += ["cmvn.scp"]
        if (target / "cmvn.scp").exists():  # it is of the features that are about to be replaced
            (target / ".backup").mkdir(exist_ok=True)
            (target / "cmvn.scp").replace(target / ".backup" / "cmvn.scp")
    tables: dict[str, Mapping[str, object]] = {}
    for names, keys in ((_UTTERANCE_TABLES, set(utt2spk)), (_SPEAKER_TABLES, set(utt2spk.values()))):
        for name in filter(data.has, names):
            if name not in without:
                tables[name] = {key: value for key, value in read_map(data.path / name).items() if key in keys}
    if data.has("text"):  # a transcript may be empty, which read_map refuses
        rows = (split_fields(to_text(line)) for _, line in read_lines(data.path / "text"))
        tables["text"] = {key: " ".join(words) for key, *words in rows if key in utt2spk}
    if "segments" in tables:
        tables["segments"] = {key: " ".join(split_fields(str(row))) for key, row in tables["segments"].items()}
    if data.has("spk2person"):
        tables["spk2person"] = {speaker: data.people[speaker] for speaker in utt2spk.values()}
    if data.sexes:
        tables["spk2gender"] = {speaker: data.sexes[speaker] for speaker in utt2spk.values() if speaker in data.sexes}
    _write_tables(data, target, tables, utt2spk, without)


def cut(
    voiced_of: Callable[[str], np.ndarray], utterances: Sequence[str], sizes: Sequence[int]
) -> Iterator[tuple[list[Piece], int]]:
    """Stretches through the utterances, of each of `sizes` voiced frames in turn, with their counts.

    The last may fall short. It is kept if it is the only one, or reaches half its size.
    """
    pieces: list[Piece] = []
    turns = cycle(sizes)
    count, size, is_first = 0, next(turns), True
    for key in utterances:
        voiced = voiced_of(key)
        times, first = np.flatnonzero(voiced), 0
        while len(times):
            taken, times = times[: size - count], times[size - count :]
            end = int(taken[-1]) + 1 if len(times) else len(voiced)
            pieces.append(Piece(key, first, end, len(voiced)))
            first, count = end, count + len(taken)
            if count == size:
                yield pieces, count
                pieces, count, size, is_first = [], 0, next(turns), False
    if pieces and (is_first or 2 * count >= size):
        yield pieces, count


def write_pieces(data: DataDir, target: Path, pieces: Mapping[str, tuple[Piece, str, str]]) -> None:
    """Each new utterance is a piece, a speaker and a session. It points into the old archives by a range."""
    _check_apart(data, target)
    require(pieces, f"{data.path} has too little speech to cut pieces from; give more, or shorter pieces")
    shift, origins = frame_seconds(data.path), read_origins(data)
    old = {name: read_map(data.path / name) for name in ("feats.scp", "vad.scp")}
    spk2warp = data.optional_map("spk2warp")  # these tables are part of the front end's record
    warps = data.optional_map("utt2warp") | {key: spk2warp[s] for key, s in data.utt2spk.items() if s in spk2warp}
    tables: dict[str, dict[str, object]] = defaultdict(dict)
    for key, (piece, speaker, session) in pieces.items():
        for name, entries in old.items():
            tables[name][key] = _within(entries[piece.utterance], piece)
        source, first, length = origins.get(piece.utterance, (piece.utterance, 0, piece.length))
        if data.has("wav.scp"):  # Kaldi allows no segments without it
            segment = data.segments[piece.utterance]
            start, end = (segment.start + shift * frame for frame in (piece.first, piece.end))
            channel = "" if segment.channel is None else f" {segment.channel}"
            tables["segments"][key] = f"{segment.recording} {start:.3f} {end:.3f}{channel}"
        tables["utt2session"][key], tables["utt2num_frames"][key] = session, piece.end - piece.first
        tables["utt2source"][key] = f"{source} {first + piece.first} {length}"
        tables["spk2person"][speaker] = data.people[data.utt2spk[piece.utterance]]
        if sex := data.sexes.get(data.utt2spk[piece.utterance]):
            tables["spk2gender"][speaker] = sex
        if piece.utterance in warps:
            tables["utt2warp"][key] = warps[piece.utterance]
    utt2spk = {key: speaker for key, (_, speaker, _) in pieces.items()}
    _write_tables(data, target, dict(tables), utt2spk, without=("stm", "glm"))


def _within(entry: str, piece: Piece) -> str:
    if piece.end - piece.first == piece.length:
        return entry
    location, span = split_range(entry)
    rows, comma, columns = (span or ":").partition(",")
    start = int(rows.partition(":")[0] or 0)
    return f"{location}[{start + piece.first}:{start + piece.end - 1}{comma}{columns}]"


def frames_in(data: DataDir, seconds: float) -> int:
    frames = round(seconds / frame_seconds(data.path))
    require(frames > 0, "--seconds must come to at least one frame")
    return frames


def median_speech_seconds(data: DataDir, units: Sequence[Unit]) -> float:
    """Of the voiced frames in a unit."""
    vad, sample = VadReader(data), units[:: 1 + len(units) // _UNITS_TO_MEASURE]
    frames = np.median([sum(vad.voiced(key).sum() for key in unit.utterances) for unit in sample])
    return float(frames) * frame_seconds(data.path)


def truncate_data(data: DataDir, target: Path, seconds: float, per: Per) -> None:
    """Keys stay as they are, so trial lists still apply."""
    vad, size, pieces = VadReader(data), frames_in(data, seconds), {}
    for unit in data.units(per).values():
        first, length = unit.utterances[0], len(vad.voiced(unit.utterances[0]))
        stretch, _ = next(cut(vad.voiced, unit.utterances, [size]), ([Piece(first, 0, length, length)], 0))
        pieces.update({piece.utterance: (piece, unit.speaker, data.utt2session[piece.utterance]) for piece in stretch})
    write_pieces(data, target, pieces)


def cut_sessions(
    data: DataDir, target: Path, seconds: Sequence[float], most_pieces: int, least_sessions: int, most_sessions: int
) -> None:
    """Each stretch becomes a session. One with under a second of speech is left out, unless most sessions are short."""
    vad, sizes = VadReader(data), [frames_in(data, own) for own in seconds]
    sessions = data.sessions_of_speakers_with(least_sessions)
    usual = median_speech_seconds(data, sessions) if sessions else 0
    least = min(*sizes, frames_in(data, 1), usual / 2 / frame_seconds(data.path))
    if 0 < most_sessions < len(sessions):
        sessions = random.Random(0).sample(sessions, most_sessions)
    pieces = {}
    for unit in sessions:
        for number, (stretch, count) in enumerate(islice(cut(vad.voiced, unit.utterances, sizes), most_pieces or None)):
            if count < least:
                break
            name = f"{next(iter(unit.sessions))}-{number:03d}"
            pieces.update({f"{piece.utterance}-{number:03d}": (piece, unit.speaker, name) for piece in stretch})
    write_pieces(data, target, pieces)

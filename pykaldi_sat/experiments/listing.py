"""A corpus as it comes: which files it has, and whose they are, by a path pattern or by a table."""

import csv
import hashlib
import logging
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.data_dir import read_sexes
from pykaldi_sat.kaldi.text import read_line_chunks, to_text, write_lines

log = logging.getLogger(__name__)

DEFAULT_PATTERN = "{speaker}/{session}/*"

# Of one recording in several forms, the first of these is taken.
_AUDIO = (
    *(".wav", ".flac", ".sph", ".nist", ".wave", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"),
    *(".voc", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".mp4", ".aac", ".webm", ".wma", ".amr"),
    *(".m4b", ".mov", ".3gp", ".mka", ".mkv", ".mp2", ".ac3", ".wv", ".ape", ".tta", ".sf", ".avr", ".paf", ".avi"),
)
_NOTES = (".txt", ".md", ".csv", ".tsv", ".json", ".pdf", ".textgrid", ".lab", ".phn", ".wrd", "")
_NOT_AUDIO = "are notes or tables"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_HEADINGS = {
    **dict.fromkeys(("path", "filepath", "file", "filename", "wav", "audio"), "path"),
    **dict.fromkeys(("speaker", "speakerid", "spk", "spkid"), "speaker"),
    **dict.fromkeys(("session", "sessionid"), "session"),
    **dict.fromkeys(("sex", "gender"), "sex"),
    **dict.fromkeys(("start", "starttime", "begin", "offset"), "start"),
}
_SEXES = {"m": "m", "f": "f", "male": "m", "female": "f"}


class _Row(NamedTuple):
    path: Path
    speaker: str
    session: str = ""  # unset, the file is a session of its own
    sex: str = ""


@dataclass(frozen=True)
class AudioFile:
    path: Path
    speaker: str
    session: str  # speaker-session
    key: str  # speaker-session-file, so that keys sort by speaker as Kaldi requires


@dataclass
class Listing:
    files: list[AudioFile]
    sexes: Mapping[str, str]  # by speaker, or empty
    left_out: dict[Path, str] = field(default_factory=dict)  # why, in words that follow "3 files"

    def account_for_left_out(self, directory: Path) -> None:
        """Names them all in the file `left_out` there, and warns of each kind that may be speech."""
        write_lines(directory / "left_out", (f"{path}\t{why}" for path, why in self.left_out.items()))
        for why, number in Counter(self.left_out.values()).items():
            if why != _NOT_AUDIO:
                first = next(path for path, own in self.left_out.items() if own == why)
                log.warning("left out %d file(s) that %s, first %s; see %s", number, why, first, directory / "left_out")


def list_corpus(root: Path, output: Path, pattern: str = "", table: Path | None = None) -> Listing:
    """The audio under `root` that fits the pattern, or that the table names. `root` may be the table itself.

    `output` is the folder that will be written, and so is no part of the corpus.
    """
    root, table = _root_and_table(root, table)
    require(not (pattern and table), "give either a pattern or a table")
    paths = list(_walk(root, output))
    if table:
        rows, otherwise = list(_table_rows(table, root)), f"{table.name} does not list"
    else:
        pattern = pattern or DEFAULT_PATTERN
        rows, otherwise = list(_pattern_rows(pattern, root, paths)), f"do not fit the pattern {pattern}"
        audio = [f", such as {path.relative_to(root)}" for path in paths if path.suffix.lower() in _AUDIO]
        require(
            rows,
            f"{root} has no audio that fits {pattern} among its {len(paths)} file(s){''.join(audio[:1])}; "
            "give the folder that holds the speakers, or a --pattern such as '{speaker}/*.wav'",
        )
    left_out = {}
    for path in sorted(set(paths) - {row.path for row in rows}):
        suffix = path.suffix.lower()
        left_out[path] = otherwise if suffix in _AUDIO else _NOT_AUDIO if suffix in _NOTES else "are not named as audio"
    forms = defaultdict(list)
    for row in rows:
        forms[row._replace(path=row.path.with_suffix("") if row.path.suffix.lower() in _AUDIO else row.path)].append(
            row
        )
    for own in forms.values():
        own.sort(key=lambda row: (*_AUDIO, row.path.suffix.lower()).index(row.path.suffix.lower()))
        left_out |= {row.path: "repeat a recording in another format" for row in own[1:]}
    rows = [own[0] for own in forms.values()]
    return Listing(_with_keys(rows), _sexes(rows, root / "spk2gender"), left_out)


def corpus_fingerprint(root: Path, output: Path, table: Path | None = None) -> str:
    """A digest that changes when a file of the corpus is added, removed, changed or swapped with another.

    No audio is read. Size and date can be copied, but a file's inode and its time of change cannot.
    """
    root, table = _root_and_table(root, table)
    paths = [table, *(row.path for row in _table_rows(table, root))] if table else []
    digest = hashlib.sha256()
    for path in (*paths, *_walk(root, output)):
        status = path.stat() if path.exists() else path.lstat()
        digest.update(
            os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}\0")
        )
    return digest.hexdigest()


def _root_and_table(root: Path, table: Path | None) -> tuple[Path, Path | None]:
    if root.is_file() and not table:
        return root.absolute().parent, root
    require(root.is_dir(), f"{root} is not a folder; give the one that holds the corpus")
    return root.absolute(), table


def _walk(root: Path, output: Path) -> Iterator[Path]:
    """Every file in order, through links, but for hidden ones and those of protocols and experiments."""
    output = output.resolve()
    exp = output.parent if output.name.startswith("protocol-") else output  # as run.sh names it
    require(root.resolve() != exp, f"{root} holds the corpus, so it cannot take the output too; name another folder")
    if (
        exp != output and exp.is_dir() and exp.is_relative_to(root.resolve())
    ):  # it is passed over below, so it must hold no speaker
        own = (
            path for part in exp.iterdir() if not part.name.startswith("protocol-") for path in (part, *part.rglob("*"))
        )
        audio = next((path for path in own if path.suffix.lower() in _AUDIO), None)
        require(not audio, f"{exp} holds audio of the corpus, such as {audio}; give another --exp")

    def files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        with os.scandir(folder) as listed:
            entries = {entry.name: entry.is_dir() for entry in listed if not entry.name.startswith(".")}
        is_protocol = {"data", "trials", "conditions"} <= entries.keys()
        is_exp = any((folder / name / "data").is_dir() for name in entries if name.startswith("protocol-"))
        if (real := folder.resolve()) in (exp, *above) or (above and (is_protocol or is_exp)):
            return
        for name, is_folder in sorted(entries.items()):
            yield from files(folder / name, (*above, real)) if is_folder else [folder / name]

    return files(root, ())


def _pattern_rows(pattern: str, root: Path, paths: Iterable[Path]) -> Iterator[_Row]:
    names, parts = set(), []
    for token in re.split(r"(\{\w+\}|\*\*/?|[*?])", pattern.removeprefix(f"{root}/").removeprefix("./")):
        name = token[1:-1] if re.fullmatch(r"\{\w+\}", token) else ""
        if name and name not in _Row._fields[1:]:
            raise InputError(f"the pattern has {token}; use {{speaker}}, {{session}} and {{sex}}, and * for the rest")
        if name:
            parts.append(f"(?P={name})" if name in names else f"(?P<{name}>[^/]+?)")
            names.add(name)
        else:
            parts.append(_WILDCARDS.get(token, re.escape(token)))
    require("speaker" in names, f"the pattern {pattern} does not say who speaks; put {{speaker}} in it")
    expression, names_suffix = re.compile("".join(parts), re.IGNORECASE), re.search(r"\.\w+$", pattern)
    for path in paths:
        name = str(path).removeprefix(str(root)).lstrip("/")
        if (names_suffix or path.suffix.lower() in _AUDIO) and (match := expression.fullmatch(name)):
            yield _Row(path, **match.groupdict())


def _table_rows(table: Path, root: Path) -> Iterator[_Row]:
    lines = [to_text(line) + "\n" for _, chunk in read_line_chunks(table) for line in chunk]
    start, separator, columns = _find_header(table, lines)
    require("start" not in columns, f"{table} lists parts of files; give those as a data directory with segments")
    reader, seen = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True), set()
    spellings: dict[str, str] = {}
    for cells in reader:
        where = f"{table}:{start + 1 + reader.line_num}"
        if not "".join(cells).strip():
            continue
        require(not "".join(cells[len(columns) :]).strip(), f"{where} has more cells than the header; quote the commas")
        row = {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if name}
        for name in ("path", "speaker", "session"):
            require(row.get(name) or name not in columns, f"{where} has no {name}; fill it in, or remove the row")
        written = row.pop("path")
        row = {name: unicodedata.normalize("NFKC", cell) for name, cell in row.items()}
        speaker = spellings.setdefault(row["speaker"].casefold().rstrip("."), row["speaker"])
        require(speaker == row["speaker"], f"{where}: is {row['speaker']} {speaker}? Spell both alike, or rename one")
        places = [root / own for own in (written, written.replace("\\", "/"))]
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise InputError(f"{where}: there is no file {places[0]}; give a path that is absolute or starts in {root}")
        require(path not in seen, f"{where}: {written} appears twice; keep one row")
        seen.add(path)
        yield _Row(path, **row)
    require(seen, f"{table} has no row under its header; add one for each file")


def _find_header(table: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's place, its separator, and what each column means, or "" if nothing to us."""
    for start, line in enumerate(lines[:20]):
        for separator in ",\t;":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            words = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            columns = [_HEADINGS.get(word, "") for word in words]
            columns = ["" if own in words and own != word else own for own, word in zip(columns, words, strict=True)]
            if {"path", "speaker"} <= set(columns):
                name, number = Counter(filter(None, columns)).most_common(1)[0]
                require(number == 1, f"{table}: {number} columns could be the {name}; call just one of them '{name}'")
                return start, separator, columns
    raise InputError(
        f"{table} has no header with path and speaker; begin it with a line like 'path,speaker,session,sex'"
    )


def _word(text: str) -> str:
    return re.sub(r"[\s/]", "_", text)


def _with_keys(rows: list[_Row]) -> list[AudioFile]:
    """Files of one name in a session are told apart by the folders above them."""
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[row.speaker, row.session, row.path.stem].append(row.path)
    files = []
    meanings: dict[tuple[str, str], object] = {}
    for row in rows:
        twins, speaker, stem = namesakes[row.speaker, row.session, row.path.stem], _word(row.speaker), row.path.stem
        if len(twins) > 1:
            stem = "-".join((*row.path.relative_to(os.path.commonpath(twins)).parts[:-1], stem))
        session = f"{speaker}-{_word(row.session or stem.removeprefix(speaker + '-'))}"
        key = f"{session}-{_word(stem).removeprefix(session + '-')}" if row.session else session
        files.append(AudioFile(row.path, speaker, session, key))
        for kind, name, meaning in (
            ("speaker", speaker, row.speaker),
            ("session", session, row[1:3]),
            ("file", key, row),
        ):
            if meanings.setdefault((kind, name), meaning) != meaning:
                raise InputError(f"{row.path}: two {kind}s would both be called {name}; rename one")
    return files


def _sexes(rows: list[_Row], spk2gender: Path) -> dict[str, str]:
    sexes: dict[str, str] = {}
    for row in filter(lambda row: row.sex, rows):
        require(sex := _SEXES.get(row.sex.lower(), ""), f"{row.path} has the sex '{row.sex}'; write m or f")
        require(sexes.setdefault(_word(row.speaker), sex) == sex, f"{row.speaker} has both sexes; correct {row.path}")
    sexes = sexes or (read_sexes(spk2gender) if spk2gender.exists() else {})
    if sexes and (missing := sorted({_word(row.speaker) for row in rows} - sexes.keys())):
        raise InputError(f"{len(missing)} speaker(s) have no sex, first {missing[0]}; give one to all or to none")
    return sexes

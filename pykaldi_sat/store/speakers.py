"""A speakers folder: every enrolled recording's statistics and every speaker's model, in one SQLite file.

Each change is one transaction, so a kill leaves the folder as it was, and writers take turns.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.jobs.locks import locked
from pykaldi_sat.kaldi.records import FORMAT_VERSION, check_version
from pykaldi_sat.kaldi.text import to_bytes, to_text
from pykaldi_sat.store.precision import Precision
from pykaldi_sat.store.roster import Enrolled

FILE = "speakers.sqlite"
_PATIENCE_SECONDS = 3600  # a reader waits for a writer, which may be enrolling thousands
_TABLES = (
    "folder (format_version INTEGER, system TEXT, revision BLOB)",
    "speakers (name BLOB PRIMARY KEY, frames INTEGER, sex TEXT, person BLOB, sessions INTEGER, model BLOB)",
    "recordings (name BLOB, digest TEXT, session INTEGER, frames INTEGER, arrays BLOB, UNIQUE (name, digest))",
)


@dataclass(frozen=True)
class Recording:
    """All that a system keeps of one utterance."""

    digest: str  # of its samples or features
    frames: int  # voiced
    arrays: dict[str, np.ndarray]  # each component's statistics, under its name


Side = list[list[Recording]]  # what is enrolled or tested as one: its sessions, each of recordings with speech


@dataclass(frozen=True)
class Models:
    """M speakers, ready to be scored."""

    roster: list[Enrolled]
    table: np.ndarray  # (M,) records of the system's `model_type`

    @classmethod
    def joined(cls, parts: Sequence[Models]) -> Models:
        if len(parts) == 1:  # since a copy can take gigabytes
            return parts[0]
        return cls([own for part in parts for own in part.roster], np.concatenate([part.table for part in parts]))

    def __len__(self) -> int:
        return len(self.roster)

    def __getitem__(self, chosen: np.ndarray) -> Models:
        """`chosen` holds rising row numbers."""
        return self if len(chosen) == len(self) else Models([self.roster[row] for row in chosen], self.table[chosen])


class SpeakersFolder:
    """`system` is the checksum of the system in use, which must be the folder's own. Listing and removing need none."""

    def __init__(self, path: Path, system: str | None = None, precision: Precision = Precision()) -> None:
        require(not path.is_file(), f"{path} is a file; give a speakers folder, or a name for a new one")
        self.path, self._system, self._precision = path, system, precision

    def exists(self) -> bool:
        return (self.path / FILE).exists()

    def summary(self) -> dict[str, tuple[int, int]]:
        """Each speaker's sessions and voiced frames, by name."""
        with self._transaction() as database:
            rows = database.execute("SELECT name, sessions, frames FROM speakers ORDER BY name")
            return {to_text(name): (sessions, frames) for name, sessions, frames in rows}

    def revision(self) -> bytes:
        """Changes whenever the folder does."""
        with self._transaction() as database:
            return database.execute("SELECT revision FROM folder").fetchone()[0]

    def system(self) -> str:
        """The checksum of the system that enrolled them."""
        with self._transaction() as database:
            return database.execute("SELECT system FROM folder").fetchone()[0]

    def models(self, model_type: np.dtype, names: Sequence[str] | None = None) -> tuple[list[str], Models]:
        """The named speakers, or all, with their models."""
        with self._transaction() as database:
            if names is None:
                names = [to_text(name) for (name,) in database.execute("SELECT name FROM speakers ORDER BY name")]
            roster, table = [], np.empty(len(names), model_type)
            stored_type = self._precision.stored_type(model_type)
            for number, name in enumerate(names):
                query = "SELECT frames, sex, person, model FROM speakers WHERE name = ?"
                row = database.execute(query, [to_bytes(name)]).fetchone()
                require(row, f"{name} is not enrolled in {self.path}")
                roster.append(Enrolled(row[0], row[1], to_text(row[2])))
                table[number : number + 1] = np.frombuffer(row[3], stored_type)
        return list(names), Models(roster, table)

    def remove(self, names: Iterable[str]) -> None:
        """Erases all that is kept of these speakers, or nothing if one is unknown."""
        self.revision()  # a folder that is not there is not made
        with self.writing() as writer:
            for name in dict.fromkeys(names):
                writer.remove(name)

    @contextmanager
    def writing(self, afresh: bool = False) -> Iterator[Writer]:
        """The changes of the block take effect together, when it ends. `afresh` first forgets everyone."""
        with locked(self.path / ".lock"), self._transaction(writes=True, afresh=afresh) as database:
            yield Writer(database, self.path, self._precision)
            database.execute("UPDATE folder SET revision = randomblob(16)")

    @contextmanager
    def _transaction(self, writes: bool = False, afresh: bool = False) -> Iterator[sqlite3.Connection]:
        file, missing = self.path / FILE, f"{self.path} has no enrolled speakers; check the path, or enrol some"
        require(writes or self.exists(), missing)
        try:
            with closing(sqlite3.connect(file, timeout=_PATIENCE_SECONDS, isolation_level=None)) as database:
                if writes:  # a removed voice must really go
                    database.executescript("PRAGMA page_size=16384; PRAGMA auto_vacuum=1; PRAGMA secure_delete=1")
                database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                if afresh or not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                    require(writes, missing)
                    self._create(database)
                self._check(*database.execute("SELECT format_version, system FROM folder").fetchone())
                yield database
                database.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{file} cannot be used ({error}); check the disk and the file's permissions") from None

    def _create(self, database: sqlite3.Connection) -> None:
        for table in _TABLES:
            database.execute(f"DROP TABLE IF EXISTS {table.split()[0]}")
            database.execute(f"CREATE TABLE {table}")
        database.execute("INSERT INTO folder VALUES (?, ?, NULL)", [FORMAT_VERSION, self._system])

    def _check(self, version: int, system: str) -> None:
        check_version(version, self.path)
        require(
            self._system in (None, system),
            f"{self.path} was enrolled with the system {system}, and this is {self._system};"
            " use that system, or enrol into another folder",
        )


class Writer:
    def __init__(self, database: sqlite3.Connection, path: Path, precision: Precision) -> None:
        self._database, self._path, self._precision = database, path, precision

    def sessions(self, name: str) -> Side:
        """What is kept of a speaker, oldest first. Empty if they are new."""
        query = "SELECT session, digest, frames, arrays FROM recordings WHERE name = ? ORDER BY session, rowid"
        sessions = groupby(self._database.execute(query, [to_bytes(name)]), lambda row: row[0])
        return [[Recording(row[1], row[2], self._precision.unpack(row[3])) for row in rows] for _, rows in sessions]

    def sex(self, name: str) -> str | None:
        row = self._database.execute("SELECT sex FROM speakers WHERE name = ?", [to_bytes(name)]).fetchone()
        return row and row[0]

    def put(self, name: str, sessions: Side, speaker: Enrolled, model: np.ndarray) -> None:
        """`sessions` are all of the speaker's: those kept so far, in their order, and then any new ones."""
        key = to_bytes(name)
        for number, session in enumerate(sessions):
            for recording in session:
                row = [key, recording.digest, number, recording.frames, self._precision.pack(recording.arrays)]
                self._database.execute("INSERT OR IGNORE INTO recordings VALUES (?, ?, ?, ?, ?)", row)
        stored = np.array(model).astype(self._precision.stored_type(model.dtype))
        row = [key, speaker.num_frames, speaker.sex, to_bytes(speaker.person), len(sessions), stored.tobytes()]
        self._database.execute("INSERT OR REPLACE INTO speakers VALUES (?, ?, ?, ?, ?, ?)", row)

    def remove(self, name: str) -> None:
        self._database.execute("DELETE FROM recordings WHERE name = ?", [to_bytes(name)])
        removed = self._database.execute("DELETE FROM speakers WHERE name = ?", [to_bytes(name)]).rowcount
        require(removed, f"{name} is not enrolled in {self._path}; 'pykaldi-sat list-speakers' shows who is")

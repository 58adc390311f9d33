"""One job's share of the work, its batches and its progress."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TextIO

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.text import read_map, write_map

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Progress:
    """The launcher says here which job this process is, and lends one job at a time the terminal."""

    job = ""
    terminal: TextIO | None = None


@dataclass(frozen=True)
class Shard:
    job: Annotated[int, "this job's number, which also replaces JOB in names like stats.JOB.ark"] = 1
    num_jobs: Annotated[int, "jobs that share the work"] = 1

    def __post_init__(self) -> None:
        require(1 <= self.job <= self.num_jobs, "--job must lie between 1 and --num-jobs")

    def of[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """Every n-th item, which evens out the load. With more jobs than items, some have nothing to do."""
        return items[self.job - 1 :: self.num_jobs]

    def table(self, directory: Path, name: str) -> str:
        """The wspecifier of this job's part of a table."""
        stem = directory.absolute() / f"{name}.{self.job}"
        return f"ark,scp:{stem}.ark,{stem}.scp"


def into_part(directory: Path, name: str, write: Callable[[str, Shard], None], shard: Shard) -> None:
    """Has `write`, which takes a wspecifier, write this job's part of the table `name`."""
    write(shard.table(directory, name), shard)


def merge_parts(table: Path, stem: Path, num_jobs: int, suffix: str = ".scp") -> None:
    """Joins the jobs' parts `stem.JOB.scp` into a sorted table, which appears whole or not at all."""
    parts = [Path(f"{stem}.{job}{suffix}") for job in range(1, num_jobs + 1)]
    write_map(table, {key: value for part in parts for key, value in read_map(part).items()})
    for part in parts:
        part.unlink()


def batched[Item](
    items: Iterable[Item], size: Callable[[Item], int], limit: int, most_items: int = sys.maxsize
) -> Iterator[list[Item]]:
    """Lists that end once their sizes add up to `limit`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= limit or len(batch) == most_items:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def with_progress[Item](items: Sequence[Item]) -> Iterator[Item]:
    """The items, with a bar on the terminal if they take more than a second."""
    terminal = Progress.terminal if Progress.job else sys.stderr
    if terminal and terminal.isatty():
        from tqdm import tqdm

        yield from tqdm(items, Progress.job, leave=False, delay=1, file=terminal, bar_format=_BAR)
    else:
        yield from items

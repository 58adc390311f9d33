"""One job's share of the work, its batches and its progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

from pykaldi_sat.errors import require

Item = TypeVar("Item")

PROGRESS_FD = "PYKALDI_SAT_PROGRESS_FD"  # the built-in launcher listens there for one byte a percent


@dataclass(frozen=True)
class Shard:
    job: Annotated[int, "this job's number, which also replaces JOB in names like stats.JOB.ark"] = 1
    num_jobs: Annotated[int, "jobs that share the work"] = 1

    def __post_init__(self) -> None:
        require(1 <= self.job <= self.num_jobs, "--job must lie between 1 and --num-jobs")

    def of(self, items: Sequence[Item]) -> Sequence[Item]:
        """Every n-th item, which evens out the load. With more jobs than items, some have nothing to do."""
        return items[self.job - 1 :: self.num_jobs]

    def table(self, directory: Path, name: str) -> str:
        """The wspecifier of this job's part of a table."""
        stem = directory.absolute() / f"{name}.{self.job}"
        return f"ark,scp:{stem}.ark,{stem}.scp"


def batched(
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


def with_progress(items: Sequence[Item]) -> Iterator[Item]:
    if PROGRESS_FD in os.environ:
        for done, item in enumerate(items):
            yield item
            if percents := 100 * (done + 1) // len(items) - 100 * done // len(items):
                os.write(int(os.environ[PROGRESS_FD]), b"." * percents)
    elif sys.stderr.isatty():
        from tqdm import tqdm

        yield from tqdm(items, leave=False, delay=1)
    else:
        yield from items

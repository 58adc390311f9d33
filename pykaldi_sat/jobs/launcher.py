"""Running one pass over shards: in this process, in forked workers, or through Kaldi's `$cmd`.

A task is a function of a `Shard`. To reach another machine it must be a module's function, or a `partial` of one.
"""

import logging
import os
import pickle
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pykaldi_sat.errors import EXPECTED, InputError, explain, require
from pykaldi_sat.jobs.shards import Progress, Shard
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import read_lines, to_text, write_lines

log = logging.getLogger("pykaldi_sat")


CORES = os.process_cpu_count() or 1
_UNSAFE_FOR_KALDI = re.compile(r"""JOB|[][\s"'`$&|;<>()*?{}\\]""")
_LOG_LINE = re.compile(r"(ERROR|WARNING) \(.*?\) (.*)")


@dataclass(frozen=True)
class Jobs:
    nj: Annotated[int, "parallel jobs"] = CORES
    cmd: Annotated[str, "how to launch them, as in Kaldi: run.pl, 'slurm.pl --mem 4G'; unset, on this machine"] = ""
    stage: Annotated[int, "skip the work numbered below this"] = 0

    def __post_init__(self) -> None:
        require(self.nj >= 1, "--nj must be at least 1")

    @property
    def threads(self) -> int:
        """The cores that a pass of a single job may use. A queue lends it one."""
        return 1 if self.cmd else min(self.nj, CORES)


def formatter(name: str) -> logging.Formatter:
    return logging.Formatter("%(levelname)s (%(command)s) %(message)s", defaults={"command": name})


class Launcher:
    """Job JOB of the pass `name` logs to `log_dir/name.JOB.log`, and its warnings are repeated here."""

    def __init__(self, jobs: Jobs, log_dir: Path) -> None:
        self.jobs, self.log_dir = jobs, log_dir.absolute()

    def map[Result](self, name: str, task: Callable[[Shard], Result]) -> Iterator[Result]:
        """Each job's result, in the jobs' order."""
        return self.stream(name, partial(_yield_result, task))

    def run(self, name: str, task: Callable[[Shard], None]) -> None:
        list(self.map(name, task))

    def once[Result](self, name: str, task: Callable[[], Result]) -> Result:
        """Work that cannot be shared, as a single job."""
        (result,) = self.stream(name, partial(_yield_only_result, task), count=1)
        return result

    def stream[Result](self, name: str, task: Callable[[Shard], Iterable[Result]], count: int = 0) -> Iterator[Result]:
        """All that the jobs yield, job by job. Only one item is in memory at a time."""
        count, stem = count or self.jobs.nj, self.log_dir / name
        if count == 1 and not self.jobs.cmd:
            with self.logged(name):
                yield from task(Shard())
            return
        logs = self._fresh_logs(name, count)
        results = [_result_path(stem, job) for job in range(1, count + 1)]
        try:
            status = _submit(self.jobs.cmd, stem, task, count) if self.jobs.cmd else _fork(stem, task, count)
            if status:
                raise InputError(_failure(logs, results, status))
            _repeat_warnings(logs)
            for path in results:
                with path.open("rb") as stream:
                    while stream.peek(1):
                        yield pickle.load(stream)
        finally:
            for path in results:
                path.unlink(missing_ok=True)

    @contextmanager
    def logged(self, name: str) -> Iterator[None]:
        """Gives work in this process a log, as if it were a job."""
        (path,) = self._fresh_logs(name, 1)
        with _as_job(path, name, sys.stderr):
            yield
        _repeat_warnings([path])

    def _fresh_logs(self, name: str, count: int) -> list[Path]:
        self.log_dir.mkdir(parents=True, exist_ok=True)
        for path in list(self.log_dir.iterdir()):
            if re.fullmatch(rf"\.?{re.escape(name)}\.\d+\.(log|result(\.\d+\.partial)?)", path.name):
                path.unlink()
        return [self.log_dir / f"{name}.{job}.log" for job in range(1, count + 1)]


def run_submitted(stem: Path, shard: Shard) -> None:
    """The other end of `$cmd`: runs one job of the task that the launcher left beside the logs."""
    with Path(f"{stem}.task").open("rb") as stream:
        _run_job(stem, pickle.load(stream), shard)


def _yield_result[Result](task: Callable[[Shard], Result], shard: Shard) -> Iterator[Result]:
    yield task(shard)


def _yield_only_result[Result](task: Callable[[], Result], _: Shard) -> Iterator[Result]:
    yield task()


def _result_path(stem: Path, job: int) -> Path:
    return Path(f"{stem}.{job}.result")


def _run_job(stem: Path, task: Callable[[Shard], Iterable], shard: Shard) -> None:
    with open_output(_result_path(stem, shard.job)) as stream:
        for item in task(shard):
            pickle.dump(item, stream, pickle.HIGHEST_PROTOCOL)


def _file_handler(path: Path, name: str, mode: str = "a") -> logging.Handler:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, mode, encoding="utf-8", errors="surrogateescape")
    handler.setFormatter(formatter(name))
    return handler


@contextmanager
def also_logged_to(path: Path, name: str) -> Iterator[None]:
    """Keeps what the block says outside its jobs."""
    log.addHandler(handler := _file_handler(path, name, "w"))
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


@contextmanager
def _as_job(path: Path, name: str, terminal: object) -> Iterator[None]:
    """Sends our logging to the file `path`."""
    handler = _file_handler(path, name)
    before = log.handlers, log.level, log.propagate, Progress.job, Progress.terminal
    log.handlers, log.propagate, Progress.job, Progress.terminal = [handler], False, name, terminal  # type: ignore[assignment]
    log.setLevel(logging.INFO)
    try:
        yield
    except EXPECTED as error:
        log.error("%s", explain(error))
        raise
    finally:
        handler.close()
        log.handlers, level, log.propagate, Progress.job, Progress.terminal = before
        log.setLevel(level)


def _fork(stem: Path, task: Callable[[Shard], Iterable], count: int) -> int:
    """Runs as many jobs at a time as there are cores, and stops them all when one fails. Returns its status.

    A forked job starts at once, since it inherits the imports and the models.
    """
    from multiprocessing import connection, get_context

    waiting, running = list(range(count, 0, -1)), dict[Any, Any]()
    with ExitStack() as cleanup:
        while waiting or running:
            while waiting and len(running) < CORES:
                process = get_context("fork").Process(target=_forked, args=(stem, task, Shard(waiting.pop(), count)))
                process.start()
                cleanup.callback(process.join)
                cleanup.callback(process.terminate)
                running[process.sentinel] = process
            for sentinel in connection.wait(list(running)):
                process = running.pop(sentinel)
                process.join()
                if process.exitcode:
                    return process.exitcode
    return 0


def _forked(stem: Path, task: Callable[[Shard], Iterable], shard: Shard) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the launcher stops its jobs
    path = Path(f"{stem}.{shard.job}.log")
    terminal = os.fdopen(os.dup(2), "w") if (shard.job - 1) % CORES == 0 else None
    with path.open("ab") as stream:
        os.dup2(stream.fileno(), 2)  # what a pipe in wav.scp says belongs in the log too
    try:
        with _as_job(path, stem.name, terminal):
            _run_job(stem, task, shard)
    except EXPECTED:
        sys.exit(1)


def _submit(cmd: str, stem: Path, task: Callable[[Shard], Iterable], count: int) -> int:
    """The command goes into a script, so that `cmd`, which pastes its arguments into a shell, sees no other path."""
    require(
        not _UNSAFE_FOR_KALDI.search(str(stem)),
        f"Kaldi's launchers cannot take the space, shell character or JOB in {stem.parent};"
        " move it, or leave --cmd unset",
    )
    with open_output(Path(f"{stem}.task")) as stream:
        pickle.dump(task, stream, pickle.HIGHEST_PROTOCOL)
    command = [sys.executable, "-P", "-m", "pykaldi_sat", "run-job", f"--num-jobs={count}", str(stem)]
    setting = [["cd", str(Path.cwd())], ["export", f"PYTHONPATH={os.environ.get('PYTHONPATH', '')}"]]
    write_lines(Path(f"{stem}.sh"), [*map(shlex.join, setting), f'exec {shlex.join(command)} --job="$1"'])
    status = subprocess.call([*cmd.split(), f"JOB=1:{count}", f"{stem}.JOB.log", "bash", f"{stem}.sh", "JOB"])
    if not status:  # after a failure it stays, so that the job can be run by hand
        Path(f"{stem}.task").unlink()
    return status


def _lines(path: Path) -> list[str]:
    return [to_text(line) for _, line in read_lines(path)] if path.exists() else []


def _messages(level: str, path: Path) -> list[str]:
    return [match[2] for match in map(_LOG_LINE.match, _lines(path)) if match and match[1] == level]


def _repeat_warnings(logs: Iterable[Path]) -> None:
    for message in dict.fromkeys(message for path in logs for message in _messages("WARNING", path)):
        log.warning("%s", message)


def _failure(logs: list[Path], results: list[Path], status: int) -> str:
    for path in logs:
        if errors := _messages("ERROR", path):
            return f"{errors[0]} (a job failed; see {path})"
    unfinished = [path for path, result in zip(logs, results, strict=True) if not result.exists()] or logs
    path = max(unfinished, key=lambda path: len(_lines(path)))
    return f"a job failed with status {status}; see {path}" + "".join(f"\n  {line}" for line in _lines(path)[-5:])

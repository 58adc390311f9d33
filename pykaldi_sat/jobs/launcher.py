"""The built-in `$cmd`: runs an array of jobs on this machine, and stops them all when one fails."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.jobs.shards import PROGRESS_FD


def launch(num_jobs: int, log: Path, command: Sequence[str]) -> None:
    """JOB becomes the job's number in the log's file name and where it is a whole argument."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting, running = list(range(num_jobs, 0, -1)), dict[int, tuple[subprocess.Popen, Path]]()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with _progress_bar(log.name.partition(".")[0], num_jobs) as descriptors, ExitStack() as cleanup:
        environment = os.environ | ({PROGRESS_FD: str(descriptors[0])} if descriptors else {})
        while waiting or running:
            while waiting and len(running) < cores:
                job = str(waiting.pop())
                own_log = log.with_name(log.name.replace("JOB", job))
                with own_log.open("wb") as output:
                    process = subprocess.Popen(
                        [job if word == "JOB" else word for word in command],
                        stdin=subprocess.DEVNULL,
                        stdout=output,
                        stderr=output,
                        env=environment,
                        pass_fds=descriptors,
                    )
                cleanup.callback(_stop, process)
                running[process.pid] = process, own_log
            pid, status = os.wait()
            process, own_log = running.pop(pid)
            process.returncode = os.waitstatus_to_exitcode(status)
            require(not process.returncode, f"a job ended with status {process.returncode}; see {own_log}")


def _stop(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
    process.wait()


@contextmanager
def _progress_bar(name: str, num_jobs: int) -> Iterator[tuple[int, ...]]:
    """On a terminal, a descriptor for the jobs to report to; otherwise none."""
    if not sys.stderr.isatty():
        yield ()
        return
    from threading import Thread

    from tqdm import tqdm

    source, sink = os.pipe()
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(desc=name, total=100 * num_jobs, leave=False, bar_format=layout) as bar:

        def follow() -> None:
            while news := os.read(source, 4096):
                bar.update(min(len(news), bar.total - bar.n))

        Thread(target=follow, daemon=True).start()
        yield (sink,)

"""A step: work in one directory that is skipped when it is done, and that two processes never do at once."""

import glob
import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from pykaldi_sat.errors import require
from pykaldi_sat.jobs.fingerprint import code_fingerprint, fingerprint
from pykaldi_sat.jobs.launcher import Jobs, Launcher, also_logged_to
from pykaldi_sat.jobs.locks import locked
from pykaldi_sat.kaldi.text import write_lines

log = logging.getLogger(__name__)


def from_the_start(jobs: Jobs) -> Jobs:
    """For a step inside another, whose stages are its own."""
    return replace(jobs, stage=0)


def _check_writable(folder: Path) -> None:
    """Before the work, since some steps first write there when it is all done."""
    place = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    require(place.is_dir() and os.access(place, os.W_OK), f"{place} is not a directory that you can write to; give one")


class Step(Launcher):
    """A context. `is_done` says that `outputs` were made from these `inputs` by this code, and are untouched.

    Otherwise the outputs are removed on entry, so that nothing stale outlives a failure, and count as done once the
    block ends without error. `inputs` holds paths and settings: all that the outputs depend on.
    `keep_outputs` is for a step that replaces or extends them safely itself. If other steps write to the `directory`
    too, `own_files` is how this one's names begin.
    """

    def __init__(
        self,
        name: str,
        directory: Path,
        jobs: Jobs,
        inputs: Sequence[object],
        outputs: Sequence[Path],
        log_dir: Path | None = None,
        keep_outputs: bool = False,
        label: Path | None = None,
        own_files: str = "",
    ) -> None:
        super().__init__(jobs, log_dir or directory / "log")
        self._name, self._directory, self._inputs, self._outputs = name, directory, inputs, outputs
        self._keep_outputs, self._label, self._held = keep_outputs, label or directory, ExitStack()
        self._own_files, self.is_done = own_files, False

    def __enter__(self) -> Step:
        self._check_apart()
        for folder in [self._directory, *(path.parent for path in self._outputs)]:
            _check_writable(folder)
        self._digest = fingerprint(code_fingerprint(), self._name, self._inputs)
        with ExitStack() as held:
            held.enter_context(locked(self._stamp("lock")))
            self.is_done = self._says("done", f"{self._digest} {self._outputs_digest()}")
            if not self.is_done:
                self._begin()
                held.enter_context(also_logged_to(self.log_dir / f"{self._name}.log", self._name))
            self._held = held.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._held:
            if not failure and not self.is_done:
                write_lines(self._stamp("done"), [f"{self._digest} {self._outputs_digest()}"])

    def _begin(self) -> None:
        begun = f"{self._digest} {self.jobs.nj}"
        require(
            self.jobs.stage <= 0 or self._says("begun", begun),
            f"the work below --stage {self.jobs.stage} in {self._directory} is missing, or had other inputs, options"
            " or --nj; leave --stage out",
        )
        log.info("making %s", self._label)
        for path in [self._stamp("done"), *([] if self._keep_outputs else self._outputs)]:
            path.unlink(missing_ok=True)
        for leftover in self._directory.glob(f".{glob.escape(self._own_files)}*.partial"):  # of a killed job
            leftover.unlink(missing_ok=True)
        write_lines(self._stamp("begun"), [begun])

    def _check_apart(self) -> None:
        paths = {path.resolve() for path in self._inputs if isinstance(path, Path)}
        models = {self._directory / name for name in ("info.json", "final.dubm", "system.json")}
        holds_model = self._directory.resolve() in paths and any(path.exists() for path in models)
        require(
            not holds_model and paths.isdisjoint(path.resolve() for path in [*models, *self._outputs]),
            f"{self._directory} holds one of this step's inputs, which would be overwritten; give a new directory",
        )

    def _stamp(self, kind: str) -> Path:
        return self._directory / f".{self._name}.{kind}"

    def _says(self, kind: str, text: str) -> bool:
        return self._stamp(kind).exists() and self._stamp(kind).read_text().strip() == text

    def _outputs_digest(self) -> str:
        return fingerprint([path for path in self._outputs if path.exists()])

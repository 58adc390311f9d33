"""Which models must meet which tests. Cohort members are further models and further tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.data_dir import DataDir, Per, Unit
from pykaldi_sat.kaldi.trials import read_trials
from pykaldi_sat.scoring.normalisation import Norm
from pykaldi_sat.store.roster import UNKNOWN_SEX, Enrolled, read_roster


@dataclass(frozen=True)
class ScoringOptions:
    per: Annotated[Per, "what the second key of a trial names"] = "utterance"
    utt2session: Annotated[Path | None, "the test sessions, if not the data directory's"] = None
    norm: Annotated[Norm, "score normalisation"] = "none"
    cohort: Annotated[Path | None, "data directory whose sessions are the cohort"] = None
    cohort_models: Annotated[Path | None, "those sessions, enrolled one by one"] = None
    by_sex: Annotated[bool, "use only members of the model's sex, if every side gives it"] = True
    top: Annotated[int, "closest members that adaptive s-norm keeps"] = 100

    def __post_init__(self) -> None:
        require(self.norm == "none" or (self.cohort and self.cohort_models), f"--norm {self.norm} needs a --cohort")
        require(self.top >= 2, "--top must be at least 2")


class ScoringPlan:
    """Rows are the trials' models that have speech, then the cohort. Columns are the tests, then the cohort."""

    def __init__(self, model_dir: Path, data: Path, trials: Path, options: ScoringOptions) -> None:
        self.model_dir, self.options, self.trials = model_dir, options, read_trials(trials)
        self.data = DataDir(data, options.utt2session, labelled=options.per == "speaker")
        self.models = self._named(self.trials.models, read_roster(model_dir), "model", model_dir)
        self.tests = self._named(self.trials.tests, self.data.units(options.per), "test", data)
        self.has_speech = np.array([model.num_frames > 0 for model in self.models])
        require(self.has_speech.any(), f"no model of {trials} has speech; check the enrolment audio and its VAD")
        self.rows = self.has_speech.cumsum() - 1  # of each model
        self.model_sources = [
            (model_dir, [key for key, m in zip(self.trials.models, self.models, strict=True) if m.num_frames])
        ]

        self.members: dict[str, Enrolled] = {}
        if options.norm != "none" and options.cohort and options.cohort_models:
            self.cohort = DataDir(options.cohort, labelled=False)
            self.members = {
                key: member for key, member in read_roster(options.cohort_models).items() if member.num_frames
            }
            require(
                len(self.members) > 1,
                f"the cohort {options.cohort} has {len(self.members)} session(s) with speech; give more",
            )
            self.model_sources.append((options.cohort_models, list(self.members)))
        self.enrolled = [*(model for model in self.models if model.num_frames), *self.members.values()]
        self.num_models = len(self.enrolled) - len(self.members)
        sexes = np.array([row.sex for row in self.enrolled])
        self.by_sex = bool(options.by_sex and self.members and UNKNOWN_SEX not in sexes and self.data.sexes)
        self.sexes = (sexes == "f") & self.by_sex

        scored = np.flatnonzero(self.has_speech[self.trials.model_ids])
        scored = scored[np.argsort(self.trials.test_ids[scored], kind="stable")]
        sizes = np.bincount(self.trials.test_ids[scored], minlength=len(self.tests))
        self.trials_of_test = np.split(scored, sizes.cumsum()[:-1])

    def _named(self, keys: Sequence[str], known: dict, role: str, source: Path) -> list:
        if unknown := [key for key in keys if key not in known]:
            raise InputError(
                f"{self.trials.source} names {len(unknown)} {role}(s) that {source} lacks, first {unknown[0]};"
                " add them there or remove their trials"
            )
        return [known[key] for key in keys]

    @cached_property
    def wanted_by_tests(self) -> list[np.ndarray]:
        """For each test, the rows of its trials and then the members that normalising them takes."""
        members = self.num_models + np.arange(len(self.members) if self.options.norm != "z" else 0)
        wanted, member_sexes = [], self.sexes[members].astype(int)
        for trials in self.trials_of_test:
            rows = self.rows[self.trials.model_ids[trials]]
            if len(members):
                has_sex = np.bincount(self.sexes[rows], minlength=2) > 0
                rows = np.concatenate([rows, members[has_sex[member_sexes]]])
            wanted.append(rows.astype(np.int32))
        return wanted

    def wanted_by_members(self) -> list[np.ndarray]:
        if self.options.norm in ("none", "t"):
            return []
        sexes = self.sexes if self.options.norm == "zt" else self.sexes[: self.num_models]
        rows = [np.flatnonzero(sexes == sex) for sex in (False, True)]
        return [rows[sex] for sex in self.sexes[self.num_models :].tolist()]

    def member_sessions(self) -> list[Unit]:
        sessions = self.cohort.units("session")
        require(sessions.keys() >= self.members.keys(), f"{self.options.cohort_models} is not of {self.cohort.path}")
        return [sessions[key] for key in self.members]

    def usable_members(self) -> np.ndarray:
        """(rows, members): of the row's sex, and not its own speaker."""
        people = np.unique([row.person for row in self.enrolled], return_inverse=True)[1]
        members = slice(self.num_models, None)
        return (self.sexes[:, None] == self.sexes[members]) & (people[:, None] != people[members])

"""A cohort in the form that scoring needs. Each of its K members serves as a model and as a test."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.jobs.launcher import Launcher
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.scoring.normalisation import moments, normalise
from pykaldi_sat.scoring.speaker_space import SpeakerSpace
from pykaldi_sat.store.roster import UNKNOWN_SEX, Enrolled, enrolled_as
from pykaldi_sat.systems.family import Normalisation, Scorer, Tests
from pykaldi_sat.systems.sides import Source, frames_in, sessions_of, side_batches

log = logging.getLogger(__name__)

_FEWEST_MEMBERS = 2
_BYTE_RANGE = 127


@dataclass(frozen=True)
class Cohort:
    settings: Normalisation
    models: np.ndarray  # (K, W)
    tests: Tests  # a symmetric scorer has the models themselves here
    sexes: np.ndarray  # (K,) text
    people: np.ndarray  # (K,) text
    member_moments: np.ndarray  # (K, 2) of each as a model against the others, for zt-norm
    space: SpeakerSpace | None = None

    @classmethod
    def gather(
        cls, settings: Normalisation, scorer: Scorer, name: str, data: DataDir, source: Source, launcher: Launcher
    ) -> Cohort:
        """Each session of `data` that has speech becomes a member. `source` has its statistics under `name`."""
        units = list(data.units("session").values())
        batches = list(launcher.stream("cohort", partial(_members, scorer, name, source, units)))
        roster = [enrolled_as(data, unit.speaker, 1) for own, _, _ in batches for unit in own]
        require(len(roster) > 1, f"the cohort {data.path} has {len(roster)} session(s) with speech; give more")
        models = np.concatenate([rows for _, rows, _ in batches])
        tests = tuple(map(np.concatenate, zip(*(own for _, _, own in batches), strict=True)))
        sexes, people = np.array([own.sex for own in roster]), np.array([own.person for own in roster])
        cohort = cls(settings, models, tests or (models,), sexes, people, np.zeros((len(roster), 2)))
        log.info("done %d members", len(roster))
        if settings.norm == "zt":
            apart = replace(cohort, settings=replace(settings, leave_out_own=True))
            cohort = replace(cohort, member_moments=apart.standings(scorer, models, roster))
        if settings.norm == "am" and settings.directions:
            cohort = replace(cohort, space=SpeakerSpace.of(scorer.scores(models, cohort.tests), settings.directions))
        return replace(cohort, people=people if settings.leave_out_own else np.full(len(people), ""))

    def __len__(self) -> int:
        return len(self.models)

    @property
    def standing_width(self) -> int:
        return 2 + (2 + self.space.rank if self.space else 0)

    def standings(self, scorer: Scorer, models: np.ndarray, roster: Sequence[Enrolled]) -> np.ndarray:
        """(M, standing_width): the mean and deviation of each model's scores against the members.

        With a `space`, those of its cosines there follow, and then its place.
        """
        if self.settings.norm == "t":
            return np.ones((len(models), 2))
        scores = scorer.scores(models, self.tests)
        usable = np.broadcast_to(self._usable(roster), scores.shape)
        columns = [moments(scores, usable, self.top)]
        if self.space:
            places = self.space.places(scores)
            columns += [moments(places @ self.space.members.T, usable, self.top), places]
        return np.hstack(columns)

    def scores_of(self, scorer: Scorer, tests: Tests) -> np.ndarray:
        """(T, K): the members' scores as models, if the norm needs them."""
        return np.empty((0, len(self))) if self.settings.norm == "z" else scorer.scores(self.models, tests).T

    def normalised(
        self,
        scores: np.ndarray,
        standings: np.ndarray,
        roster: Sequence[Enrolled],
        of_tests: np.ndarray,
        test_frames: np.ndarray,
    ) -> np.ndarray:
        """(2, M, T): the `scores` of the models in `roster`, and then their cosines in the `space`, or zeros."""
        norm, ratios = self.settings.norm, np.array([own.num_frames for own in roster])[:, None] / test_frames
        rest = self.member_moments, self._usable(roster), self.top, ratios
        result = np.zeros((2, *scores.shape))
        result[0] = normalise(norm, scores, standings[:, :2], of_tests, *rest)
        if self.space:
            places = self.space.places(of_tests)
            cosines, with_members = standings[:, 4:] @ places.T, places @ self.space.members.T
            result[1] = normalise(norm, cosines, standings[:, 2:4], with_members, *rest)
        return result

    @property
    def top(self) -> int:
        """How many of a side's highest scores count; 0 for all."""
        if self.settings.norm == "am":  # at most a tenth, or a small cohort would hardly adapt
            return min(self.settings.top, _FEWEST_MEMBERS + len(self) // 10)
        return self.settings.top if self.settings.norm == "as" else 0

    def _usable(self, roster: Sequence[Enrolled]) -> np.ndarray:
        """(M, K): the members that count for each model, or (1, K) if all do."""
        usable = np.ones((1, len(self)), bool)
        if self.settings.leave_out_own:
            codes = np.unique([*self.people, *(own.person for own in roster)], return_inverse=True)[1]
            usable = codes[len(self) :, None] != codes[: len(self)]
            require(
                usable.sum(axis=1).min() >= _FEWEST_MEMBERS,
                "a model is left with fewer than two cohort members once its own speaker is set aside;"
                " give a cohort of more speakers",
            )
        if self.settings.by_sex:
            sexes = np.array([own.sex for own in roster])[:, None]
            alike = usable & (sexes == self.sexes) & (sexes != UNKNOWN_SEX)
            usable = np.where(alike.sum(axis=1, keepdims=True) >= _FEWEST_MEMBERS, alike, usable)
        return usable

    def save(self, path: Path, compress: bool = False) -> None:
        """`compress` keeps the large matrices in a byte a number, with a scale for each row."""
        arrays = {"sexes": self.sexes, "people": self.people, "member_moments": self.member_moments}
        arrays |= {"among_members": self.space.among_members, "axes": self.space.axes} if self.space else {}
        tests = {} if self.tests[0] is self.models else {f"tests{n}": part for n, part in enumerate(self.tests)}
        for name, values in {"models": self.models, **tests}.items():
            if compress and name in ("models", "tests0"):
                arrays[f"{name}_scales"] = scales = abs(values).max(axis=1, keepdims=True) / _BYTE_RANGE
                values = np.rint(values / np.where(scales, scales, 1)).astype(np.int8)
            arrays[name] = values
        with open_output(path) as stream:
            np.savez(stream, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path, settings: Normalisation) -> Cohort:
        with np.load(path) as stored:
            arrays = dict(stored)
        for name in [name for name in arrays if f"{name}_scales" in arrays]:
            arrays[name] = arrays[name] * arrays.pop(f"{name}_scales")
        tests = tuple(arrays.pop(name) for name in sorted(arrays) if name.startswith("tests"))
        space = SpeakerSpace(arrays.pop("among_members"), arrays.pop("axes")) if "axes" in arrays else None
        return cls(settings, tests=tests or (arrays["models"],), space=space, **arrays)


def _members(
    scorer: Scorer, name: str, source: Source, units: Sequence[Unit], shard: Shard
) -> Iterator[tuple[list[Unit], np.ndarray, Tests]]:
    own = shard.of(units)
    for batch in side_batches(zip(with_progress(own), source(own), strict=True)):
        if spoken := [(unit, side) for unit, side in batch if frames_in(side)]:
            sessions = sessions_of(name, [side for _, side in spoken])
            yield (
                [unit for unit, _ in spoken],
                scorer.models(sessions),
                () if scorer.is_symmetric else scorer.tests(sessions),
            )

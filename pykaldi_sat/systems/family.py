"""What a family of systems must define. A new one is a module with a `Scorer`, and a line in `definitions.FAMILIES`.

Shapes: M models, T tests, W numbers in a model.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from pykaldi_sat.corpus.analysis import Analysis
from pykaldi_sat.corpus.augmentation import Sources
from pykaldi_sat.corpus.frames import FeatureSpec, Speech
from pykaldi_sat.corpus.survey import Survey
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.groups import values_of
from pykaldi_sat.jobs.fingerprint import fingerprint
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.data_dir import DataDir, Per
from pykaldi_sat.scoring.normalisation import Norm

SCRATCH = "sat-scratch"  # in a work directory, and emptied after training: a user may well have a plain `scratch`

Sessions = Sequence[Sequence[np.ndarray]]  # of one speaker or test: each session's recordings, as `statistics`
Tests = tuple[np.ndarray, ...]  # those of two batches join along the first axis


@dataclass(frozen=True)
class Normalisation:
    norm: Annotated[Norm, "score normalisation"] = "zt"
    top: Annotated[int, "closest members that the adaptive norms keep"] = 100
    directions: Annotated[int, "with the norm am, calibration also compares sides in so many of the cohort's"] = 80
    by_sex: Annotated[bool, "use only cohort members of the model's sex, where sexes are given"] = True
    leave_out_own: Annotated[bool, "leave out cohort members who have the model's name"] = True

    def __post_init__(self) -> None:
        require(self.top >= 2, "--top must be at least 2")
        require(self.directions >= 0, "--directions cannot be negative")


@dataclass(frozen=True)
class Need:
    """Reads as: the system needs `what`, but `otherwise`."""

    what: str
    is_met: bool
    otherwise: str = ""  # what was found instead, and the cure


@dataclass(frozen=True)
class ComponentSettings:
    """What every family has. Each adds its own in a subclass."""

    front_end: Annotated[str, "conf/NAME.conf"] = "mfcc"
    vad: Annotated[str, "conf/NAME.conf"] = "vad"
    given_features: Annotated[bool, "use a data directory's feats.scp and vad.scp even if it has audio"] = True
    copies: Annotated[int, "train on this many simulated copies of each session too"] = 0
    sources: Sources = Sources()
    per: Annotated[Per, "what the second key of a trial names"] = "utterance"
    normalisation: Normalisation = Normalisation()
    cohort_seconds: Annotated[float, "of speech in a cohort member"] = 10.0
    cohort_pieces: Annotated[int, "cohort members from each session"] = 1
    cohort_size: Annotated[int, "the most members"] = 1500
    compress: Annotated[bool, "store the cohort in a byte a number, and speakers in two"] = False

    def __post_init__(self) -> None:
        require(1 <= self.cohort_pieces <= self.cohort_size, "--cohort-pieces must lie between 1 and --cohort-size")
        require(self.copies >= 0, "--copies cannot be negative")

    @property
    def data_boundaries(self) -> str | None:
        """Within-session segments that come with the data, from a recogniser."""
        return None

    @property
    def reads_vectors(self) -> bool:
        """Whether it takes a data directory's ready vectors in place of features."""
        return False

    def own_front_end(self) -> Framing | None:
        """One that the model dictates, in place of `front_end`."""
        return None

    def recorded(self) -> dict[str, Any]:
        """As system.json keeps them: without any path."""
        return {name: own.name if isinstance(own, Path) else own for name, own in values_of(self).items()}

    def needs(self, background: Survey) -> Iterator[Need]:
        """What training asks of the background data. Each family adds its own."""
        if self.normalisation.norm != "none":
            data, least = (
                background.data,
                3 if self.normalisation.leave_out_own or self.normalisation.norm == "zt" else 2,
            )
            found = len(set(data.people.values()))
            yield Need(
                f"{least} speakers for a cohort",
                found >= least,
                f"{data.path} has {found}; add some, or --set norm=none",
            )


@dataclass(frozen=True)
class Background:
    """Where a component trains. Systems that share a work directory share whatever their settings agree on."""

    data: DataDir  # with this component's features and VAD
    work_dir: Path
    jobs: Jobs

    def folder(self, kind: str, *settings: object) -> Path:
        """For models that depend on the data and on these settings."""
        return self.work_dir / f"{kind}-{fingerprint(str(self.data.path.resolve()), settings)[:8]}"

    def scratch(self, kind: str, *settings: object) -> Path:
        """For what is large, and goes when training ends."""
        return self.work_dir / SCRATCH / self.folder(kind, *settings).name


class Scorer(ABC):
    """A trained model that turns speech into statistics, and those into scores. It only meets sides with speech."""

    Settings: ClassVar[type[ComponentSettings]]
    least_density: ClassVar[float]  # share of wanted trials at which scoring a whole block beats picking them out
    spec: FeatureSpec
    is_symmetric = False  # its tests are nothing but their `models`

    @classmethod
    @abstractmethod
    def train(cls, settings: Any, background: Background, without: Collection[str] = ()) -> Self:
        """`without` names people whom calibration will test, so nothing that tells speakers apart may learn them."""

    @classmethod
    @abstractmethod
    def load(cls, directory: Path, settings: Any) -> Self:
        """From what `save` wrote."""

    @abstractmethod
    def save(self, directory: Path, analysis: Analysis) -> None:
        """Writes files that name no path. `analysis` is how its system hears audio."""

    @property
    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The sizes and methods that set this model apart, for people and for checks."""

    @property
    @abstractmethod
    def width(self) -> int:
        """W"""

    @abstractmethod
    def statistics(self, speeches: Sequence[Speech]) -> Iterable[np.ndarray]:
        """For each recording, all that `models` and `tests` will ever need of it."""

    @abstractmethod
    def models(self, speakers: Sequence[Sessions]) -> np.ndarray:
        """(M, W) float32"""

    @abstractmethod
    def tests(self, tests: Sequence[Sessions]) -> Tests:
        """The test sides, in the form that `scores` takes."""

    @abstractmethod
    def scores(self, models: np.ndarray, tests: Tests) -> np.ndarray:
        """(M, T), neither normalised nor calibrated"""

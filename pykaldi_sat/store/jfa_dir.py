"""A JFA model on disk: final.jfa beside its UBM, and the accumulators that train it."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.jfa.joint import JointJfa
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.subspace import Subspace
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import Decoder, Encoder, decoding, encoding
from pykaldi_sat.kaldi.records import decode_record, encode_record
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.store.model_dir import Info, checksum, read_ubm

KIND = "a JFA model"
SPEAKERS_KIND = "JFA speaker models"
_SUBSPACES = ("speaker", "session", "within")


def encode_jfa(encoder: Encoder, jfa: Jfa) -> None:
    """Subspaces are stored whitened, one row for each Gaussian and dimension."""
    bases = {name.title(): getattr(jfa, name).basis for name in _SUBSPACES}
    rows = {name: basis.reshape(jfa.ubm.means.size, basis.shape[2]) for name, basis in bases.items()}
    joint = {"Shrinkage": np.array([jfa.shrinkage])} if isinstance(jfa, JointJfa) else {}
    encode_record(encoder, "SatJfa", {"Residual": jfa.residual, **rows, **joint})


def decode_jfa(decoder: Decoder, ubm: DiagGmm) -> Jfa:
    record = decode_record(decoder, "SatJfa")
    rows = {name: record[name.title()].astype(np.float32, copy=False) for name in _SUBSPACES}
    require(
        record["Residual"].shape in ((ubm.num_gauss, 1), ubm.means.shape)
        and all(len(basis) in (0, ubm.means.size) for basis in rows.values()),
        f"{decoder.where} does not fit its UBM of {ubm.num_gauss} x {ubm.dimension}; train it again",
    )
    subspaces = {name: Subspace(basis.reshape(*ubm.means.shape, basis.shape[-1])) for name, basis in rows.items()}
    jfa = Jfa(ubm, residual=record["Residual"].astype(np.float32), **subspaces)
    return JointJfa.of(jfa, float(record["Shrinkage"].sum())) if "Shrinkage" in record else jfa


def write_jfa(path: Path, jfa: Jfa) -> None:
    with encoding(path) as encoder:
        encode_jfa(encoder, jfa)


@dataclass(frozen=True)
class JfaDir:
    path: Path
    jfa: Jfa
    info: Info

    @classmethod
    def read(cls, path: Path, model: str = "final.jfa", kinds: tuple[str, ...] = (KIND, SPEAKERS_KIND)) -> "JfaDir":
        ubm, info = read_ubm(path, None, *kinds)
        with decoding(path / model) as decoder:
            return cls(path, decode_jfa(decoder, ubm), info)

    @classmethod
    def read_or_ubm(cls, path: Path, data: DataDir, relevance: float = 8.0) -> "JfaDir":
        """A directory with only a UBM gives the model that has no factors."""
        if (path / "final.jfa").exists():
            return cls.read(path)
        ubm, info = read_ubm(path, data, "a background model")
        return cls(path, Jfa.map_adaptation(ubm, relevance), replace(info, features=info.features.completed_by(data)))

    @property
    def within_checksum(self) -> str | None:
        """Of all that compensated statistics depend on, beside the UBM."""
        jfa = self.jfa.effective
        others = (jfa.speaker.basis, jfa.session.basis, jfa.residual) if isinstance(self.jfa, JointJfa) else ()
        return checksum(jfa.within.basis, *others) if jfa.within.rank else None

    def copy_ubm_to(self, directory: Path, kind: str, **details: object) -> None:
        """Makes `directory` stand alone, whatever becomes of this one."""
        content = (self.path / "final.dubm").read_bytes()
        with open_output(directory / "final.dubm") as stream:
            stream.write(content)
        replace(self.info, kind=kind, details=self.info.details | details).write(directory)


def write_accumulator(path: Path, accumulator: object) -> None:
    arrays = {field.name: getattr(accumulator, field.name) for field in fields(accumulator)}  # type: ignore[arg-type]
    with encoding(path) as encoder:
        encode_record(encoder, "SatJfaAccs", {n: a.reshape(len(a), -1) if a.ndim > 1 else a for n, a in arrays.items()})


def add_accumulator(path: Path, total: object) -> None:
    with decoding(path) as decoder:
        record = decode_record(decoder, "SatJfaAccs")
    for field in fields(total):  # type: ignore[arg-type]
        sums = getattr(total, field.name)
        require(record[field.name].size == sums.size, f"{path} is of a model of another size; accumulate it again")
        sums += record[field.name].reshape(sums.shape)

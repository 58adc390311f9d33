"""A JFA model on disk: final.jfa beside its UBM."""

import math
from dataclasses import dataclass, replace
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
from pykaldi_sat.store.model_dir import BACKGROUND_KIND, Info, checksum, read_ubm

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


def model_files(directory: Path) -> list[Path]:
    """What a UBM's or a JFA model's directory is made of, whatever else it holds."""
    optional = (directory / name for name in ("final.jfa", "info.json", "delta_opts"))
    return [directory / "final.dubm", *filter(Path.exists, optional)]


@dataclass(frozen=True)
class JfaDir:
    path: Path
    jfa: Jfa
    info: Info
    ubm_file: bytes  # as it was read, so that a copy has the same checksum

    @classmethod
    def read(cls, path: Path, model: str = "final.jfa", kinds: tuple[str, ...] = (KIND, SPEAKERS_KIND)) -> JfaDir:
        ubm, info = read_ubm(path, None, *kinds)
        with decoding(path / model) as decoder:
            return cls(path, decode_jfa(decoder, ubm), info, (path / "final.dubm").read_bytes())

    @classmethod
    def read_or_ubm(cls, path: Path, data: DataDir) -> JfaDir:
        """A directory with only a UBM gives the model in which nothing moves."""
        if (path / "final.jfa").exists():
            return cls.read(path)
        ubm, info = read_ubm(path, data, BACKGROUND_KIND)
        info = replace(info, features=info.features.completed_by(data))
        return cls(path, Jfa.map_adaptation(ubm, math.inf), info, (path / "final.dubm").read_bytes())

    @property
    def is_within_centred(self) -> bool:
        """Whether w_n is estimated against its recording's own means. A joint model knows no other way."""
        return isinstance(self.jfa, JointJfa) or self.info.details.get("within_centred", False)

    @property
    def within_checksum(self) -> str | None:
        """Of all that compensated statistics depend on, beside the UBM."""
        jfa = self.jfa.for_inference
        others = (jfa.speaker.basis, jfa.session.basis, jfa.residual) if self.is_within_centred else ()
        return checksum(jfa.within.basis, *others) if jfa.within.rank else None

    def with_details(self, **details: object) -> JfaDir:
        return replace(self, info=replace(self.info, details=self.info.details | details))

    def write(self, directory: Path, kind: str, model: str = "final.jfa") -> None:
        """Makes `directory` stand alone, whatever becomes of this one."""
        with open_output(directory / "final.dubm") as stream:
            stream.write(self.ubm_file)
        replace(self.info, kind=kind).write(directory)
        write_jfa(directory / model, self.jfa)

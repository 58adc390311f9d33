"""Directories of models and statistics. Their info.json says what they were made from, so a mismatch is an error."""

import hashlib
import logging
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pykaldi_sat.corpus.frames import FeatureSpec, FrameReader
from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.gmm.hmm import Frames, Hmm, occupancy
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import decoding, encoding
from pykaldi_sat.kaldi.gmm_files import decode_gmm, decode_hmm, encode_hmm
from pykaldi_sat.kaldi.options import Setting
from pykaldi_sat.kaldi.records import FORMAT_VERSION, check_version
from pykaldi_sat.kaldi.streams import split_offset
from pykaldi_sat.kaldi.tables import Decode, Script
from pykaldi_sat.kaldi.text import read_json, read_lines, to_text, write_json

log = logging.getLogger(__name__)

BACKGROUND_KIND = "a background model"
_UTTERANCES_TO_DETECT_CMN = 20


@dataclass(frozen=True)
class Info:
    kind: str
    features: FeatureSpec
    ubm_checksum: str | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def write(self, directory: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **asdict(self)}
        del content["features"]["source"]
        write_json(directory / "info.json", content)

    @classmethod
    def read(cls, directory: Path, *kinds: str) -> Info:
        path = directory / "info.json"
        require(path.exists(), f"{directory} has no info.json; give a directory of {kinds[0]}, made by its step")
        content = read_json(path)
        check_version(content.get("format_version"), path)
        try:
            features = content["features"] | {"processing": Processing(**content["features"]["processing"])}
            spec = FeatureSpec(**features, source=directory)
            info = cls(content["kind"], spec, content["ubm_checksum"], content["details"])
        except KeyError, TypeError:
            raise InputError(f"{path} is damaged; run the step that wrote it again") from None
        require(info.kind in kinds, f"{directory} holds {info.kind}; give a directory of {kinds[0]}")
        return info

    def check_same_ubm(self, other: Info) -> None:
        require(
            self.ubm_checksum == other.ubm_checksum,
            f"{self.features.source} was made with the UBM {self.ubm_checksum} but {other.features.source} with"
            f" {other.ubm_checksum}; make both from the same UBM",
        )
        self.features.check_same(other.features)


def checksum(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(np.ascontiguousarray(values, "<f4").tobytes() for values in arrays)).hexdigest()[:12]


def ubm_checksum(ubm: DiagGmm) -> str:
    return checksum(ubm.weights, ubm.means, ubm.variances)


def read_hmm(name: str | Path) -> Hmm:
    with decoding(name) as decoder:
        return decode_hmm(decoder)


def write_hmm(name: str | Path, hmm: Hmm, binary: bool = True) -> None:
    with encoding(name, binary) as encoder:
        encode_hmm(encoder, hmm)


def final_name(num_states: int) -> str:
    return "final.dubm" if num_states == 1 else "final.hmm"


def own_table(directory: Path, name: str, decode: Decode) -> Script:
    """The table `name.scp` of a model directory, read from the archives beside it.

    The script holds absolute paths, for Kaldi's programs. After a copy or a move they lead to another directory.
    """
    script = Script(directory / f"{name}.scp", decode)
    places = {key: entry.rpartition("/") for key, entry in script.entries.items()}
    archives = {split_offset(file)[0] for _, _, file in places.values()}
    is_one_directory = len({folder for folder, _, _ in places.values()}) == 1  # or else someone has joined several
    if is_one_directory and all((directory / archive).is_file() for archive in archives):
        script.entries = {key: f"{directory.absolute()}/{file}" for key, (_, _, file) in places.items()}
    return script


def read_final_hmm(directory: Path) -> Hmm:
    return read_hmm(directory / ("final.hmm" if (directory / "final.hmm").exists() else "final.dubm"))


def read_ubm(directory: Path, data: DataDir | None, *kinds: str) -> tuple[DiagGmm, Info]:
    """The UBM in any of our directories, or in one of Kaldi's sid/train_diag_ubm.sh, which `data` helps to read."""
    require((directory / "final.dubm").exists(), f"{directory} has no final.dubm; give a directory of {kinds[0]}")
    with decoding(directory / "final.dubm") as decoder:
        ubm = decode_gmm(decoder)
    found = ubm_checksum(ubm)
    if data and BACKGROUND_KIND in kinds and not (directory / "info.json").exists():
        return ubm, Info(BACKGROUND_KIND, _kaldi_feature_spec(directory, ubm, data), found)
    info = Info.read(directory, *kinds)
    require(
        info.ubm_checksum in (None, found),
        f"{directory}/final.dubm is the UBM {found} but the directory was made with {info.ubm_checksum}; make it again",
    )
    return ubm, replace(info, ubm_checksum=found)


def _kaldi_feature_spec(directory: Path, ubm: DiagGmm, data: DataDir) -> FeatureSpec:
    """Kaldi records the deltas but not whether CMN was applied. The likelihood of a few utterances tells."""
    deltas = {"delta_order": 2, "delta_window": 2}  # the defaults of add-deltas
    if (path := directory / "delta_opts").exists():
        for word in (word for _, line in read_lines(path) for word in line.split()):
            setting = Setting.parse(to_text(word), str(path))
            require(setting.name in deltas, f"{path}: only --delta-order and --delta-window are understood")
            deltas[setting.name] = setting.value(int)
    blocks = deltas["delta_order"] + 1
    require(
        ubm.dimension % blocks == 0,
        f"{directory} has a UBM of dimension {ubm.dimension}, which deltas of order {blocks - 1} cannot give;"
        " write the right --delta-order to its delta_opts",
    )

    def likelihood(spec: FeatureSpec) -> float:
        spoken = (u.frames for u in FrameReader(data, spec).read(data.utterances) if len(u.frames))
        sample = list(islice(spoken, _UTTERANCES_TO_DETECT_CMN))
        require(sample, f"{data.path} has no voiced frames to tell whether {directory} was trained with CMN")
        frames = Frames.of([utterance[:1000] for utterance in sample])
        value = occupancy(Hmm.of(ubm), frames).log_likelihood / len(frames.values)
        log.info("%s: log likelihood %.2f a frame with --cmn-window=%d", directory, value, spec.processing.cmn_window)
        return value

    candidates = (Processing(deltas["delta_order"], deltas["delta_window"], window) for window in (300, 0))
    return max((FeatureSpec(ubm.dimension // blocks, None, p, directory) for p in candidates), key=likelihood)

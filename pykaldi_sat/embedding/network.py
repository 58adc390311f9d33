"""A speaker network in ONNX, as WeSpeaker, 3D-Speaker and sherpa-onnx publish them: filterbanks in, a vector out."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.fbank import Fbank
from pykaldi_sat.frontend.silence import digital_silence

CHUNK_FRAMES = 400  # as good as the whole recording at once, and it shows how vectors vary within a session
_LEAST_FRAMES = 25  # networks shorten their input up to eight times, then take a deviation over what is left
_MARGIN = 15  # frames on each side of speech
_RANGE = 14.0  # of log energies below their mean: about where 3D-Speaker's floor lies for speech of a usual level
_FORM = "give a model of WeSpeaker or 3D-Speaker, which takes filterbanks (batch, frames, bins) and gives one vector"


@dataclass(frozen=True)
class Network:
    model: bytes  # the ONNX file
    session: Any  # onnxruntime.InferenceSession
    where: str

    def __reduce__(self) -> tuple[Any, ...]:
        """A job on another machine makes its own session."""
        return self.of, (self.model, self.where)

    @classmethod
    def read(cls, path: Path) -> Network:
        """Opens an ONNX file that holds its own weights. Refuses one that is not a speaker network of this form."""
        require(path.is_file(), f"there is no network {path}; give the path of an ONNX file")
        return cls.of(path.read_bytes(), str(path))

    @classmethod
    def of(cls, model: bytes, where: str) -> Network:
        try:
            import onnxruntime
        except ImportError:
            raise InputError("speaker networks need onnxruntime; run: pip install onnxruntime") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # jobs are the unit of parallel work
        options.log_severity_level = 4  # errors come back as exceptions
        # A copy of the file must be enough, so weights in other files may not be found, not even in this directory.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's exceptions have no common class
            raise InputError(f"{where} is not a whole ONNX model in one file ({_gist(error)}); {_FORM}") from None
        network = cls(model, session, where)
        network._check_form()
        return network

    def _check_form(self) -> None:
        inputs, outputs = self.session.get_inputs(), self.session.get_outputs()
        shapes = [[len(own.shape) for own in side] for side in (inputs, outputs)]
        found = [", ".join(f"{own.name} {own.shape}" for own in side) for side in (inputs, outputs)]
        require(shapes == [[3], [2]], f"{self.where} takes {found[0]} and gives {found[1]}; {_FORM}")
        bins, rate = inputs[0].shape[2], self._metadata.get("sample_rate", "16000")
        require(isinstance(bins, int), f"{self.where} takes {found[0]}, with no number of bins last; {_FORM}")
        require(rate.isdecimal(), f"{self.where} has the sample_rate '{rate}' in its metadata; make it a number of Hz")

    @property
    def _metadata(self) -> dict[str, str]:
        """What sherpa-onnx adds to the models that it publishes."""
        return self.session.get_modelmeta().custom_metadata_map

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.model).hexdigest()[:12]

    @property
    def fbank(self) -> Fbank:
        """The filterbank that it was trained on, as far as the model tells; the rest is as in Kaldi."""
        return Fbank(
            sample_frequency=float(self._metadata.get("sample_rate", 16000)),
            window_type="hamming" if self._metadata.get("framework") == "wespeaker" else "povey",
            num_mel_bins=self.session.get_inputs()[0].shape[2],
        )

    def embed(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cuts log filterbanks (T, bins) of speech into even chunks. Gives their vectors (N, D) and frames (N,)."""
        fixed = self.session.get_inputs()[0].shape[1]
        longest, shortest = (fixed, fixed) if isinstance(fixed, int) else (CHUNK_FRAMES, _LEAST_FRAMES)
        chunks = np.array_split(frames, -(-len(frames) // longest))
        vectors = [self._run(_repeated(_normalised(chunk), shortest)) for chunk in chunks]
        return np.array(vectors), np.array([len(chunk) for chunk in chunks])

    def _run(self, frames: np.ndarray) -> np.ndarray:
        try:
            vector = self.session.run(None, {self.session.get_inputs()[0].name: frames[None]})[0][0]
        except Exception as error:
            raise InputError(f"{self.where} fails on {len(frames)} frames ({_gist(error)}); {_FORM}") from None
        require(np.isfinite(vector).all(), f"{self.where} gives NaN for {len(frames)} frames of speech; {_FORM}")
        return vector


def with_short_pauses(frames: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    """The log filterbanks (T, bins) that are `voiced` (T,) or near speech: networks were trained with pauses."""
    is_near = np.convolve(voiced, np.ones(2 * _MARGIN + 1, bool))[_MARGIN:-_MARGIN]
    return frames[voiced | (is_near & ~digital_silence(frames))]


def _normalised(frames: np.ndarray) -> np.ndarray:
    """Less their mean, as all these networks expect. The floor follows the level, so gain is of no account."""
    frames = frames.astype(np.float32)
    floored = np.maximum(frames, np.log(np.exp(frames).mean()) - _RANGE)
    return floored - floored.mean(axis=0)


def _repeated(frames: np.ndarray, least: int) -> np.ndarray:
    return np.resize(frames, (max(len(frames), least), frames.shape[1]))


def _gist(error: Exception) -> str:
    """The first line of onnxruntime's message, less its codes."""
    return str(error).strip().splitlines()[0].split(" : ")[-1].rstrip(".")

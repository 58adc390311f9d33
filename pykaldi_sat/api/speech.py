"""Features as Python callers give them."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from pykaldi_sat.api.audio import on_16_bit_scale
from pykaldi_sat.corpus.features import Outputs, detect_speech, write_features
from pykaldi_sat.corpus.frames import Detector, FeatureSpec, Speech, as_voiced, check_finite
from pykaldi_sat.corpus.front_ends import check_same, describe, record_beside
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.frontend.processing import Processing
from pykaldi_sat.frontend.silence import digital_silence
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.kaldi.data_dir import DataDir, write_speakers
from pykaldi_sat.kaldi.text import write_json
from pykaldi_sat.systems.definitions import Catalogue
from pykaldi_sat.systems.family import Background, ComponentSettings

Recording = Speech | np.ndarray  # one session; a bare array (frames, dimensions) is all voiced

THE_MODEL = Path("the model")  # as errors name one that has no directory


def analyse(samples: np.ndarray, rate: int, cepstra: Framing | None = None, vad: Detector | None = None) -> Speech:
    """Mono samples, as floats between -1 and 1 or as int16, to the features and VAD of the papers' systems."""
    if not cepstra or not vad:
        usual = Catalogue().analysis(ComponentSettings(), rate)
        cepstra, vad = cepstra or usual.cepstra, vad or usual.vad
    assert cepstra
    require(cepstra.sample_frequency == rate, f"the audio has {rate} Hz but the cepstra {cepstra.sample_frequency:g}")
    require(samples.ndim == 1, f"the samples have the shape {samples.shape}; choose one channel")
    return Speech(*detect_speech(on_16_bit_scale(samples), cepstra, vad), describe(cepstra), vad)


def checked(recordings: Sequence[Recording], spec: FeatureSpec | None = None) -> list[Speech]:
    """The recordings, once they are found to fit `spec`, or else each other."""
    require(isinstance(recordings, Sequence) and recordings, "expected a list of recordings, one for each session")
    speeches = []
    for recording in recordings:
        speech = recording if isinstance(recording, Speech) else Speech(recording, np.ones(len(recording)))
        features = speech.features
        require(features.ndim == 2, f"features have the shape {features.shape}, not (frames, dimensions)")
        spec = spec or FeatureSpec(features.shape[1], speech.front_end, Processing(), Path("the first recording"))
        spec.check_dimension(check_finite(features, "a recording").shape[1], "a recording")
        check_same(spec.front_end, spec.source, speech.front_end, "a recording")
        voiced = as_voiced(speech.voiced, len(features), "a recording") & ~digital_silence(features)
        speeches.append(replace(speech, voiced=voiced))
    return speeches


@contextmanager
def as_background(speakers: Mapping[str, Sequence[Recording]]) -> Iterator[Background]:
    """The recordings as a temporary data directory, so that they train by the very code of the steps."""
    owners = [f"{number:06d}" for number, own in enumerate(speakers.values()) for _ in own]
    require(owners, "there are no recordings to train on")
    speeches = checked([recording for own in speakers.values() for recording in own])
    utt2spk = {f"{owner}-{number:07d}": owner for number, owner in enumerate(owners)}
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "recordings")
        rows = ((key, own.features.astype(np.float32), own.voiced) for key, own in zip(utt2spk, speeches, strict=True))
        write_features(
            rows, f"ark,scp:{data}/feats.ark,{data}/feats.scp", Outputs(f"ark,scp:{data}/vad.ark,{data}/vad.scp")
        )
        write_speakers(data, utt2spk)
        if speeches[0].front_end:
            write_json(record_beside(data / "feats.ark"), speeches[0].front_end)
        yield Background(DataDir(data), Path(name), Jobs(nj=1))

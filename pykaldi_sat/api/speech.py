"""From samples or features to the frames that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pykaldi_sat.corpus.features import detect_speech
from pykaldi_sat.corpus.frames import FeatureSpec, as_voiced, check_finite
from pykaldi_sat.corpus.front_ends import FrontEnd, check_same, describe
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.audio import FULL_SCALE
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.frontend.silence import digital_silence
from pykaldi_sat.frontend.vad import Vad


@dataclass(frozen=True)
class Speech:
    features: np.ndarray  # (T, D)
    voiced: np.ndarray  # (T,)
    front_end: FrontEnd | None = None


Recording = Speech | np.ndarray


def analyse(samples: np.ndarray, rate: int, cepstra: Framing | None = None, vad: Vad | None = None) -> Speech:
    """Mono samples, as floats between -1 and 1 or as int16, to the features and VAD of the recipe's conf/."""
    cepstra = cepstra or Mfcc(sample_frequency=rate, num_ceps=20, num_mel_bins=30, high_freq=-400)
    require(cepstra.sample_frequency == rate, f"the audio has {rate} Hz but the cepstra {cepstra.sample_frequency:g}")
    require(samples.ndim == 1, f"the samples have the shape {samples.shape}; choose one channel")
    require(samples.dtype == np.int16 or abs(samples).max(initial=0) < 2, "samples must be int16, or within -1 and 1")
    features, voiced = detect_speech(
        samples if samples.dtype == np.int16 else samples * FULL_SCALE, cepstra, vad or Vad(5.5)
    )
    return Speech(features, voiced, describe(cepstra))


def checked(recording: Recording) -> Speech:
    speech = recording if isinstance(recording, Speech) else Speech(recording, np.ones(len(recording)))
    require(speech.features.ndim == 2, f"features have the shape {speech.features.shape}, not (frames, dimensions)")
    voiced = as_voiced(speech.voiced, len(speech.features), "a recording") & ~digital_silence(speech.features)
    return Speech(check_finite(speech.features, "a recording"), voiced, speech.front_end)


def frames_of(spec: FeatureSpec, recordings: Sequence[Recording]) -> list[np.ndarray]:
    require(isinstance(recordings, Sequence) and recordings, "expected a list of recordings, one for each session")
    speeches = list(map(checked, recordings))
    for speech in speeches:
        spec.check_dimension(speech.features.shape[1], "a recording")
        check_same(spec.front_end, spec.source, speech.front_end, "a recording")
    return [spec.processing.apply(speech.features, speech.voiced) for speech in speeches]

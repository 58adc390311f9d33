"""How one component of a system turns audio into features and voiced frames."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from pykaldi_sat.corpus.features import detect_speech
from pykaldi_sat.corpus.frames import Detector, Speech
from pykaldi_sat.corpus.front_ends import describe
from pykaldi_sat.errors import require
from pykaldi_sat.frontend.audio import resample
from pykaldi_sat.frontend.fbank import Fbank
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.frontend.lpcc import Lpcc
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.frontend.robust import RobustCepstra
from pykaldi_sat.frontend.spectrum import Spectrum
from pykaldi_sat.frontend.speech import Sound, SpeechDetection
from pykaldi_sat.frontend.vad import Vad
from pykaldi_sat.kaldi.options import flag, read_option_file

# Each kind by its name in a system folder. A file of options chooses the first kind that has them all.
FRONT_ENDS: dict[str, type[Framing]] = {"mfcc": Mfcc, "lpcc": Lpcc, "fbank": Fbank, "robust": RobustCepstra}
DETECTORS: dict[str, type[Detector]] = {"energy": Vad, "speech": SpeechDetection}


@dataclass(frozen=True)
class Analysis:
    cepstra: Framing | None  # None if the features were made elsewhere, in a way that we cannot repeat
    vad: Detector
    is_supplied: bool = False  # training read features or a VAD made elsewhere, so other data must bring them too
    vector_table: str = ""  # the component takes ready vectors from this table of a data directory, and no features

    @property
    def rate(self) -> int:
        """In Hz, of a component that hears audio."""
        assert self.cepstra
        return round(self.cepstra.sample_frequency)

    def to_json(self) -> dict[str, Any]:
        cepstra = self.cepstra and _tagged(self.cepstra, FRONT_ENDS)
        sources = {"supplied": self.is_supplied, "vector_table": self.vector_table}
        return {"front_end": cepstra, "speech_detection": _tagged(self.vad, DETECTORS), **sources}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Analysis:
        cepstra = content["front_end"] and _untagged(content["front_end"], FRONT_ENDS)
        return cls(
            cepstra, _untagged(content["speech_detection"], DETECTORS), content["supplied"], content["vector_table"]
        )


def analyse(
    signal: np.ndarray, rate: int, analyses: Mapping[str, Analysis], where: str, seed: int = 0
) -> dict[str, Speech]:
    """What each of the `analyses` makes of mono samples on the 16-bit scale. `where` names the audio in errors."""
    speeches, resampled, sounds = {}, {rate: signal}, dict[Spectrum, Sound]()
    for name, analysis in analyses.items():
        cepstra = analysis.cepstra
        require(
            not analysis.vector_table,
            f"{where}: the system was trained on {analysis.vector_table}, and has no network to hear audio with;"
            " use enroll_system.sh and score_system.sh, or train it with --extractor",
        )
        require(cepstra, f"{where}: the system was trained on features made elsewhere; give such features, not audio")
        assert cepstra
        wanted, spectrum = analysis.rate, Spectrum.of(cepstra)
        if wanted not in resampled:
            require(
                rate > wanted or cepstra.allow_upsample,
                f"{where} is sampled at {rate} Hz, and the system needs {wanted} or more; train one on such audio",
            )
            resampled[wanted] = resample(signal, rate, wanted)
        usual = sounds.setdefault(spectrum.usual, Sound(resampled[wanted], spectrum.usual))
        sound = sounds.setdefault(spectrum, Sound(usual.samples, spectrum, usual))
        features, voiced = detect_speech(sound.samples, cepstra, analysis.vad, seed, sound)
        speeches[name] = Speech(features, voiced, describe(cepstra), analysis.vad, sound=sound)
    return speeches


def channel_of(analyses: Iterable[Analysis]) -> int:
    """Of audio that has several. One front end's --channel serves the whole system."""
    return max((own.cepstra.channel for own in analyses if own.cepstra), default=Framing.channel)


def read_options[Options](path: Path | None, kinds: Mapping[str, type[Options]], **defaults: object) -> Options:
    """One of `kinds`, from a file of --name=value lines. Where several kinds fit, the file's name may choose."""
    settings = read_option_file(path) if path else []
    by_name = sorted(kinds.items(), key=lambda item: not (path and path.name.startswith(item[0])))

    def unknown(kind: type) -> list[str]:
        return [f"{s.where}: there is no option {flag(s.name)}" for s in settings if s.name not in _names(kind)]

    kind = min((kind for _, kind in by_name), key=lambda kind: len(unknown(kind)))
    require(not unknown(kind), "".join(unknown(kind)[:1]) + "; correct or remove it")
    types = get_type_hints(kind)
    return kind(**defaults | {setting.name: setting.value(types[setting.name]) for setting in settings})


def _names(kind: type) -> set[str]:
    return {field.name for field in fields(kind)}


def _tagged(options: Any, kinds: Mapping[str, type]) -> dict[str, Any]:
    return {"kind": next(name for name, kind in kinds.items() if type(options) is kind), **asdict(options)}


def _untagged[Options](content: Mapping[str, Any], kinds: Mapping[str, type[Options]]) -> Options:
    return kinds[content["kind"]](**{name: value for name, value in content.items() if name != "kind"})

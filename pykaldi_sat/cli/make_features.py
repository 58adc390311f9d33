"""Compute cepstra and voice activity, and write feats.scp, vad.scp and utt2num_frames into a data directory."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pykaldi_sat.corpus.analysis import DETECTORS, FRONT_ENDS, read_options
from pykaldi_sat.corpus.feature_tables import Keeping, is_foreign, make_features
from pykaldi_sat.jobs.launcher import Jobs


def run(
    data: Path,
    log_dir: Path,
    feat_dir: Path,
    *,
    feature_type: Literal["mfcc", "lpcc"] = "mfcc",
    mfcc_config: Annotated[Path | None, "Kaldi's --name=value lines; unset, conf/mfcc.conf if there is one"] = None,
    lpcc_config: Annotated[Path | None, "the same for LPC cepstra; unset, conf/lpcc.conf if there is one"] = None,
    vad_config: Annotated[Path | None, "the same for voice activity; unset, conf/vad.conf if there is one"] = None,
    compress: Annotated[bool, "store features in Kaldi's lossy form"] = False,
    keeping: Keeping,
    jobs: Jobs,
) -> None:
    # Augmented data brings the clean VAD and no features. A VAD of its noisy audio would call everything speech.
    if keeping.keep_vad is None and vad_config and is_foreign(data, "feats") and not keeping.keep_features:
        keeping = replace(keeping, keep_vad=False)
    given = {"mfcc": mfcc_config, "lpcc": lpcc_config}[feature_type]
    cepstra = read_options(given or _usual(feature_type), {feature_type: FRONT_ENDS[feature_type]})
    vad = read_options(vad_config or _usual("vad"), DETECTORS)
    make_features(data, log_dir, feat_dir, cepstra, vad, keeping, compress, jobs)


def _usual(name: str) -> Path | None:
    path = Path("conf", f"{name}.conf")
    return path if path.exists() else None

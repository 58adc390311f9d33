"""Add deltas, subtract a sliding mean and select voiced frames, as the models see them.

pykaldi-sat process-features --vad=scp:data/vad.scp scp:data/feats.scp ark:-
"""

from typing import Annotated

from pykaldi_sat.corpus.features import process_features
from pykaldi_sat.frontend.processing import Processing


def run(
    feats_rspecifier: str,
    feats_wspecifier: str,
    *,
    processing: Processing,
    vad: Annotated[str | None, "rspecifier of voice activity; unset keeps all frames"] = None,
    compress: Annotated[bool, "store features in Kaldi's lossy form"] = False,
) -> None:
    process_features(feats_rspecifier, feats_wspecifier, processing, vad, compress)

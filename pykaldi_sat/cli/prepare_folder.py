"""Write a protocol directory for a tree of speaker/session/*.wav or *.flac, such as VoxCeleb."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.corpora import prepare_folder


def run(
    corpus_dir: Path,
    protocol: Path,
    *,
    trial_list: Annotated[Path | None, "lines of '1 a/b/c.wav d/e/f.wav' to use in place of our conditions"] = None,
    eval_speakers: Annotated[int, "the most speakers to evaluate without such a list"] = 80,
) -> None:
    prepare_folder(corpus_dir, protocol, trial_list, eval_speakers)

"""Write a protocol directory for a folder of audio, such as VoxCeleb, by a path pattern or a table."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.corpora import EVAL_SPEAKERS, prepare_folder


def run(
    corpus_dir: Path,
    protocol: Path,
    *,
    pattern: Annotated[str, "of the paths in the folder; unset, {speaker}/{session}/*"] = "",
    table: Annotated[Path | None, "or a CSV or TSV with path, speaker, and optionally session and sex"] = None,
    trial_list: Annotated[Path | None, "lines like '1 a/b/c.wav d/e/f.wav' to use in place of our conditions"] = None,
    eval_speakers: Annotated[int, "the most speakers to evaluate without such a list"] = EVAL_SPEAKERS,
) -> None:
    prepare_folder(corpus_dir, protocol, pattern, table, trial_list, eval_speakers)

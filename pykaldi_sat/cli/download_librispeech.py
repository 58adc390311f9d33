"""Download LibriSpeech's development and test sets, 1.3 GB, if the directory is empty."""

from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.download import LIBRISPEECH_URL, download_librispeech


def run(corpus_dir: Path, *, url: Annotated[str, "where the archives are"] = LIBRISPEECH_URL) -> None:
    download_librispeech(corpus_dir, url)

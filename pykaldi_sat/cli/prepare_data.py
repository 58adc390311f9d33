"""Write a Kaldi data directory for a folder of audio, by a path pattern or a table."""

import logging
from pathlib import Path
from typing import Annotated

from pykaldi_sat.experiments.corpora import prepare_data

log = logging.getLogger(__name__)


def run(
    corpus_dir: Path,
    data: Path,
    *,
    pattern: Annotated[str, "of the paths in the folder; unset, {speaker}/{session}/*"] = "",
    table: Annotated[Path | None, "or a CSV or TSV with path, speaker, and optionally session and sex"] = None,
) -> None:
    log.info("done %s", prepare_data(corpus_dir, data, pattern, table))

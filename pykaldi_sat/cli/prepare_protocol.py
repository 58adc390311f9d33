"""Write a protocol directory for a corpus, unless it is there already."""

from pathlib import Path
from typing import Annotated, Literal

from pykaldi_sat.errors import require
from pykaldi_sat.experiments.corpora import EVAL_SPEAKERS, prepare_folder, prepare_librispeech
from pykaldi_sat.experiments.listing import corpus_fingerprint
from pykaldi_sat.experiments.synthetic import Corpus, write_corpus
from pykaldi_sat.jobs.launcher import Jobs
from pykaldi_sat.jobs.step import Step


def run(
    protocol: Path,
    *,
    corpus: Literal["synthetic", "librispeech", "folder"] = "synthetic",
    corpus_dir: Annotated[Path | None, "where the corpus is"] = None,
    pattern: Annotated[str, "for a folder: of its paths; unset, {speaker}/{session}/*"] = "",
    table: Annotated[Path | None, "or a CSV or TSV with path, speaker, and optionally session and sex"] = None,
    trial_list: Annotated[Path | None, "for a folder: trials as VoxCeleb has them, in place of our conditions"] = None,
    synthetic: Corpus,
    jobs: Jobs,
) -> None:
    require(corpus_dir or corpus == "synthetic", f"--corpus {corpus} needs a --corpus-dir")
    require(
        corpus == "folder" or not (trial_list or pattern or table), "trials, --pattern and --table need --corpus folder"
    )
    listing = corpus_dir and corpus_fingerprint(corpus_dir, protocol, table)
    inputs = [corpus, listing, pattern, trial_list, synthetic]
    with Step("prepare_protocol", protocol, jobs, inputs, [protocol / "conditions"]) as step:
        if step.is_done:
            return
        for name in ("synthetic", "session2book"):
            (protocol / name).unlink(missing_ok=True)
        if corpus == "synthetic" or not corpus_dir:
            write_corpus(protocol, synthetic, step)
        elif corpus == "librispeech":
            prepare_librispeech(corpus_dir, protocol)
        else:
            prepare_folder(corpus_dir, protocol, pattern, table, trial_list, EVAL_SPEAKERS)

"""Print `score target|nontarget` for each trial, joined by key, as Kaldi's compute-eer reads them."""

from pathlib import Path

from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.kaldi.trials import read_scores, read_trials


def run(trials: Path, scores: Path) -> None:
    labelled = read_trials(trials)
    rows = zip(read_scores(scores, labelled).tolist(), labelled.is_target.tolist(), strict=True)
    write_lines("-", (f"{score} {'target' if is_target else 'nontarget'}" for score, is_target in rows))

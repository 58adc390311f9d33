"""metrics.json and det.png for one score file."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import write_json
from pykaldi_sat.kaldi.trials import Trials, read_scores, read_trials
from pykaldi_sat.scoring.metrics import KALDI, SRE08, Detection, eers_by_model

log = logging.getLogger(__name__)


def detection_of(trials: Trials, scores: np.ndarray) -> Detection:
    detection = Detection.of(scores, trials.is_target)
    for kind, own in (("target", detection.targets), ("nontarget", detection.nontargets)):
        require(len(own), f"{trials.source} has no {kind} trials, so error rates are undefined; add some")
    return detection


def metrics_of(trials: Trials, scores: np.ndarray, detection: Detection) -> dict[str, Any]:
    """Error rates are in percent."""
    per_speaker = list(eers_by_model(scores, trials.is_target, trials.model_ids).values())
    return {
        "targets": len(detection.targets),
        "nontargets": len(detection.nontargets),
        "eer": 100 * detection.eer,
        "eer_per_speaker": 100 * float(np.mean(per_speaker)) if per_speaker else None,
        "min_dcf_sre08": detection.min_dcf(SRE08),
        "actual_dcf_sre08": detection.actual_dcf(SRE08),
        "min_dcf": detection.min_dcf(KALDI) / KALDI.of_guessing,
        "actual_dcf": detection.actual_dcf(KALDI) / KALDI.of_guessing,
        "cllr": detection.cllr,
        "min_cllr": detection.min_cllr,
    }


def evaluate(trials_path: Path, directory: Path, plot: bool) -> None:
    trials = read_trials(trials_path)
    scores = read_scores(directory / "scores", trials)
    if trials.values is None:
        write_json(directory / "metrics.json", {"trials": len(trials)})
        log.warning("%s has no labels, so its %d trials are scored but not evaluated", trials_path, len(trials))
        return
    detection = detection_of(trials, scores)
    if plot:
        from pykaldi_sat.scoring.plots import plot_det  # matplotlib is slow to import

        with open_output(directory / "det.png") as stream:
            plot_det(stream, {directory.absolute().parent.name: detection}, trials_path.name)
    write_json(directory / "metrics.json", {"trials": len(trials), **metrics_of(trials, scores, detection)})
    log.info("done %d trials, skipped 0: EER %.2f%%", len(trials), 100 * detection.eer)

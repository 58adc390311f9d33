"""metrics.json and det.png for one score file."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.streams import open_output
from pykaldi_sat.kaldi.text import write_json
from pykaldi_sat.kaldi.trials import Trials, read_scores, read_trials
from pykaldi_sat.scoring.metrics import KALDI, SRE08, SURE, Costs, Curve, Detection, eers_by_model

log = logging.getLogger(__name__)


def detection_of(trials: Trials, scores: np.ndarray) -> Detection:
    detection = Detection.of(scores, trials.is_target)
    for kind, own in (("target", detection.targets), ("nontarget", detection.nontargets)):
        require(len(own), f"{trials.source} has no {kind} trials, so error rates are undefined; add some")
    return detection


def operating_points(curve: Curve, costs: Costs) -> dict[str, np.ndarray]:
    """The fields of metrics.json that an ROC gives, with one value for each ROC in `curve`."""
    (cost, threshold), (cost_sre08, threshold_sre08) = curve.cheapest(costs), curve.cheapest(SRE08)
    return {
        "eer": 100 * curve.eer,
        "eer_threshold": curve.eer_threshold,
        "min_dcf": cost / costs.of_guessing,
        "min_dcf_threshold": threshold,
        "min_dcf_sre08": cost_sre08,
        "min_dcf_sre08_threshold": threshold_sre08,
    }


def metrics_of(detection: Detection, model_eers: dict[int, float], costs: Costs = KALDI) -> dict[str, Any]:
    """The content of metrics.json. Rates are in percent."""
    return {
        "trials": len(detection.targets) + len(detection.nontargets),
        "targets": len(detection.targets),
        "nontargets": len(detection.nontargets),
        **{name: float(value) for name, value in operating_points(detection.curve, costs).items()},
        "eer_per_speaker": 100 * float(np.mean(list(model_eers.values()))) if model_eers else None,
        "actual_dcf": detection.actual_dcf(costs) / costs.of_guessing,
        "actual_dcf_sre08": detection.actual_dcf(SRE08),
        "cllr": detection.cllr,
        "min_cllr": detection.min_cllr,
        "sure_impostors": 100 * float((detection.nontargets > SURE).mean()),
    }


def write_det(directory: Path, trials: Trials, detection: Detection) -> None:
    """det.png in the directory of a score file, which is `<system>/<condition>`."""
    from pykaldi_sat.scoring.plots import plot_det  # matplotlib is slow to import

    with open_output(directory / "det.png") as stream:
        plot_det(stream, {directory.absolute().parent.name: detection}, trials.source.name)


def write_unlabelled(directory: Path, trials: Trials) -> None:
    """A count is all that such trials give. An earlier plot would be of other scores."""
    write_json(directory / "metrics.json", {"trials": len(trials)})
    (directory / "det.png").unlink(missing_ok=True)


def warn_unlabelled(trials: Trials) -> None:
    log.warning("%s has no labels, so its %d trials are scored but not evaluated", trials.source, len(trials))


def evaluate(trials_path: Path, directory: Path, plot: bool) -> None:
    """Writes metrics.json, and det.png if `plot`, for the file `scores` in the directory."""
    trials = read_trials(trials_path)
    scores = read_scores(directory / "scores", trials)
    if trials.values is None:
        write_unlabelled(directory, trials)
        warn_unlabelled(trials)
        return
    detection = detection_of(trials, scores)
    if plot:
        write_det(directory, trials, detection)
    model_eers = eers_by_model(scores, trials.is_target, trials.model_ids)
    write_json(directory / "metrics.json", metrics_of(detection, model_eers))
    log.info("done %d trials, skipped 0: EER %.2f%%", len(trials), 100 * detection.eer)

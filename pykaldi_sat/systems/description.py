"""System folders, speakers folders and settings, in words."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np

from pykaldi_sat.groups import flattened
from pykaldi_sat.kaldi.options import format_value
from pykaldi_sat.scoring.conditions import FUSION_TERMS, SHARING_TERMS, Calibration
from pykaldi_sat.store.speakers import SpeakersFolder
from pykaldi_sat.store.system_folder import system_checksum
from pykaldi_sat.systems.definitions import Catalogue, default_settings
from pykaldi_sat.systems.folder import load_system


def describe_system(folder: Path) -> Iterator[str]:
    stored = load_system(folder)
    manifest, system = stored.manifest, stored.system
    megabytes = sum((folder / name).stat().st_size for name in manifest["files"]) / 1e6
    yield f"system {manifest['name']} ({system_checksum(manifest)}), {megabytes:.1f} MB, by {manifest['written_by']}"
    yield f"trained on: {_listed(manifest['trained_on'])}"
    for entry in manifest["components"]:
        part = system.components[entry["name"]]
        yield f"component {entry['name']}"
        yield f"  front end: {_listed(entry['front_end'] or {'kind': 'made elsewhere'})}"
        yield f"  speech detection: {_listed(entry['speech_detection'])}" + ", or as supplied" * entry["supplied"]
        yield f"  model: {_listed(part.scorer.summary)}"
        yield "  normalisation: " + (
            _listed({"members": len(part.cohort), **vars(part.cohort.settings)}) if part.cohort else "none"
        )
    if system.calibration:
        yield from _describe_calibration(system.calibration, list(system.components))
    else:
        yield "not calibrated: its scores rank speakers, and give no decision"


def describe_speakers(folder: Path) -> Iterator[str]:
    speakers = SpeakersFolder(folder)
    summary = speakers.summary()
    sessions = sum(count for count, _ in summary.values())
    yield f"{len(summary)} speaker(s) with {sessions} session(s), enrolled with the system {speakers.system()}"


def describe_settings(catalogue: Catalogue, system: str | None) -> Iterator[str]:
    """Those of one system as it would be trained, or every family's defaults."""
    groups = {f"family={name}": settings for name, settings in default_settings().items()}
    if system:
        definition = catalogue.define(system)
        groups = ({system: definition.fusion} if definition.fusion else {}) | definition.components
    else:
        yield f"# systems: {' '.join(catalogue.names())}"
    for title, settings in groups.items():
        yield f"\n# {title}"
        for name, (annotation, value) in flattened(settings).items():
            text = format_value(value)
            yield f"{name + '=' + (repr(text) if ' ' in text else text):<32} # {get_args(annotation)[1]}"


def _describe_calibration(calibration: Calibration, components: list[str]) -> Iterator[str]:
    yield "calibrated: its scores are log likelihood ratios. Below, speech is in log frames and faults are 0 to 1"
    evidence = [*components, *(f"{own}'s speaker space" for own in components)]
    yield "  fusion weights:"
    yield from _weights(calibration.fusion, ["offset", *evidence], FUSION_TERMS)
    yield "  then, for channels that the sides may share:"
    yield from _weights(calibration.sharing, ["offset", "fused score"], SHARING_TERMS)
    if calibration.guard.size:
        yield "  the guard, against impostors who surely share one:"
        yield from _weights(calibration.guard, ["offset", "fused score", *evidence], SHARING_TERMS)
    yield f"  scores shrink if both sides have more than {np.exp(calibration.longest[0]):.0f} frames of speech"
    if calibration.doubt:
        yield f"  with so few shared channels heard, two faulty sides get odds below {1 / calibration.doubt:.0f} to 1"
    if wide := [name for name, needs in zip(components, calibration.needs_wide_band, strict=True) if needs]:
        yield f"  left out where a side has only a telephone's band: {' '.join(wide)}"


def _weights(weights: np.ndarray, names: Sequence[str], terms: Sequence[str]) -> Iterator[str]:
    for term, own in zip(["", *terms], weights.T.round(2), strict=True):
        yield f"    {f'times {term}' if term else 'always'}: {_listed(dict(zip(names, own, strict=True)))}"


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {format_value(value)}" for name, value in values.items())

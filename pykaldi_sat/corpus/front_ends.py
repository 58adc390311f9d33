"""The record of how features were made. It lies beside their archive, so Kaldi's data utilities cannot lose it."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_type_hints

from pykaldi_sat.errors import InputError
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.kaldi.options import flag, format_value, read_option_file
from pykaldi_sat.kaldi.specifiers import files_named_by, files_named_in
from pykaldi_sat.kaldi.text import read_json, read_lines

FrontEnd = dict[str, Any]

_HARMLESS = ("dither", "allow_downsample", "allow_upsample", "snip_edges")  # these leave features comparable


def describe(cepstra: Framing) -> FrontEnd:
    settings = {name: value for name, value in asdict(cepstra).items() if name not in _HARMLESS}
    if settings.get("high_freq", 1) <= 0:
        settings["high_freq"] += cepstra.sample_frequency / 2
    return {"feature_type": type(cepstra).__name__.lower(), **settings}


def record_beside(archive: Path | str) -> Path:
    return Path(f"{archive}.json")


def front_end_of(data: Path, entries: Iterable[str] | None = None) -> FrontEnd | None:
    """From our record, or from the conf/mfcc.conf that Kaldi's make_mfcc.sh leaves. None if neither is there.

    `entries` are those of feats.scp, if the caller has read it.
    """
    archives = files_named_in(data / "feats.scp") if entries is None else files_named_by(entries)
    records = [path for path in map(record_beside, archives) if path.exists()]
    if records:
        front_ends = list(map(read_json, records))
        for other, path in zip(front_ends, records, strict=True):
            check_same(front_ends[0], records[0], other, path)
        return front_ends[0]
    if (config := data / "conf" / "mfcc.conf").exists():
        types = get_type_hints(Mfcc)
        return describe(Mfcc(**{s.name: s.value(types[s.name]) for s in read_option_file(config) if s.name in types}))
    return None


def frame_seconds(data: Path) -> float:
    if front_end := front_end_of(data):
        return front_end["frame_shift"] / 1000
    try:
        return float(next(read_lines(data / "frame_shift"))[1]) if (data / "frame_shift").exists() else 0.01
    except (ValueError, StopIteration):
        raise InputError(f"{data}/frame_shift must hold one number, in seconds") from None


def check_same(
    first: dict[str, Any] | None, first_source: object, second: dict[str, Any] | None, second_source: object
) -> None:
    """Settings that are unknown on either side pass."""
    for name, value in (first or {}).items():
        if second and second.get(name) != value:
            raise InputError(
                f"{first_source} has {flag(name)}={format_value(value)} but {second_source} has"
                f" {flag(name)}={format_value(second.get(name))}; make both with the same setting"
            )

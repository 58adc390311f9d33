"""The record of how features were made. It lies beside their archive, so Kaldi's data utilities cannot lose it."""

from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, get_type_hints

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.frontend.fbank import Fbank
from pykaldi_sat.frontend.framing import Framing
from pykaldi_sat.frontend.lpcc import Lpcc
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.frontend.robust import RobustCepstra
from pykaldi_sat.kaldi.options import flag, format_value, read_option_file
from pykaldi_sat.kaldi.specifiers import files_named_by, files_named_in
from pykaldi_sat.kaldi.text import read_json, read_lines

FrontEnd = dict[str, Any]

_HARMLESS = ("allow_downsample", "allow_upsample", "snip_edges", "channel")  # these leave features comparable
_KALDI_HARMLESS = (  # the options of compute-mfcc-feats that we lack and that change no value
    *("min_duration", "output_format", "write_utt2dur", "utt2spk", "debug_mel", "max_feature_vectors"),
    *("config", "help", "print_args", "verbose"),
)
_KALDI_ONLY = {"subtract_mean": False, "vtln_warp": 1.0}  # as our own features have them
_KALDI_VTLN = {"vtln_low": 100.0, "vtln_high": -500.0}  # idle without a warp
_KALDI_DITHER = 1.0


def describe(cepstra: Framing) -> FrontEnd:
    """The settings that must agree for features to be comparable."""
    settings = {field.name: getattr(cepstra, field.name) for field in fields(cepstra) if field.name not in _HARMLESS}
    if settings.get("high_freq", 1) <= 0:
        settings["high_freq"] += cepstra.sample_frequency / 2
    return {"feature_type": type(cepstra).__name__.lower(), **settings, **_KALDI_ONLY}


def cepstra_of(front_end: FrontEnd, where: object) -> Framing:
    """What computes the features that `describe` or `front_end_of` recorded, from audio of their rate or higher."""
    kind = {"mfcc": Mfcc, "lpcc": Lpcc, "robustcepstra": RobustCepstra, "fbank": Fbank}[front_end["feature_type"]]
    known = get_type_hints(kind)
    for name, value in front_end.items():
        require(
            name in known or name == "feature_type" or _KALDI_ONLY.get(name) == value,
            f"{where} has {flag(name)}={format_value(value)}, which only Kaldi computes; give features made by Kaldi",
        )
    return kind(**{name: value for name, value in front_end.items() if name in known}, allow_downsample=True)


def record_beside(archive: Path | str) -> Path:
    return Path(f"{archive}.json")


def front_end_of(data: Path, entries: Iterable[str] | None = None) -> FrontEnd | None:
    """From our record, or from the conf/mfcc.conf that Kaldi's make_mfcc.sh leaves. None if neither is there.

    `entries` are those of feats.scp, if the caller has read it.
    """
    archives = files_named_in(data / "feats.scp") if entries is None else files_named_by(entries)
    records = [path for path in map(record_beside, archives) if path.exists()]
    if records:
        front_ends = [record | _KALDI_ONLY for record in map(read_json, records)]
        for other, path in zip(front_ends, records, strict=True):
            check_same(front_ends[0], records[0], other, path)
        return front_ends[0]
    return _kaldi_front_end(data) if (data / "conf" / "mfcc.conf").exists() else None


def _kaldi_front_end(data: Path) -> FrontEnd:
    """An option that we do not know may change the features, so it is recorded as it stands."""
    given = {s.name: s for s in read_option_file(data / "conf" / "mfcc.conf") if s.name not in _KALDI_HARMLESS}
    ours = {name: given.pop(name).value(kind) for name, kind in get_type_hints(Mfcc).items() if name in given}
    theirs: FrontEnd = {
        name: given.pop(name).value(type(default)) if name in given else default
        for name, default in (_KALDI_ONLY | _KALDI_VTLN).items()
    }
    warp_table = given.pop("vtln_map", None)
    if (warp_table and warp_table.text) or (data / "spk2warp").exists() or (data / "utt2warp").exists():
        theirs["vtln_warp"] = "(from a table)"  # make_mfcc.sh takes those two unasked
    elif theirs["vtln_warp"] == 1:
        theirs = {name: theirs[name] for name in _KALDI_ONLY}
    unknown = {name: setting.text for name, setting in given.items()}
    ours.setdefault("dither", _KALDI_DITHER)
    return describe(Mfcc(**ours)) | theirs | unknown


def frame_seconds(data: Path) -> float:
    if (data / "feats.scp").exists() and (front_end := front_end_of(data)):
        return front_end["frame_shift"] / 1000
    try:
        return float(next(read_lines(data / "frame_shift"))[1]) if (data / "frame_shift").exists() else 0.01
    except ValueError, StopIteration:
        raise InputError(f"{data}/frame_shift must hold one number, in seconds") from None


def check_same(
    first: dict[str, Any] | None, first_source: object, second: dict[str, Any] | None, second_source: object
) -> None:
    """Refuses settings that differ. Those that are unknown on either side pass: format 1 recorded fewer."""
    if not first or not second:
        return
    is_whole = "dither" in first and "dither" in second
    for name in first | second:
        if first.get(name) != second.get(name) and (is_whole or (name in first and name in second)):
            raise InputError(
                f"{first_source} has {flag(name)}={format_value(first.get(name))} but {second_source} has"
                f" {flag(name)}={format_value(second.get(name))}; make both with the same setting"
                + " (unless it is set, Kaldi's dither is 1 and ours 0)"
                * (name == "dither")
            )

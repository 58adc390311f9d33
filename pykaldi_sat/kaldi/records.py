"""Our own stored objects, in Kaldi's encoding: `<Kind> <Version> n <Name> array ... </Kind>`."""

from collections.abc import Mapping

import numpy as np

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.encoding import Decoder, Encoder

FORMAT_VERSION = 1


class Record(dict[str, np.ndarray]):
    def __init__(self, where: str) -> None:
        self.where = where

    def __missing__(self, name: str) -> np.ndarray:
        raise InputError(f"{self.where} lacks <{name}>; write it again")


def check_version(version: object, where: object) -> None:
    require(
        version == FORMAT_VERSION,
        f"{where} has format version {version}, and this release reads {FORMAT_VERSION}; upgrade pykaldi-sat",
    )


def encode_record(encoder: Encoder, kind: str, arrays: Mapping[str, np.ndarray]) -> None:
    encoder.token(f"<{kind}>")
    encoder.token("<Version>")
    encoder.integer(FORMAT_VERSION)
    for name, values in arrays.items():
        encoder.token(f"<{name}>")
        encoder.array(values)
    encoder.token(f"</{kind}>")


def decode_record(decoder: Decoder, kind: str, opened: bool = False) -> Record:
    """`opened` says that the caller has already read `<Kind>`."""
    if not opened:
        decoder.expect(f"<{kind}>")
    decoder.expect("<Version>")
    check_version(decoder.integer(), decoder.where)
    record = Record(decoder.where)
    while (token := decoder.token()) != f"</{kind}>":
        record[token[1:-1]] = values = decoder.array()
        if not np.isfinite(values).all():
            raise decoder.error(f"holds NaN or infinity in {token}")
    return record

"""The sampling rate at which an experiment works."""

import logging
import random
import statistics
from pathlib import Path

from pykaldi_sat.corpus.features import recording_info
from pykaldi_sat.kaldi.text import read_map

log = logging.getLogger(__name__)

_HIGHEST_RATE = 16000
_MOST_RECORDINGS = 31  # each may be a pipe that must run to its end


def working_rate(data: Path, needs_audio: bool = True) -> int:
    """The highest rate, up to 16 kHz, that half of the data's recordings reach, judged by a seeded choice of them.

    Audio of a lower rate is refused when its features are made. Data whose audio is absent or not needed gets 16 kHz.
    """
    if not needs_audio or not (data / "wav.scp").exists():
        return _HIGHEST_RATE
    entries = read_map(data / "wav.scp")
    rates = {
        key: min(recording_info(entries[key], f"{data}/wav.scp: {key} ({entries[key]})").rate, _HIGHEST_RATE)
        for key in random.Random(0).sample(sorted(entries), min(len(entries), _MOST_RECORDINGS))
    }
    rate = statistics.median_high(rates.values() or [_HIGHEST_RATE])
    if higher := sorted(key for key in rates if rates[key] > rate):
        log.warning(
            "%s: most recordings have %d Hz or less, so that is the working rate, although %s has more;"
            " to work at another, set --sample-frequency and --allow-upsample=true in the front end's options",
            *(data, rate, higher[0]),
        )
    return rate

from pathlib import Path

import numpy as np
import pytest
from support import sat, write_data

from pykaldi_sat.corpus.boundaries import make_segmenter
from pykaldi_sat.errors import InputError
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.text import write_lines

FEATURES = np.ones((100, 1), np.float32)


def call(first="", second=""):
    segments = {"a-1-x": f"call 0 1 {first}", "b-1-x": f"call 0 1 {second}"}
    return write_data(Path("data"), dict.fromkeys(segments, FEATURES), segments=segments, **{"wav.scp": {"call": "w"}})


def changes(path, *lines):
    """For each utterance, the frames at which a new segment begins."""
    write_lines("ctm", lines)
    data = DataDir(Path(path))
    segment = make_segmenter("ctm:ctm", data, data.utterances)
    return [(np.diff(segment(key, FEATURES, np.ones(100, bool))).nonzero()[0] + 1).tolist() for key in data.utterances]


@pytest.mark.parametrize("left,right", ["AB", "ab", "12", "01"])
def test_each_side_of_a_call_gets_its_own_channel_of_a_ctm_even_after_cutting(left, right):
    lines = f"call {right} 0 0.7 p", f"call {left} 0 0.3 p"
    sat("cut-data", call(0, 1), "pieces", 1)
    assert changes("data", *lines) == changes("pieces", *lines) == [[30], [70]]


def test_a_side_never_borrows_the_other_sides_phones():
    assert changes(call(0, 1), "call A 0 0.3 p") == [[30], list(range(10, 100, 10))]
    with pytest.raises(InputError, match="call has the channels A and B; say which"):
        changes(call(), "call A 0 0.3 p", "call B 0 0.7 p")

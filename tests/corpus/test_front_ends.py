from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import refusal, sat, write_data

from pykaldi_sat.corpus.front_ends import cepstra_of, check_same, describe, front_end_of
from pykaldi_sat.corpus.rates import working_rate
from pykaldi_sat.errors import InputError
from pykaldi_sat.frontend.lpcc import Lpcc
from pykaldi_sat.frontend.mfcc import Mfcc
from pykaldi_sat.kaldi.text import write_lines, write_map

OURS = describe(Mfcc())


def kaldis(options, **tables):
    write_data(Path("data"), {"a-1-x": np.ones((300, 13), np.float32)}, **tables)
    write_lines("data/conf/mfcc.conf", options.split())
    return front_end_of(Path("data"))


@pytest.mark.parametrize(
    "options,difference",
    [
        ("", "--dither=1.0"),
        ("--dither=0 --vtln-warp=0.85", "--vtln-warp=0.85"),
        ("--dither=0 --vtln-map=ark:warps", r"--vtln-warp=\(from a table\)"),
        ("--dither=0 --subtract-mean", "--subtract-mean=true"),
        ("--dither=0 --of-a-fork=3", "--of-a-fork=3"),
    ],
)
def test_every_option_that_changes_kaldis_features_is_noticed_and_format_1_still_matches(options, difference):
    theirs = kaldis(options)
    for pair in ((OURS, "ours", theirs, "theirs"), (theirs, "theirs", OURS, "ours")):
        with pytest.raises(InputError, match=f"theirs has {difference}"):
            check_same(*pair)
    format_1 = {name: OURS[name] for name in OURS.keys() - {"dither", "vtln_warp", "subtract_mean"}}
    check_same(format_1, "model", theirs, "theirs")
    check_same(theirs, "theirs", format_1, "model")


def test_options_that_change_nothing_pass():
    assert kaldis("--dither=0 --vtln-low=60 --vtln-warp=1.0 --subtract-mean=f --channel=0 --verbose=2") == OURS


def test_warps_in_the_data_directory_count_in_its_copies_too():
    warped = kaldis("--dither=0", spk2warp={"a": 0.9})
    sat("copy-data", "data", "copy")
    sat("cut-data", "data", "pieces", 1)
    assert front_end_of(Path("copy")) == front_end_of(Path("pieces")) == warped != OURS


def test_a_record_gives_back_its_cepstra_unless_only_kaldi_has_them():
    assert cepstra_of(describe(Lpcc(dither=2)), "x") == Lpcc(dither=2, allow_downsample=True)
    with pytest.raises(InputError, match="--subtract-mean=true, which only Kaldi computes"):
        cepstra_of(kaldis("--subtract-mean=true"), "x")


def test_the_working_rate_is_that_of_most_recordings(caplog):
    def rate_of(*rates):
        for rate in rates:
            soundfile.write(f"{rate}.wav", np.zeros(900), rate)
        write_map("data/wav.scp", {f"r{number}": f"{rate}.wav" for number, rate in enumerate(rates)})
        return working_rate(Path("data"))

    assert rate_of(8000, 8000) == 8000 and rate_of(8000, 44100) == 16000 and not caplog.text
    assert rate_of(16000, 8000, 8000) == 8000 and "although r0 has more" in caplog.text
    assert rate_of(8000, 16000, 16000) == 16000
    assert "r0 (8000.wav) is sampled at 8000 Hz" in refusal("compute-mfcc", "scp:data/wav.scp", "ark:x")

from pathlib import Path

import pytest

from pykaldi_sat.errors import InputError
from pykaldi_sat.kaldi.text import write_lines
from pykaldi_sat.kaldi.trials import read_score_file, read_scores, read_trials

TRIALS = [("7", "x", 1, 2.5), ("7", "y", 0, -1), ("8", "x", 0, 0.25)]


def written(layout, header=None, name="file"):
    rows = (
        layout.format(m=m, t=t, bit=bit, s=s, word=("nontarget", "target")[bit], short=("imp", "tgt")[bit])
        for m, t, bit, s in TRIALS
    )
    write_lines(name, [*filter(None, [header]), *rows])
    return Path(name)


@pytest.mark.parametrize(
    "layout,header",
    [
        ("{m} {t} {word}", None),
        ("{m} {t} {word} phonecall 1 Y N", None),
        ("{bit} {m} {t}", None),
        ("{m} {t} {bit}", None),
        ("{m}\t{t}\t{short}", None),
        ("{m} {t} {bit} {s}", None),
        ("{m},{t},{word}", None),
        ('"{m}"\t"{t}"\t"{word}"\t', '"modelid"\t"segmentid"\t"targettype"\t"notes"\t'),
        ("{m}\t{t}\ta\t{word}\t\tone more", "modelid\tsegmentid\tside\ttargettype\tgender\tsource"),
        ('"{t}","{m}",{bit}', '"test","enroll","label"'),
    ],
)
def test_every_form_of_trials(layout, header):
    trials = read_trials(written(layout, header))
    assert [(*trials.name(n).split(), trials.values[n]) for n in range(len(trials))] == [row[:3] for row in TRIALS]


@pytest.mark.parametrize(
    "layout,header",
    [
        ("{m} {t} {s}", None),
        ("{s} {m} {t}", None),
        ("{m} {t} {bit} {s}", None),
        ("{m} {t} {word} {s}", None),
        ("{m} {t} {s} {word}", None),
        ("{m} {t} {s} {bit}", None),
        ("{bit} {m} {t} {s}", None),
        ("{m}\t{t}\ta\t{s}", "modelid\tsegmentid\tside\tLLR"),
    ],
)
def test_every_form_of_scores(layout, header):
    trials = read_trials(written("{m} {t} {word}", name="trials"))
    assert read_scores(written(layout, header), trials).tolist() == [2.5, -1, 0.25]


@pytest.mark.parametrize(
    "lines,read,message",
    [
        (["1 a 0", "0 b 1"], read_trials, "could be 'model test label' or 'label model test'"),
        (["a b 1 0", "a c 0 1"], read_score_file, "could be"),
        (["model , test , score", "a,,1.5"], read_score_file, "file:2: expected"),
        (["a b 0.5 0.7"], read_score_file, "no known form"),
        (["a b 0.5", "a c 0.5 0.7"], read_score_file, "file:2: expected 'model test score'"),
        (["a b 1 c d"], read_trials, "no known form"),
        (["a b 1", "a c 0"], read_score_file, "only 0 and 1"),
        (["a b 1.5", "a b 2.5"], read_score_file, "two scores"),
        (["model test truth", "a b 1"], read_trials, "no column of the header is the label"),
    ],
)
def test_what_could_be_misread_is_refused(lines, read, message):
    write_lines("file", lines)
    with pytest.raises(InputError, match=message):
        read(Path("file"))


def test_a_header_settles_an_ambiguous_list_and_keeps_two_sides_apart():
    write_lines("file", ["label model test", "1 a 0", "0 b 1"])
    assert read_trials(Path("file")).is_target.tolist() == [True, False]
    write_lines("file", ["modelid\tsegmentid\tside", "m\tcall\ta", "m\tcall\tb"])
    assert read_trials(Path("file")).tests == ["call", "call_B"]


def test_speechbrains_scores_meet_voxcelebs_list_with_its_repeats():
    write_lines("trials", ["1 a/b/1.wav a/c/2.wav", "0 a/b/1.wav d/e/3.wav", "1 a/b/1.wav a/c/2.wav"])
    trials = read_trials(Path("trials"))
    for lines in (["a/b/1 d/e/3 0 0.7", "a/b/1 a/c/2 1 0.2"], ["a-b-1 a-c-2 0.2", "a-b-1 d-e-3 0.7"]):
        write_lines("scores", lines * 2)
        assert read_scores(Path("scores"), trials).tolist() == [0.2, 0.7]
    write_lines("scores", ["a/b/1 d/e/3 1 0.7", "a/b/1 a/c/2 1 0.2"])
    with pytest.raises(InputError, match="label 1 trial"):
        read_scores(Path("scores"), trials)

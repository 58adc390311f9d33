"""Data directories, trials and option files."""

from pathlib import Path

import numpy as np
import pytest

from pykaldi_sat.errors import InputError
from pykaldi_sat.kaldi.data_dir import DataDir, Segment
from pykaldi_sat.kaldi.options import read_option_file
from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.kaldi.trials import read_scores, read_trials, write_scores

WAYS_TO_SAVE = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n \n"),
    "no last newline": str.rstrip,
}


def file_of(text, name="x"):
    Path(name).write_bytes(text.encode())
    return Path(name)


def data_dir(**tables):
    for name, text in tables.items():
        file_of(text, name.replace("_", "."))
    return DataDir(Path())


@pytest.mark.parametrize("way", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_tables_as_people_save_them(way):
    assert read_map(file_of(way("b 1\nà\u3000x 2\n"))) == {"b": "1", "à\u3000x": "2"}
    trials = read_trials(file_of(way("m à TARGET extra\nn à Nontarget\n")))
    assert (trials.models, trials.tests, trials.is_target.tolist()) == (["m", "n"], ["à"], [True, False])
    settings = read_option_file(file_of(way("--num-ceps=20 # why\n#--dither=1\n--Use_Energy\n")))
    assert [(setting.name, setting.text) for setting in settings] == [("num_ceps", "20"), ("use_energy", "true")]


@pytest.mark.parametrize("seed", range(10))
def test_maps_and_scores_round_trip(seed):
    random = np.random.default_rng(seed)
    keys = list({"".join(random.choice(list("ab$;'\"%à日\u00a0"), 4)) for _ in range(30)})
    write_map("map", dict.fromkeys(keys, "a b"))
    assert list(read_map("map")) == sorted(keys, key=str.encode)
    pairs = random.permutation([f"{model} {test}" for model in keys[:5] for test in keys])[:60]
    trials, scores = read_trials(file_of("\n".join(pairs))), random.normal(size=60)
    write_scores("scores", trials, scores)
    lines = Path("scores").read_text().split("\n")[:-1]
    assert [line.rsplit(" ", 1)[0] for line in lines] == list(pairs)
    np.testing.assert_allclose(read_scores(file_of("\n".join(random.permutation(lines))), trials), scores, rtol=1e-6)


def test_no_cut_of_a_trial_list_changes_a_label():
    text = "m a target\nm b nontarget\n"
    for size in range(len("m a t"), len(text)):
        try:
            labels = read_trials(file_of(text[:size])).is_target.tolist()
        except InputError:
            continue
        assert labels in ([True], [True, False])


@pytest.mark.parametrize(
    "text,message",
    [
        ("m a target\n\nm b\n", "x:3: expected 'model test target|nontarget'"),
        ("m a\nm b target\n", "x:2: expected 'model test'"),
        ("m a target\nm b yes\n", "x:2:.*found 'm b yes'"),
        ("m\n", "x:1:"),
        ("m a target\nm a nontarget\n", "m a appears twice"),
        ("\n", "x is empty"),
        ("m\0 \0a\0", "UTF-16"),
    ],
)
def test_bad_trials(text, message):
    with pytest.raises(InputError, match=message.replace("|", r"\|")):
        read_trials(file_of(text))


def test_scores_are_joined_by_both_keys():
    trials = read_trials(file_of("a bc target\nab c nontarget\n", "trials"))
    assert read_scores(file_of("z z 9\nab c 2\na bc 1\n"), trials).tolist() == [1, 2]
    with pytest.raises(InputError, match=r"lacks 1 trial.*first ab c"):
        read_scores(file_of("a bc 1\na c 5\n"), trials)
    with pytest.raises(InputError, match="ab c is not finite"):
        read_scores(file_of("a bc 1\nab c nan\n"), trials)


def test_an_option_file_of_the_wrong_kind():
    with pytest.raises(InputError, match="x:1: expected --name=value"):
        read_option_file(file_of("num_ceps=20\n"))


FEATURES = {"feats_scp": "a1 x\na2 x\na3 x\nb1 x\n", "utt2spk": "a1 a\na2 a\na3 a\nb1 b\n"}


def sessions_of(data):
    return {speaker: list(unit.sessions.values()) for speaker, unit in data.units("speaker").items()}


def test_sessions_need_not_be_recordings_and_belong_to_one_speaker():
    data = data_dir(
        **FEATURES,
        utt2session="a1 1\na2 2\na3 1\nb1 1\nsurplus 7\n",
        segments="a1 r 0 1\na2 r 1 2\na3 s 0 1\nb1 s 1 2\n",
    )
    assert sessions_of(data) == {"a": [["a1", "a3"], ["a2"]], "b": [["b1"]]}
    assert list(data.units("session")) == ["a-1", "2", "b-1"]


def test_sessions_fall_back_on_recordings_and_then_on_utterances():
    assert sessions_of(data_dir(**FEATURES)) == {"a": [["a1"], ["a2"], ["a3"]], "b": [["b1"]]}
    data = data_dir(segments="a1 r 0 1\na2 r 1 2\na3 s 0 1\nb1 s 1 -1 1\n")
    assert sessions_of(data) == {"a": [["a1", "a2"], ["a3"]], "b": [["b1"]]}
    assert data.segments["b1"] == Segment("s", 1, -1, 1)


@pytest.mark.parametrize(
    "tables,message",
    [
        ({"utt2session": "a1 1\n"}, r"utt2session lacks 3 utterance\(s\), first a2"),
        ({"utt2spk": "a1 a\na1 b\n"}, "utt2spk:2: the key a1 appears twice"),
        ({"utt2spk": "a1 a b\n"}, "utt2spk:1: expected a key and one value"),
        ({"segments": "a1 r 2 1\n"}, "a1 runs from 2 to 1"),
        ({"segments": "a1 r one 2\n"}, "a1: expected 'recording start end"),
        ({"utt2session": "a1 1\na2 1\na3 b-1\nb1 1\n"}, "both be called b-1"),
    ],
)
def test_bad_data_directories(tables, message):
    with pytest.raises(InputError, match=message):
        sessions_of(data_dir(**FEATURES | tables))


def test_a_speed_copy_is_the_same_person():
    data = data_dir(
        feats_scp="x1 f\nsp-x1 f\ny1 f\n", utt2spk="x1 x\nsp-x1 sp-x\ny1 y\n", utt2uniq="x1 x1\nsp-x1 x1\ny1 y1\n"
    )
    assert data.people == {"x": "x", "sp-x": "x", "y": "y"}


def test_a_speaker_without_a_sex_leaves_the_others_theirs(caplog):
    assert data_dir(**FEATURES, spk2gender="a M\nb f\n").sexes == {"a": "m", "b": "f"}
    assert data_dir(spk2gender="a m\nsurplus f\n").sexes == {"a": "m"}
    assert "lacks 1 speaker(s), first b" in caplog.text


def test_a_value_in_an_option_file_may_stand_in_quotes():
    settings = read_option_file(file_of("""--a="0.95"\n--b='x y' # why\n--c='p' or 'q'\n"""))
    assert [setting.text for setting in settings] == ["0.95", "x y", "'p' or 'q'"]

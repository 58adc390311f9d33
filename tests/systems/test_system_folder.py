"""A trained system is one folder, and every interface gives the same score with it."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly
from support import ROOT, TINY_BEST, load, refusal, sat, scores_in, script, step, write_data

from pykaldi_sat.api import InputError, JfaSystem, Stakes, System, analyse
from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.corpus.speech_reader import AudioReader
from pykaldi_sat.frontend.vad import Vad
from pykaldi_sat.groups import values_of
from pykaldi_sat.jobs.locks import shared
from pykaldi_sat.kaldi.assignments import read_assignments
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.options import format_value
from pykaldi_sat.kaldi.text import read_map, write_lines, write_map
from pykaldi_sat.systems.definitions import Catalogue, default_settings

EMBEDDED = ("neural", "best_neural", "embedding", "cosine")
SMALL = [f"--set={name}={value}" for name, value in TINY_BEST.items()]


def as_file(data, key):
    samples, rate, _ = AudioReader(DataDir(data, labelled=False)).read(key)
    soundfile.write(f"{key}.wav", samples, rate)
    return f"{key}.wav"


def test_lists_on_the_same_tests_are_heard_once_and_score_as_they_do_alone(studio, monkeypatch):
    lines = studio.trials.read_text().splitlines()
    write_lines("first", lines[::2])
    write_lines("second", [line for line in reversed(lines) if "eval001-1" not in line][:40])
    copy_data(DataDir(studio.enroll), Path("half"), DataDir(studio.enroll).utterances[::2])
    step("enroll_system", studio.system, studio.enroll, "these")
    step("enroll_system", studio.system, "half", "those")
    step("score_system", studio.system, "these", studio.test, "first", "alone1", nj=2)
    step("score_system", studio.system, "those", studio.test, "second", "alone2", nj=2)

    heard, read = [], AudioReader.read
    monkeypatch.setattr(AudioReader, "read", lambda self, key: heard.append(key) or read(self, key))
    both = "score-system", "--nj=1", studio.system, "these", studio.test, "first", "z1", "those", "second"
    sat(*both, "a2")
    assert sorted(heard) == sorted({*read_map("z1/test2num_frames"), *read_map("a2/test2num_frames")})
    for alone, together in (("alone1", "z1"), ("alone2", "a2")):
        assert list(scores_in(f"{together}/scores")) == list(scores_in(f"{alone}/scores"))
        assert scores_in(f"{together}/scores") == pytest.approx(scores_in(f"{alone}/scores"), abs=2e-3)
        for table in ("model2num_frames", "test2num_frames"):
            assert read_map(f"{together}/{table}") == read_map(f"{alone}/{table}")

    heard.clear()
    write_lines("second", lines[:1])
    sat(*both, "a2")
    assert heard == [lines[0].split()[1]]
    assert "the same score directory" in refusal(*both, "./z1")
    assert "each further trial list takes" in refusal(*both)


def test_the_recipe_the_steps_the_commands_and_python_agree(studio, capsys):
    expected = scores_in(studio.root / "exp/best/multi1/scores")
    shutil.copytree(studio.system, "moved")
    for name in ("enroll", "test"):  # sexes are no input, and neither are the other trials
        sat("copy-data", "--without=spk2gender", getattr(studio, name), name)
    model, tests = "eval001", ["eval001-1-00-1s", "eval003-1-02-1s"]
    write_lines("trials", (f"{model} {test}" for test in tests))
    wanted = pytest.approx([expected[model, test] for test in tests], abs=2e-3)

    step("enroll_system", "moved", "enroll", "by_step", nj=2)
    step("score_system", "moved", "by_step", "test", "trials", "out", nj=2)
    assert list(scores_in("out/scores").values()) == wanted

    sessions = [as_file(studio.enroll, key) for key in DataDir(studio.enroll).units("speaker")[model].utterances]
    files = [as_file(studio.test, test) for test in tests]
    sat("enroll", "moved", "by_command", "another_name", *sessions)
    for file in files:
        sat("identify", "moved", "by_command", file)
    assert [float(line.split()[1]) for line in capsys.readouterr().out.splitlines()] == wanted

    system = System.load("moved")
    assert system.score([soundfile.read(file) for file in sessions], files).tolist() == wanted
    assert system.speakers("by_step").score(files)[:, 1].tolist() == wanted
    sat("verify", "moved", sessions[0], files[0])
    score, decision = capsys.readouterr().out.split()
    assert (float(score), decision) == pytest.approx(system.verify(sessions[0], files[0])[:2])


def test_it_names_no_path_and_info_explains_it(studio, capsys):
    for path in studio.system.rglob("*"):
        assert not path.is_symlink() and (path.is_dir() or bytes(studio.root) not in path.read_bytes())
    sat("info", studio.system)
    said = capsys.readouterr().out
    for fact in ("system best", "speakers 10", "component jfa_best", "front end: ", "scoring cosine", "weights"):
        assert fact in said


def test_a_damaged_folder_is_refused(studio):
    shutil.copytree(studio.system, "copy")
    model = Path("copy/jfa_best/final.jfa")
    model.write_bytes(model.read_bytes()[:-40] + bytes(40))
    assert "final.jfa is missing, or not the file" in refusal("info", "copy")
    assert "has no system.json" in refusal("verify", studio.train, "a.wav", "b.wav")


def test_audio_in_other_forms(studio):
    system, (enrolment, test) = System.load(studio.system), (studio.wav / f"eval000-{n}.wav" for n in (1, 2))
    samples, rate = soundfile.read(test)
    expected = system.verify(enrolment, test).score
    assert system.verify(enrolment, (resample_poly(samples, 3, 1), 3 * rate)).score == pytest.approx(expected, abs=0.5)
    assert system.verify(enrolment, (np.column_stack([samples, 0.98 * samples]), rate)).score == pytest.approx(expected)
    call = np.column_stack([samples, samples[::-1]]), rate
    assert system.verify(enrolment, call, channel=0).score == pytest.approx(expected)
    assert system.verify(enrolment, (np.zeros(rate), rate), Stakes(cost_unsure=1))[:2] == (0, "unsure")
    for audio, message in ((call, "has 2 channel"), (samples, "a pair"), ("gone.wav", "No such file")):
        with pytest.raises(InputError, match=message):
            system.verify(enrolment, audio)


def test_pythons_usual_slips_give_the_right_score_or_one_line(studio):
    system, (enrolment, test) = System.load(studio.system), (studio.wav / f"eval000-{n}.wav" for n in (1, 2))
    assert system.verify(studio.wav.glob(enrolment.name), test) == system.verify(enrolment, test)
    samples, rate = soundfile.read(test)
    for call, message in (
        (lambda: system.verify(enrolment, (samples[None], rate), channel=0), r"needs \(samples,\)"),
        (lambda: system.speakers("people").enroll("ada", samples, rate), "a pair"),
        (lambda: system.speakers("people").enroll(7, test), "must be text"),
        (lambda: system.speakers(test).enroll("ada", test), "is a file"),
        (lambda: System.train(studio.train, "s", "jfa", relevance=-1), "relevance must be positive$"),
        (lambda: System.train(studio.train, "s", "sm_pm", pooled_gauss=10**6), "or pass pooled_gauss=8$"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    soundfile.write("silence.wav", np.zeros(rate), rate)
    assert "silence.wav has no speech" in sat("verify", studio.system, enrolment, "silence.wav")


@pytest.mark.parametrize(
    "stakes,candidates,decisions",
    [
        (Stakes(), 1, "different unsure unsure unsure same"),
        (Stakes(), 10, "different different unsure unsure unsure"),
        (Stakes(prior=0.9), 1, "unsure unsure unsure same same"),
        (Stakes(cost_unsure=1), 1, "different different same same same"),
        (Stakes(cost_false_accept=10, cost_unsure=10), 1, "different different different same same"),
    ],
)
def test_decisions_follow_the_prior_and_the_costs(stakes, candidates, decisions):
    assert stakes.decide(np.array([-4.7, -4.5, 0.1, 4.5, 4.7]), candidates).tolist() == decisions.split()


def test_only_a_calibrated_system_decides_and_its_model_keeps_its_scoring_and_vad(studio, capsys):
    settings = {"ubm_gauss": 4, "speaker_rank": 2, "session_rank": 2, "scoring": "cosine", "vad": "vad_low"}
    system = System.train(studio.train, "system", "jfa", norm="none", **settings)
    files = [studio.wav / f"eval000-{n}.wav" for n in (1, 2)]
    sat("verify", "system", *files)
    assert float(capsys.readouterr().out) == pytest.approx(system.verify(*files).score)
    assert system.verify(*files).decision is None and sorted(Path().iterdir()) == [Path("system")]

    model = JfaSystem.load("system/jfa")
    first, second = (analyse(*soundfile.read(file), vad=Vad(3.5)) for file in files)
    model.enrol("a", [first])
    assert model.score("a", second) == pytest.approx(system.verify(*files).score, abs=1e-5)
    with pytest.raises(InputError, match="finds speech in another way"):
        model.score("a", analyse(*soundfile.read(files[1])))


@pytest.mark.parametrize("name", [name for name in Catalogue().names() if name not in EMBEDDED])
def test_every_system_scores_from_its_folder_alone(lab, name):
    data = write_data(Path("data"), load(f"scp:{lab.train}/feats.scp"))
    sizes = [*SMALL, "--set=pooled_gauss=4", "--set=speaker_gauss=4", "--set=delta_order=0", "--set=cmn_window=0"]
    sat("train-system", "--nj=1", f"--system={name}", *sizes, data, "trained")
    Path("trained").rename("system")
    for folder in (data, "trained.work"):
        shutil.rmtree(folder)
    sat("enroll-system", "--nj=1", "system", lab.enroll, "speakers")
    sat("score-system", "--nj=1", "system", "speakers", lab.test, lab.trials, "out")
    sat("evaluate", "--nj=1", "--plot=false", lab.trials, "out")
    assert json.loads(Path("out/metrics.json").read_text())["eer"] < 25


def test_a_system_scores_as_the_single_steps_do(lab):
    static = ["--set=delta_order=0", "--set=cmn_window=0", "--set=ubm_iters=2"]
    sat("train-system", "--nj=1", "--system=jfa_within", *SMALL, *static, lab.train, "system")
    sat("enroll-system", "--nj=1", "system", lab.enroll, "speakers")
    sat("score-system", "--nj=1", "system", "speakers", lab.test, lab.trials, "whole")
    sat("enroll-jfa", "--nj=1", lab.within, lab.enroll, "models")
    sat("score-jfa", "--nj=1", f"--cohort={lab.train}", "models", lab.test, lab.trials, "single")
    assert scores_in("whole/scores") == pytest.approx(scores_in("single/scores"), abs=2e-3)


def test_training_again_keeps_the_users_files_and_a_failure_keeps_the_system(lab):
    sat("train-system", "--nj=1", "--system=isv", *SMALL, lab.train, "system")
    write_lines("system/NOTES", ["mine"])
    assert "--held-out" not in (
        line := refusal("train-system", "--system=map", "--set=held_out=0.99", lab.train, "system")
    )
    assert "held_out leaves no speaker" in line
    assert not System.load("system").is_calibrated
    sat("train-system", "--nj=1", "--system=map", *SMALL, lab.train, "system")
    assert sorted(path.name for path in Path("system").iterdir()) == ["NOTES", "map", "system.json"]


def test_the_steps_work_as_sat_and_through_a_launcher(studio):
    Path("utils").mkdir()
    sat("init", ".")
    write_lines("sat/conf/systems/mine.conf", ["family=fusion", 'components="best csm_cpm"', "pooled_gauss=4"])
    write_lines("queue.sh", ['for job in $(seq "${1#*:}"); do bash "$4" $job >"${2/JOB/$job}" 2>&1 || exit; done'])
    launch, sat_dir = ["--nj", 1, "--cmd", "bash queue.sh"], Path("sat").absolute()
    small = [
        word
        for name, value in (TINY_BEST | {"jfa_iters": 0, "ubm_iters": 0}).items()
        for word in ("--set", f"{name}={value}")
    ]
    script(sat_dir / "train_system.sh", *launch, "--system", "mine", *small, studio.train, "system")
    script(sat_dir / "enroll_system.sh", *launch, "system", studio.enroll, "speakers")
    script(sat_dir / "score_system.sh", *launch, "system", "speakers", studio.test, studio.trials, "far")
    sat("score-system", "--nj=1", "system", "speakers", studio.test, studio.trials, "near")
    assert scores_in("far/scores") == pytest.approx(scores_in("near/scores"), abs=1e-4)
    assert Path("system/csm_cpm").is_dir() and list(Path("system.work").rglob("log/*.1.log"))


def test_features_in_the_data_count_only_where_the_system_asks_for_them(studio):
    System.train(studio.train, "system", "map", ubm_gauss=4, norm="none")
    sat("enroll-system", "--nj=1", "system", studio.enroll, "speakers")
    sat("copy-data", studio.test, "test")
    configs = [f"--mfcc-config={ROOT}/conf/mfcc.conf", "--vad-config=strict.conf"]
    write_lines("strict.conf", ["--vad-energy-threshold=0", "--vad-energy-mean-scale=1"])
    sat("make-features", "--nj=1", *configs, "test", "log", "features")
    for name, words in {"audio": [studio.test], "own": ["test"], "given": ["--given-features", "test"]}.items():
        sat("score-system", "--nj=1", "system", "speakers", *words, studio.trials, name)
    assert scores_in("own/scores") == scores_in("audio/scores") != pytest.approx(scores_in("given/scores"), abs=1e-3)


def test_calibration_never_tests_people_whom_its_models_have_learned(lab, monkeypatch):
    from pykaldi_sat.systems import jfa_training

    features = load(f"scp:{lab.train}/feats.scp")
    originals = {key: key for key in features} | {f"sp{key}": key for key in features}
    data = write_data(Path("data"), {key: features[own] for key, own in originals.items()}, utt2uniq=originals)
    learned, accumulate = set(), jfa_training._accumulate

    def watched(jfa, part, source, units, shard):
        learned.add(frozenset(unit.speaker for unit in units))
        return accumulate(jfa, part, source, units, shard)

    monkeypatch.setattr(jfa_training, "_accumulate", watched)
    write_lines("mine.conf", ["family=fusion", "components=jfa"])
    sat("train-system", "--nj=1", "--system-dir=.", "--system=mine", *SMALL, data, "system")
    *folds, everyone = sorted(learned, key=len)
    assert len(everyone) == 32 and [len(fold) for fold in folds] == [16, 16] and folds[0].isdisjoint(folds[1])
    assert all((f"sp{name}" in fold) == (name in fold) for fold in folds for name in everyone if name[1] != "p")


def settings_of(names):
    """What the systems' own files set, with another value for each. A line that they share is tried once."""
    others, rows = (
        {"vad": "longer", "norm": "as", "cohort_size": 8, "top": 2} | {key: own + 1 for key, own in TINY_BEST.items()},
        {},
    )
    for name in names:
        own = read_assignments(ROOT / f"conf/systems/{name}.conf")
        defaults = values_of(default_settings()["jfa"])
        for key, setting in own.items():
            if key in defaults and setting.text != format_value(other := others.get(key, defaults[key])):
                rows.setdefault((key, setting.text), (name, key, other))
    return list(rows.values())


@pytest.fixture(scope="module")
def scores_with(studio, tmp_path_factory):
    """Of one component, on data with sexes, a VAD of its own, and the enrolled people in the background."""
    root, results = tmp_path_factory.mktemp("settings"), {}
    keys = [key for key in read_map(studio.train / "utt2spk") if key < "train006"]
    sat("copy-data", studio.train, root / "data")
    write_map(
        root / "data/segments", {key: own for key, own in read_map(studio.train / "segments").items() if key in keys}
    )
    sat(
        "make-features",
        "--nj=1",
        f"--mfcc-config={ROOT}/conf/mfcc.conf",
        root / "data",
        root / "log",
        root / "features",
    )
    write_lines(root / "trials", (f"train00{n} {key}" for n in range(2) for key in keys[:4]))

    write_lines(root / "longer.conf", ["--speech-hangover=9"])

    def scores(name, **changes):
        place = root / "-".join([name, *changes])
        if place not in results:
            sets = [f"--set={key}={'' if value is None else value}" for key, value in changes.items()]
            work = [f"--work-dir={root}/work", "--keep-scratch", "--set=cohort_seconds=3"]
            work += [f"--system-dir={root}"]
            sat("train-system", "--nj=1", f"--system={name}", *work, *SMALL, *sets, root / "data", place / "system")
            sat("enroll-system", "--nj=1", place / "system", root / "data", place / "speakers")
            sat("score-system", "--nj=1", place / "system", place / "speakers", root / "data", root / "trials", place)
            results[place] = np.array(list(scores_in(place / "scores").values()))
        return results[place]

    return scores


COMPONENTS = [*Catalogue().define("best").components, "compact_best"]


@pytest.mark.parametrize("name,setting,other", settings_of(COMPONENTS))
def test_each_setting_of_our_systems_counts(scores_with, name, setting, other):
    assert abs(scores_with(name, **{setting: other}) - scores_with(name)).max() > 1e-4


def test_a_front_ends_channel_chooses_among_stereo(studio):
    for name in ("train", "enroll", "test"):
        sat("copy-data", getattr(studio, name), name)
        recordings = read_map(f"{name}/wav.scp")
        for key, path in recordings.items():
            samples, rate = soundfile.read(path)
            soundfile.write(f"{key}.wav", np.column_stack([samples[::-1], samples]), rate)
        write_map(f"{name}/wav.scp", {key: f"{key}.wav" for key in recordings})
    write_lines("mfcc.conf", [*(ROOT / "conf/mfcc.conf").read_text().splitlines(), "--channel=1"])
    for name, more, data in (
        ("mono", [], studio),
        ("stereo", ["--system-dir=."], SimpleNamespace(train="train", enroll="enroll", test="test")),
    ):
        sat("train-system", "--nj=1", "--system=map", *SMALL, *more, data.train, f"{name}/system")
        sat("enroll-system", "--nj=1", f"{name}/system", data.enroll, f"{name}/speakers")
        sat("score-system", "--nj=1", f"{name}/system", f"{name}/speakers", data.test, studio.trials, name)
    assert scores_in("stereo/scores") == scores_in("mono/scores")


def test_only_the_last_training_in_a_work_directory_clears_its_scratch(lab):
    words = "train-system", "--nj=1", "--system=map", "--set=ubm_gauss=2", "--work-dir=work", lab.train
    with shared(Path("work/.scratch.lock")):
        sat(*words, "first")
    assert list(Path("work/sat-scratch").rglob("*.scp"))
    sat(*words, "second")
    assert not list(Path("work/sat-scratch").rglob("*.scp"))


def test_training_clears_only_its_own_scratch(lab):
    for name in ("thesis.tex", "run-20240101/notes"):
        write_lines(f"home/scratch/{name}", ["mine"])
    sat("train-system", "--nj=1", "--system=map", "--set=ubm_gauss=2", "--work-dir=home", lab.train, "system")
    left = {path.name for path in Path("home").glob("*scratch/**/*") if path.is_file() and path.suffix != ".log"}
    assert left == {"thesis.tex", "notes"}

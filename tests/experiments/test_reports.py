import csv
import json
from pathlib import Path

import numpy as np
import pytest
from support import refusal, sat

from pykaldi_sat.experiments.figures import Evaluator
from pykaldi_sat.experiments.people import people_of
from pykaldi_sat.kaldi.text import write_lines, write_map
from pykaldi_sat.kaldi.trials import Trials, read_trials
from pykaldi_sat.scoring.bootstrap import draw_speakers

PAIRS = [(f"s{m}", f"s{t}-{k}", m == t) for m in range(6) for t in range(8) for k in range(5)]


def write_trials(path, pairs=PAIRS, labelled=True):
    write_lines(path, (f"{m} {t} {('nontarget', 'target')[same] * labelled}" for m, t, same in pairs))


def write_scores(path, gain, seed=0):
    scores = 2 * np.random.default_rng(seed).normal(size=len(PAIRS)) + gain * np.array([p[2] for p in PAIRS])
    write_lines(path, (f"{m} {t} {score}" for (m, t, _), score in zip(PAIRS, scores, strict=True)))
    return scores


def read_csv(path):
    with Path(path).open() as stream:
        return {(row["condition"], row["system"], row["measure"]): row for row in csv.DictReader(stream)}


def test_a_report_pairs_its_systems_and_keeps_their_names_as_text():
    write_trials("trials")
    scores, odd = write_scores("a", 2), "=_b$|&%<x>"
    write_scores("b/scores", 9)
    sat("report", "trials", "out", "poor=a", "same=a", f"{odd}=b")
    rows, is_target = read_csv("out/results.csv"), np.array([same for *_, same in PAIRS])
    assert [rows["trials", "", name]["value"] for name in ("speakers", "targets")] == ["8", "30"]
    poor, same, good = (rows["trials", name, "eer"] for name in ("poor", "same", f"'{odd}"))
    assert float(poor["low"]) < float(poor["value"]) < float(poor["high"])
    assert float(same["difference_low"]) == float(same["difference_high"]) == 0 > float(good["difference_high"])
    accepted = scores >= float(rows["trials", "poor", "min_dcf_threshold"]["value"])
    cost = (~accepted[is_target]).mean() + 99 * accepted[~is_target].mean()
    assert float(rows["trials", "poor", "min_dcf"]["value"]) == pytest.approx(cost)
    assert float(rows["trials", "poor", "sure_impostors"]["value"]) == 100 * (scores[~is_target] > 4.6).mean() > 0
    assert r"=\_b\$\|&%\<x>" in Path("out/REPORT.md").read_text()
    assert r"=\_b\$\textbar{}\&\%\textless{}x\textgreater{}" in Path("out/results.tex").read_text()
    assert all(Path("out", name).read_bytes().startswith(b"\x89PNG") for name in ("det.png", "histograms.png"))
    write_lines("out/results.tex", ["my edits"])
    assert "results.tex is yours" in refusal("report", "trials", "out", "poor=a")


def test_each_draw_gives_the_figures_of_the_trials_that_it_repeats(random):
    models, tests = np.divmod(np.arange(6 * 120), 120)
    is_target, draws = models == tests % 6, draw_speakers(6, 3)
    scores, keys = 3 * random.normal(size=720) + 5 * is_target, list(map(str, range(120)))

    def figures(times):
        trials = Trials(Path(), keys[:6], keys, *(own.repeat(times) for own in (models, tests, is_target)))
        return Evaluator(trials, np.arange(6), np.arange(120) % 6, draws).measure(scores.repeat(times)).figures

    found = figures(1)
    for number, draw in enumerate(draws.astype(int)):
        expected = figures(draw[models] * np.where(is_target, 1, draw[tests % 6]))
        for name in ("eer", "min_dcf", "actual_dcf", "actual_dcf_sre08", "cllr", "sure_impostors"):
            assert found[name].samples[number] == pytest.approx(expected[name].value, rel=1e-4), name


def test_identification_by_hand():
    table = {"a-1": (9, 1), "a-2": (2, 1), "b-1": (8, 7), "b-2": (0, 6), "c-1": (3, 0)}  # c is a stranger
    lines = [f"{m} {t} {int(t[0] == m)} {own[n] + 0.5}" for t, own in table.items() for n, m in enumerate("ab")]
    write_lines("both", lines)
    sat("report", "both", "out", "x=both")
    rows = read_csv("out/results.csv")
    assert [float(rows["both", "x", name]["value"]) for name in ("closed_set", "open_set")] == [75, 50]
    write_lines("fewer", lines[:-1])
    sat("report", "fewer", "out", "x=both")
    assert ("fewer", "x", "closed_set") not in read_csv("out/results.csv")


def test_speakers_come_from_a_table_or_the_keys_or_are_called_unknown():
    write_lines("trials", ["p u target", "p v nontarget", "p w nontarget"])
    *people, note = people_of(read_trials(Path("trials")), None)
    assert "unknown" in note and len(np.union1d(*people)) == 3
    write_map("utt2spk", {"u": "p", "v": "q", "w": "q"})
    assert len(np.union1d(*people_of(read_trials(Path("trials")), Path("utt2spk"))[:2])) == 2
    write_map("utt2spk", {"u": "p", "v": "p", "w": "q"})
    assert "contradicts the label of the trial p v" in refusal("report", "--utt2spk=utt2spk", "trials", "o", "a=b")


@pytest.fixture
def experiment():
    def write(conditions):
        write_lines("p/conditions", (f"{name} enroll test" for name in conditions))
        sets = {"train": ["x-0"], "enroll": [f"s{n}-e" for n in range(6)], "test": {t for _, t, _ in PAIRS}}
        for name, keys in sets.items():
            write_map(f"p/data/{name}/wav.scp", {key: f"{key}.wav" for key in keys})
            write_map(f"p/data/{name}/utt2spk", {key: key.split("-")[0] for key in keys})
        for seed, name in enumerate(conditions):
            write_trials(f"p/trials/{name}")
            write_scores(f"exp/poor/{name}/scores", 2, seed)
            write_scores(f"exp/good/{name}/scores", 6, seed)

    return write


def eers(path="exp/RESULTS.md"):
    header, _, *rows = (line.split("|")[1:-1] for line in Path(path).read_text().split("\n\n")[2].splitlines())
    return {row[0].strip(): {k.strip(): v.strip() for k, v in zip(header, row, strict=True)} for row in rows}


def test_the_means_of_the_channel_protocol(experiment, monkeypatch):
    monkeypatch.setattr("pykaldi_sat.experiments.summary.write_det", lambda *_: None)
    channels, multi = ["quiet", "mic", "noise", "room", "phone", "oneroom"], ["micmulti1", "micmulti2", "micmulti3"]
    experiment(["clean", *channels, *multi])
    sat("summarise", "p", "exp")
    for name, members in (("channel mean", channels), ("micmulti mean", multi)):
        rates = [json.loads(Path("exp/poor", own, "metrics.json").read_text())["eer"] for own in members]
        assert eers()["poor"][name] == f"{np.mean(rates):.2f}"


def test_no_later_run_loses_results(experiment):
    experiment(["eval"])
    sat("summarise", "--systems=poor good", "--report-dir=paper", "p", "exp")
    first = eers()
    assert list(first) == ["poor", "good"] and Path("exp/good/eval/det.png").exists()
    assert f"{float(read_csv('paper/results.csv')['eval', 'poor', 'eer']['value']):.2f}" == first["poor"]["eval"]
    for words in ([], ["--systems=good"]):
        sat("summarise", *words, "p", "exp")
        assert eers() == first
    write_trials("p/trials/eval", labelled=False)
    assert "not evaluated" in sat("summarise", "--systems=good", "p", "exp") and eers() == first
    write_trials("p/trials/eval")
    write_map("p/data/test/wav.scp", {test: "noisy.wav" for _, test, _ in PAIRS})
    write_scores("exp/good/eval/scores", 1)
    assert "poor is left out of eval" in sat("summarise", "--systems=good", "p", "exp")
    assert list(eers()) == ["good"] and eers("exp/RESULTS.1.md") == first


def test_a_users_own_results_stay(experiment):
    experiment(["eval"])
    write_lines("exp/RESULTS.md", ["mine"])
    assert "RESULTS.sat.md" in sat("summarise", "p", "exp")
    assert Path("exp/RESULTS.md").read_text() == "mine\n" and len(eers("exp/RESULTS.sat.md")) == 2


@pytest.mark.parametrize("name", ["system", "speakers", "models"])
def test_a_condition_cannot_take_the_name_of_a_systems_folder(experiment, name):
    experiment([name])
    assert "rename that condition" in refusal("summarise", "p", "exp")

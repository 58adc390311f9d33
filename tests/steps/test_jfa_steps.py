import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import kaldi, load, needs_kaldi, plain_posteriors, refusal, sat, save, scores_in, step, write_data

from pykaldi_sat.jfa.scoring import DotScoring
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.kaldi.text import read_map, write_lines, write_map
from pykaldi_sat.store.jfa_dir import JfaDir
from pykaldi_sat.store.model_dir import read_hmm

STATIC = ["--delta-order", 0, "--cmn-window", 0]
SMALL = ["--speaker-rank", 4, "--session-rank", 3, "--num-iters", 2]


def eer(lab, directory):
    step("evaluate", "--plot", "false", lab.trials, directory)
    return json.loads(Path(directory, "metrics.json").read_text())["eer"]


def test_three_jobs_give_what_one_gives(lab):
    step("train_ubm", *STATIC, "--num-iters", 2, lab.train, 8, "ubm", nj=3)
    step("train_jfa", *SMALL, "--within-rank", 2, "ubm", lab.train, "jfa", nj=3)
    for name, jfa, nj in (("one", lab.within, 1), ("three", "jfa", 3)):
        step("enroll_jfa", jfa, lab.enroll, f"{name}/models", nj=nj)
        step("score_jfa", "--cohort", lab.train, f"{name}/models", lab.test, lab.trials, name, nj=nj)
    assert scores_in("three/scores") == pytest.approx(scores_in("one/scores"), abs=2e-3)
    assert list(scores_in("one/scores")) == [tuple(line.split()[:2]) for line in lab.trials.read_text().splitlines()]
    assert eer(lab, "one") < 10
    assert scores_in("one/scores.raw") != scores_in("one/scores")


def test_stored_statistics_are_counts_and_uncentred_sums(lab):
    step("accumulate_stats", "--prune", 0, lab.ubm, lab.test, "stats")
    ubm, voiced, stats = (
        read_hmm(lab.ubm / "final.dubm").emissions,
        load(f"scp:{lab.test}/vad.scp"),
        load("scp:stats/stats.scp"),
    )
    for key, features in load(f"scp:{lab.test}/feats.scp").items():
        frames = features[voiced[key] == 1]
        expected = plain_posteriors(ubm, frames).T @ np.column_stack([np.ones(len(frames)), frames])
        np.testing.assert_allclose(stats[key], expected, atol=1e-3)


@pytest.mark.parametrize("norm", ["t", "zt", "as"])
def test_normalised_scores_from_raw_ones_by_hand(lab, norm):
    """The cohort holds the enrolment sessions too, which a model must leave out, along with the other sex."""
    features = load(f"scp:{lab.train}/feats.scp") | load(f"scp:{lab.enroll}/feats.scp")
    sexes = read_map(lab.train / "spk2gender") | read_map(lab.enroll / "spk2gender")
    cohort = write_data(Path("cohort"), features, spk2gender=sexes)
    step("score_jfa", "--cohort", cohort, "--norm", norm, "--top", 5, lab.speakers, lab.test, lab.trials, "out", nj=2)

    members, raw = sorted({key[:5] for key in features}), scores_in("out/scores.raw")
    step("enroll_jfa", "--per", "session", lab.jfa, cohort, "members")
    models, tests = ({trial[side] for trial in raw} for side in (0, 1))
    for directory, own, data, others, per in (
        (lab.speakers, models, cohort, members, "session"),
        ("members", members, cohort, members, "session"),
        ("members", members, lab.test, tests, "utterance"),
    ):
        write_lines("trials", (f"{model} {test}" for model in own for test in others))
        step("score_jfa", "--per", per, directory, data, "trials", "part")
        raw |= scores_in("part/scores")

    def peers(key):
        return [member for member in members if member[:3] != key[:3] and sexes[member[:3]] == sexes[key[:3]]]

    def standard(score, others):
        others = sorted(others)[-5:] if norm == "as" else others
        return (score - np.mean(others)) / np.std(others)

    def z(model, test):
        return standard(raw[model, test], [raw[model, member] for member in peers(model)])

    for (model, test), score in scores_in("out/scores").items():
        t = standard(raw[model, test], [raw[member, test] for member in peers(model)])
        zt = standard(z(model, test), [z(member, test) for member in peers(model)])
        assert score == pytest.approx({"t": t, "zt": zt, "as": (z(model, test) + t) / 2}[norm], rel=1e-3, abs=1e-3)


def test_a_cohort_needs_no_speaker_labels_but_two_members(lab):
    features = load(f"scp:{lab.train}/feats.scp")
    write_data(Path("many"), features, utt2spk=None, utt2session=None)
    step("score_jfa", "--cohort", "many", "--norm", "s", lab.speakers, lab.test, lab.trials, "out")
    assert "96 members\n" in Path("out/cohort/log/cohort.log").read_text()
    write_data(Path("one"), dict(list(features.items())[:1]))
    assert "has 1 session(s) with speech" in step(
        "score_jfa", "--cohort", "one", lab.speakers, lab.test, lab.trials, "out", fails=True
    )


def test_stored_statistics_score_as_frames_do(lab):
    step("accumulate_stats", lab.within, lab.test, "stats")
    step("enroll_jfa", lab.within, lab.enroll, "models")
    step("score_jfa", "--stats-dir", "stats", "models", lab.test, lab.trials, "stored")
    step("score_jfa", "models", lab.test, lab.trials, "direct")
    assert scores_in("stored/scores") == pytest.approx(scores_in("direct/scores"), abs=1e-5)


def test_a_model_remembers_that_its_w_is_centred(lab):
    options = "--retrain", "within", "--within-rank", 2, "--num-iters", 2, "--within-centred", "true"
    step("train_jfa", *options, lab.jfa, lab.train, "centred")
    assert Path("centred/final.jfa").read_bytes() == (lab.within / "final.jfa").read_bytes()
    for name, model in (("ours", "centred"), ("papers", lab.within)):
        step("accumulate_stats", model, lab.enroll, name)
    assert abs(np.subtract(*(list(load(f"scp:{name}/stats.scp").values()) for name in ("ours", "papers")))).max() > 0.1
    assert "was compensated with" in refusal("enroll-jfa", "--stats-dir=papers", "centred", lab.enroll, "models")


def test_another_u_compensates_the_tests_and_two_can_be_stacked(lab):
    sat("cut-data", lab.train, "pieces", 0.5)
    step("train_jfa", "--retrain", "session", "--session-rank", 2, "--num-iters", 2, lab.jfa, "pieces", "short")
    step("stack_jfa", lab.jfa, "short", "stacked")
    base, short, stacked = (JfaDir.read(Path(path)).jfa for path in (lab.jfa, "short", "stacked"))
    np.testing.assert_array_equal(short.speaker.basis, base.speaker.basis)
    np.testing.assert_array_equal(
        stacked.session.basis, np.concatenate([base.session.basis, short.session.basis], axis=2)
    )
    step("score_jfa", lab.speakers, lab.test, lab.trials, "own")
    step("score_jfa", "--test-jfa", "short", lab.speakers, lab.test, lab.trials, "other")
    assert scores_in("own/scores") != pytest.approx(scores_in("other/scores"), abs=1e-3)
    sat("accumulate-stats", lab.ubm, lab.test, "ark:stats")
    vector = DotScoring(short).tests(Stats.whitened(base.ubm, [load("ark:stats")["s18-2-1"]], 1), np.ones(1, int))[0][0]
    expected = load(f"scp:{lab.speakers}/models.scp")["s16"].ravel() @ vector
    assert scores_in("other/scores")["s16", "s18-2-1"] == pytest.approx(expected, abs=1e-5)


def test_d_is_trained_on_speakers_kept_apart(lab):
    step("train_jfa", *SMALL, "--held-out", 0.25, "--stats-dir", lab.stats, lab.ubm, lab.train, "jfa")
    assert "over 12 groups" in Path("jfa/log/update.1.1.log").read_text()
    assert (
        "residual: " in Path("jfa/log/update.6.1.log").read_text()
        and "over 4 groups" in Path("jfa/log/update.6.1.log").read_text()
    )
    assert JfaDir.read(Path("jfa")).jfa.residual.std() > 0.01


def test_sides_without_speech_score_zero_and_are_counted(lab):
    for side, silent in (("test", "s16-2-0"), ("enroll", "s17")):
        features = load(f"scp:{getattr(lab, side)}/feats.scp")
        write_data(Path(side), features, {key: np.zeros(120) for key in features if key.startswith(silent)})
    assert "1 speaker(s) of" in step("enroll_jfa", lab.within, "enroll", "models", nj=9)  # more jobs than speakers
    said = step("score_jfa", "--cohort", lab.train, "models", "test", lab.trials, "out", nj=3)
    assert "17 trial(s) have no speech on one side and score 0" in said
    assert all(
        (score == 0) == (model == "s17" or test == "s16-2-0")
        for (model, test), score in scores_in("out/scores").items()
    )


@pytest.mark.parametrize("line,message", [("nobody s16-2-0", "1 model(s) that"), ("s16 nothing", "first nothing")])
def test_an_unknown_key_is_an_error(lab, line, message):
    write_lines("trials", ["s16 s16-2-0", line])
    assert message in step("score_jfa", lab.speakers, lab.test, "trials", "out", fails=True)
    assert not Path("out/scores").exists()


@pytest.mark.parametrize(
    "change,message",
    [
        (lambda features, _: features.update(bad=np.ones((120, 5))), "bad has features of dimension 5 but .*ubm has 4"),
        (
            lambda features, _: features.update(bad=np.r_[np.ones((7, 4)), np.full((2, 4), np.inf)]),
            "bad: frame 7 is NaN",
        ),
        (lambda _, voiced: voiced.update({"s16-2-0": np.ones(119)}), "s16-2-0 has 119 decisions for 120 frames"),
        (lambda _, voiced: voiced.update({"s16-2-0": np.full(120, 0.5)}), "values other than 0 and 1"),
    ],
)
def test_bad_features_are_named(lab, change, message):
    features, voiced = load(f"scp:{lab.test}/feats.scp"), {}
    change(features, voiced)
    assert re.search(message, refusal("accumulate-stats", lab.ubm, write_data(Path("data"), features, voiced), "ark:x"))


def test_statistics_of_something_else_are_refused(lab):
    def enrol(jfa, data, stats):
        return refusal("enroll-jfa", f"--stats-dir={stats}", jfa, data, "models")

    assert "within-session subspace None but" in enrol(lab.within, lab.train, lab.stats)
    assert "not of the present features" in enrol(lab.jfa, lab.enroll, lab.stats)
    step("train_ubm", *STATIC, "--num-iters", 0, lab.train, 8, "other")
    data = write_data(Path("data"), load(f"scp:{lab.enroll}/feats.scp"))
    step("accumulate_stats", "other", data, "theirs")
    assert f"{lab.jfa} was made with the UBM" in enrol(lab.jfa, data, "theirs")
    step("accumulate_stats", lab.ubm, data, "ours")
    write_data(data, load(f"scp:{lab.enroll}/feats.scp"), {"s16-0-0": np.zeros(120)})
    assert "not of the present features" in enrol(lab.jfa, data, "ours")
    shutil.copytree(lab.jfa, "swapped")
    shutil.copy("other/final.dubm", "swapped")
    assert "final.dubm is the UBM" in enrol("swapped", lab.train, lab.stats)
    assert "holds statistics" in refusal("train-compact", f"--like={lab.stats}", lab.enroll, "models")


def test_phone_boundaries_in_every_form_give_the_same_statistics(lab):
    features = dict(list(load(f"scp:{lab.test}/feats.scp").items())[:2])
    starts = dict(zip(features, (0.5, 7.25), strict=True))
    voiced = {key: (np.arange(120) % 7 > 0).astype(float) for key in features}
    data = write_data(
        Path("data"),
        features,
        voiced,
        segments={key: f"rec {s} {s + 1.2}" for key, s in starts.items()},
        **{"wav.scp": {"rec": "x.wav"}},
    )
    lengths = np.array([9, 30, 6, 45, 30])
    edges = (lengths.cumsum() - lengths) / 100

    def ctm(name, offset):
        return [f"{name} A {offset + start:.2f} {length / 100} p" for start, length in zip(edges, lengths, strict=True)]

    write_lines("utterance.ctm", [line for key in features for line in ctm(key, 0)])
    write_lines("recording.ctm", [line for start in starts.values() for line in ctm("rec", start)])
    write_lines("file.ctm", [line for start in starts.values() for line in ctm("call", start)] + ["call B 0.6 0.1 p"])
    write_map(data / "reco2file_and_channel", {"rec": "call A"})
    for name, factor in (("full", 1), ("third", 3)):
        write_map(name, dict.fromkeys(features, " ; ".join(f"4 {length // factor}" for length in lengths)))

    def statistics(boundaries, source=data):
        log = sat("accumulate-stats", f"--boundaries={boundaries}", lab.within, source, "ark:x")
        return np.array(list(load("ark:x").values())), log

    expected = statistics("ali:ark:full")[0]
    for boundaries in ("ctm:utterance.ctm", "ctm:recording.ctm", "ctm:file.ctm", "ali:ark:cat third |"):
        np.testing.assert_array_equal(statistics(boundaries)[0], expected)
    assert (
        abs(statistics("fixed:10")[0] - expected).max() > 0.1 and abs(statistics("spectral")[0] - expected).max() > 0.1
    )

    sat("cut-data", data, "pieces", 0.3)
    for boundaries in ("ctm:utterance.ctm", "ctm:recording.ctm"):
        np.testing.assert_array_equal(statistics(boundaries, "pieces")[0], statistics("ali:ark:third", "pieces")[0])

    write_lines("partial.ctm", ctm("s16-2-0", 0))
    found, log = statistics("ctm:partial.ctm")
    assert "lacks 1 utterance(s), first s16-2-1" in log
    np.testing.assert_allclose(found, [expected[0], statistics("fixed:10")[0][1]], atol=1e-4)

    write_lines("late.ctm", ctm("s16-2-1", 7.25))
    write_lines("other.ctm", ctm("elsewhere", 0))
    write_map("short", dict.fromkeys(features, "1 90"))
    for boundaries, message in (
        ("ctm:late.ctm", "must name the recording"),
        ("ctm:other.ctm", "names no utterance or recording"),
        ("ali:ark:short", "aligned over 90 frames but has 120"),
        ("fixed:0", "--boundaries must be"),
    ):
        assert message in refusal("accumulate-stats", f"--boundaries={boundaries}", lab.within, data, "ark:x")


@needs_kaldi
def test_kaldis_posteriors_can_stand_in_for_ours(lab):
    get_post = f"gmm-global-get-post --n=8 {lab.ubm}/final.dubm"
    kaldi(
        f"select-voiced-frames scp:{lab.train}/feats.scp scp:{lab.train}/vad.scp ark:- |"
        f" {get_post} ark:- ark,t:voiced.post"
    )
    everything = f"ark:{get_post} scp:{lab.train}/feats.scp ark:- |"
    sat("accumulate-stats", "--prune=0", lab.ubm, lab.train, "ark:ours")
    for posteriors in ("ark:voiced.post", everything):
        step("accumulate_stats", "--posteriors", posteriors, lab.ubm, lab.train, "stats", nj=2)
        np.testing.assert_allclose(
            list(load("scp:stats/stats.scp").values()), list(load("ark:ours").values()), atol=1e-3
        )

    step("train_ubm", *STATIC, "--posteriors", everything, lab.train, 8, "ubm")
    np.testing.assert_allclose(
        *(read_hmm(Path(path, "final.dubm")).emissions.means for path in ("ubm", lab.ubm)), atol=0.3
    )
    step("train_jfa", *SMALL, "--within-rank", 1, "--posteriors", everything, "ubm", lab.train, "jfa")
    assert "jfa has --posteriors=true but" in refusal("enroll-jfa", "jfa", lab.enroll, "models")
    assert "s16-0-0 is missing" in refusal(
        "enroll-jfa", "--nj=1", "--posteriors=ark:voiced.post", "jfa", lab.enroll, "models"
    )


@needs_kaldi
def test_kaldis_plda_and_compute_eer_take_our_output(lab):
    for name in ("train", "enroll", "test"):
        step("extract_speaker_factors", lab.jfa, getattr(lab, name), name, nj=2)
        sat("copy-data", getattr(lab, name), f"{name}/data")
    means = load(
        "ark:ivector-normalize-length scp:enroll/ivector.scp ark:- |"
        " ivector-mean ark:enroll/data/spk2utt ark:- ark:- ark,t:counts | ivector-normalize-length ark:- ark:- |"
    )
    np.testing.assert_allclose(list(load("scp:enroll/spk_ivector.scp").values()), list(means.values()), atol=1e-5)
    assert read_map("enroll/num_utts.ark") == read_map("counts")
    normalised = "ark:ivector-normalize-length scp:{}/ivector.scp ark:- |".format
    kaldi(
        f"ivector-compute-lda --dim=3 scp:train/ivector.scp ark:train/data/utt2spk lda.mat &&"
        f" ivector-compute-plda ark:train/data/spk2utt '{normalised('train')}' plda"
    )
    kaldi(
        f"cut -d ' ' -f 1,2 {lab.trials} | ivector-plda-scoring --num-utts=ark:enroll/num_utts.ark plda"
        f" scp:enroll/spk_ivector.scp '{normalised('test')}' - scores"
    )
    theirs = float(kaldi(f"{sys.executable} -m pykaldi_sat label-scores {lab.trials} scores | compute-eer -"))
    assert theirs < 20 and theirs == pytest.approx(eer(lab, "."), abs=100 / 12)


@needs_kaldi
@pytest.mark.parametrize("cmn", [300, 0])
def test_a_ubm_of_kaldis_tells_whether_it_had_cmn(lab, cmn):
    features = {key: values + 20 for key, values in load(f"scp:{lab.train}/feats.scp").items()}
    data = write_data(Path("data"), features)
    pipe = "add-deltas --delta-window=3 --delta-order=1 scp:data/feats.scp ark:- |"
    pipe += " apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:- |" * bool(cmn)
    kaldi(f"mkdir ubm; gmm-global-init-from-feats --num-gauss=4 --num-iters=3 'ark:{pipe}' ubm/final.dubm")
    Path("ubm/delta_opts").write_text("--delta-window=3 --delta-order=1\n")
    step("train_jfa", *SMALL, "ubm", data, "jfa")
    processing = JfaDir.read(Path("jfa")).info.features.processing
    assert (processing.delta_order, processing.delta_window, processing.cmn_window) == (1, 3, cmn)


def test_a_table_is_not_an_accumulator():
    save("ark:table", {"a": np.ones(2)})
    assert "where <GMMACCS> belongs" in refusal("update-gmm", "out", "table")


def test_a_model_whose_sex_the_cohort_lacks_takes_the_whole_cohort(lab):
    features = load(f"scp:{lab.train}/feats.scp")
    write_data(Path("men"), features, spk2gender={key[:3]: "m" for key in features})
    for by_sex in ("true", "false"):
        sat("score-jfa", "--nj=1", "--cohort=men", f"--by-sex={by_sex}", lab.speakers, lab.test, lab.trials, by_sex)
    assert scores_in("true/scores") == pytest.approx(scores_in("false/scores"), abs=1e-5)


def test_a_cohort_of_only_the_claimed_speaker_is_refused(lab):
    write_data(Path("own"), {key: own for key, own in load(f"scp:{lab.enroll}/feats.scp").items() if key < "s17"})
    assert "fewer than two cohort members" in refusal(
        "score-jfa", "--cohort=own", lab.speakers, lab.test, lab.trials, "out"
    )


def test_the_tools_on_tables_give_what_their_steps_give(lab):
    sat("extract-speaker-factors", "--nj=2", lab.jfa, lab.test, "factors")
    sat("extract-factors", lab.jfa, lab.test, "ark:factors.ark")
    sat("remove-session-bias", "--nj=2", lab.compact, lab.enroll, "clean")
    sat("remove-bias", lab.compact, lab.enroll, "ark:clean.ark")
    for script, archive in (("factors/ivector.scp", "factors.ark"), ("clean/feats.scp", "clean.ark")):
        np.testing.assert_allclose(
            *(list(load(own).values()) for own in (f"scp:{script}", f"ark:{archive}")), atol=1e-5
        )

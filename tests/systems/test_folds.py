from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from pykaldi_sat.corpus.augmentation import Sources
from pykaldi_sat.jobs.launcher import Jobs, Launcher
from pykaldi_sat.jobs.shards import Shard
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.scoring.conditions import Trials
from pykaldi_sat.store.roster import Enrolled
from pykaldi_sat.systems.fold_scoring import compare_speakers, enrol_speakers
from pykaldi_sat.systems.fold_sides import hear_audio
from pykaldi_sat.systems.folder import load_system
from pykaldi_sat.systems.folds import FoldTrials, calibrate, deal_folds, score_fold
from pykaldi_sat.systems.sides import frames_in


@pytest.fixture(scope="module")
def fold(studio):
    system, data = load_system(studio.system).system, DataDir(studio.train)
    return system, data, partial(hear_audio, system, data, deal_folds(data)[0][:4], 2, Sources())


def test_trials_scored_from_disk_are_those_scored_in_memory(fold, tmp_path):
    system, _, hear = fold
    speakers, heard = list(enrol_speakers(*fold, tmp_path, Shard())), list(hear(Shard()))
    tests = [own.side for sides in heard for own in sides if len(own.sessions) == 1]
    wanted = [(number, own) for number, speaker in enumerate(speakers) for own in speaker.models]
    rows = np.array([row for row, (_, own) in enumerate(wanted) if own.seconds == 40][::-2])  # each is unique
    models = [
        next(own.side for own in heard[number] if (own.seconds, own.sessions) == (40, label.sessions))
        for number, label in map(wanted.__getitem__, rows)
    ]
    enrolled = system.enrol(models, [Enrolled(frames_in(own), "m", "?") for own in models])
    columns = np.linspace(0, len(tests) - 1, len(rows)).astype(int)
    expected = system.score(enrolled, [tests[column] for column in columns]).final.diagonal()
    found = np.full(len(rows), np.nan)
    for places, trials in compare_speakers(system, speakers, rows, columns, Shard()):
        found[places] = system.calibration.apply(trials)
    assert len(rows) > 3 and found == pytest.approx(expected, abs=1e-3)


def test_a_fold_is_the_same_on_any_number_of_jobs_and_leaves_no_files(fold, tmp_path):
    one, three = (
        score_fold(*fold, "fold", tmp_path / "scratch", Launcher(Jobs(count), tmp_path / "log")) for count in (1, 3)
    )
    assert (one.cells == three.cells).all() and one.trials.scores == pytest.approx(three.trials.scores, abs=1e-5)
    assert one.shared_channels == three.shared_channels == 4 and not list((tmp_path / "scratch").iterdir())


def test_pooled_models_that_meet_fewer_targets_score_as_others_do(random):
    is_pooled = random.random(20000) < 0.3
    is_target = random.random(20000) < np.where(is_pooled, 0.1, 0.6)
    scores, profiles = random.normal(size=20000) + 2 * is_target, np.zeros((20000, 2, 7))
    profiles[:, 0, 1] = is_pooled
    trials = Trials(scores[:, None], np.zeros((20000, 1)), profiles)
    analyses = {"one": SimpleNamespace(cepstra=None)}
    found = calibrate(analyses, [FoldTrials(trials, 2 * is_pooled + is_target, 0)], 0.5).apply(trials)
    assert abs(found - (2 * scores - 2))[is_pooled].mean() < 0.2

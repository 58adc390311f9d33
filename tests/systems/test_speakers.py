"""A speakers folder accumulates sessions, and loses nothing."""

import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from support import ENVIRONMENT, load, refusal, sat, scores_in, write_data

from pykaldi_sat.api import InputError, System
from pykaldi_sat.store.roster import Enrolled
from pykaldi_sat.store.speakers import Models
from pykaldi_sat.systems.folder import load_system


def audio(studio, speaker, session):
    return studio.wav / f"eval00{speaker}-{session}.wav"


@pytest.mark.parametrize("name", ["best", "csm_cpm"])
def test_sessions_one_by_one_give_the_model_of_all_at_once(studio, name):
    system = System.load(studio.system) if name == "best" else System.train(studio.train, "s", name, pooled_gauss=4)
    speakers, test = system.speakers("people"), audio(studio, 0, 3)
    for session in (1, 2):
        shutil.copy(audio(studio, 0, session), "visit.wav")
        assert speakers.enroll("ada", "visit.wav") == session
        Path("visit.wav").unlink()
        speakers.enroll(f"other{session}", audio(studio, session, 1))
    at_once, first_only = (system.verify([audio(studio, 0, n) for n in own], test).score for own in ((1, 2), (1,)))
    assert speakers.verify("ada", test).score == pytest.approx(at_once, abs=2e-4) != first_only
    assert speakers.sessions == {"ada": 2, "other1": 1, "other2": 1}
    ranked = speakers.identify(test)
    assert ranked[0].name == "ada" and ranked[0].score > ranked[1].score >= ranked[2].score


def test_a_speaker_without_speech_changes_no_other_score_and_has_no_model_copied(studio):
    system = load_system(studio.system).system
    signals = [(soundfile.read(audio(studio, n, 1))[0] * 32768, 16000, "") for n in range(4)]
    test, *sides = ([[own]] for own in system.hear_audio(signals))
    table = system.enrol(sides, [Enrolled(100, "m", "a")] * 3).table[np.arange(1000) % 3]
    scores, peaks = [], []
    for frames in (100, 0):
        crowd = Models([Enrolled(frames if n == 7 else 100, "m", "a") for n in range(1000)], table)
        tracemalloc.start()
        scores.append(system.score(crowd, [test]).final[:, 0])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert scores[0][7] and scores[1] == pytest.approx(scores[0] * (np.arange(1000) != 7), abs=1e-3)
    assert peaks[1] < peaks[0] + table.nbytes / 4


def test_a_recording_counts_once_in_any_form(studio):
    speakers, (samples, rate) = System.load(studio.system).speakers("people"), soundfile.read(audio(studio, 0, 1))
    soundfile.write("same.flac", samples, rate)
    speakers.enroll("ada", audio(studio, 0, 1))
    before = speakers.verify("ada", audio(studio, 0, 2)).score
    assert speakers.enroll("ada", "same.flac", (samples, rate), audio(studio, 0, 1)) == 1
    assert speakers.verify("ada", audio(studio, 0, 2)).score == pytest.approx(before, abs=1e-5)


def test_the_step_adds_to_a_session_that_has_grown(lab):
    sat("train-system", "--nj=1", "--system=isv", "--set=ubm_gauss=8", "--set=session_rank=3", lab.train, "system")
    features = load(f"scp:{lab.enroll}/feats.scp")
    parts = {"early": lambda key: key.endswith("0-0"), "s16": lambda key: key < "s17", "all": lambda key: True}
    for name, is_in in parts.items():
        write_data(Path(name), {key: own for key, own in features.items() if is_in(key)})
    for folder, visits in {"grown": ["early", "all", "s16"], "once": ["all"]}.items():
        for data in visits:
            sat("enroll-system", "--nj=2", "system", data, folder)
        sat("score-system", "--nj=1", "system", folder, lab.test, lab.trials, f"{folder}_scores")
    assert scores_in("grown_scores/scores") == pytest.approx(scores_in("once_scores/scores"), abs=1e-4)
    sat("enroll-system", "--nj=1", "--replace", "system", "s16", "grown")
    assert "first s17" in refusal("score-system", "system", "grown", lab.test, lab.trials, "grown_scores")


def test_speakers_are_listed_and_erased_and_names_stay_text(studio, capsys):
    names = ["../é'\";DROP", "bob"]
    for speaker, name in enumerate(names):
        sat("enroll", studio.system, "people", name, audio(studio, speaker, 1), audio(studio, speaker, 2))
    speakers = System.load(studio.system).speakers("people")
    assert len(speakers.identify(audio(studio, 0, 3))) == 2
    assert "carol is not enrolled" in refusal("remove-speakers", "people", "bob", "carol")
    sat("list-speakers", "people")
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()] == [[name, "2"] for name in names]
    sat("remove-speakers", "people", "bob")
    assert [own.name for own in speakers.identify(audio(studio, 1, 3))] == names[:1]
    assert b"bob" not in Path("people/speakers.sqlite").read_bytes() and list(Path().iterdir()) == [Path("people")]
    assert "has no enrolled speakers" in refusal("identify", studio.system, "nowhere", audio(studio, 0, 3))


def test_a_bad_enrolment_or_another_system_changes_nothing(studio):
    speakers = System.load(studio.system).speakers("people")
    speakers.enroll("ada", audio(studio, 0, 1))
    other = System.train(studio.train, "other", "map", ubm_gauss=4, norm="none").speakers("people")
    for call, message in (
        (lambda: speakers.enroll("ada", audio(studio, 0, 2), (np.zeros(16000), 16000)), "has no speech"),
        (lambda: speakers.enroll("ada lovelace", audio(studio, 0, 2)), "give one word"),
        (lambda: other.enroll("bob", audio(studio, 1, 1)), "was enrolled with the system"),
        (lambda: other.identify(audio(studio, 1, 1)), "was enrolled with the system"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    assert speakers.sessions == {"ada": 1}


_WRITER = """
import os, signal, sys
from pykaldi_sat.api import System
from pykaldi_sat.store.speakers import Writer

system, fate, *files = sys.argv[1:]
if fate == "killed":
    put = Writer.put

    def put_and_die(self, *row):
        self._database.execute("PRAGMA cache_size=1")  # so that the half-done change is on disk
        put(self, *row)
        os.kill(os.getpid(), signal.SIGKILL)

    Writer.put = put_and_die
speakers = System.load(system).speakers("people")
for file in files:
    speakers.enroll("ada", file)
"""


def writer(studio, fate, files):
    return subprocess.Popen([sys.executable, "-c", _WRITER, studio.system, fate, *files], env=ENVIRONMENT)


def test_two_writers_lose_no_session_and_a_kill_loses_none_either(studio):
    files = [audio(studio, speaker, session) for speaker in range(4) for session in (1, 2, 3)]
    assert writer(studio, "killed", files[:1]).wait() < 0
    assert [own.wait() for own in [writer(studio, "lives", files[n:10:2]) for n in (0, 1)]] == [0, 0]
    speakers = System.load(studio.system).speakers("people")
    before = speakers.score(files[11:])
    assert writer(studio, "killed", files[10:11]).wait() < 0
    assert speakers.sessions == {"ada": 10} and speakers.verify("ada", files[11]).score == pytest.approx(before.item())
    assert speakers.enroll("ada", files[10]) == 11

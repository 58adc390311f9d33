"""Settings that the recipe reads off the data."""

from pathlib import Path

import numpy as np

from pykaldi_sat.corpus.copies import median_speech_seconds
from pykaldi_sat.errors import require
from pykaldi_sat.kaldi.data_dir import DataDir, Per
from pykaldi_sat.kaldi.specifiers import split_range
from pykaldi_sat.kaldi.trials import Trials, plain_key

_LENGTHS = np.array([1, 2, 4, 8, 15, 30, 60])  # coarse, so that sets of one nominal length share a U
_FEWEST_BIASES = 10  # with fewer, those of the background make a better prior
_FEWEST_TO_POOL = 5  # a pool of fewer speakers is mostly the claimed one


def may_learn_biases(path: Path) -> bool:
    """Whether enough of the data's sessions are not their speaker's first."""
    return sum(len(unit.sessions) - 1 for unit in DataDir(path).units("speaker").values()) >= _FEWEST_BIASES


def may_pool_enrolment(enroll_path: Path, test_path: Path, trials: Trials) -> bool:
    """Not if a tested recording is enrolled too, under any name: the pooled model would have heard the test."""

    def sources(data: DataDir, keys: list[str]) -> set[str]:
        audio, features = data.optional_map("wav.scp"), data.optional_map("feats.scp")
        recordings = {data.segments[key].recording for key in keys}
        stored = {split_range(features[key])[0] for key in keys if key in features}
        return recordings | stored | {audio[recording] for recording in recordings if recording in audio}

    enroll, test = DataDir(enroll_path), DataDir(test_path, labelled=False)
    named = {*trials.tests, *map(plain_key, trials.tests)}
    tested = [key for key, speaker in test.utt2spk.items() if named & {key, speaker, test.utt2session[key]}]
    is_apart = sources(enroll, enroll.utterances).isdisjoint(sources(test, tested))
    return is_apart and len(set(enroll.utt2spk.values())) >= _FEWEST_TO_POOL


def matched_length(train_path: Path, data_path: Path, per: Per) -> int | None:
    """None if cutting the sessions that train U to that length would change little."""
    train, data = DataDir(train_path), DataDir(data_path, labelled=False)
    sessions = train.sessions_of_speakers_with(2)
    require(sessions, f"no speaker of {train_path} has two sessions, so there is no U to match; give utt2session")
    seconds = max(median_speech_seconds(data, list(data.units(per).values())), float(_LENGTHS[0]))
    nearest = int(_LENGTHS[np.argmin(abs(np.log(_LENGTHS / seconds)))])
    return nearest if max(seconds, nearest) < 0.8 * median_speech_seconds(train, sessions) else None

"""Who is behind the keys of a trial list. A bootstrap must draw people, and a list names only models and tests."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pykaldi_sat.errors import InputError, require
from pykaldi_sat.kaldi.text import read_map
from pykaldi_sat.kaldi.trials import Trials, plain_key


def connected(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """(size,) a number for each node, equal where the links from `first` to `second` join two nodes."""
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return connected_components(graph, directed=False)[1]


def people_of(trials: Trials, utt2spk: Path | None) -> tuple[np.ndarray, np.ndarray, str]:
    """The person behind each model and behind each test, as numbers, and a sentence on how they were found."""
    size, keys = len(trials.models), [*trials.models, *trials.tests]

    def wrong_trials(people: np.ndarray) -> np.ndarray:
        return np.flatnonzero((people[trials.model_ids] == people[size + trials.test_ids]) != trials.is_target)

    if utt2spk:
        table = read_map(utt2spk, one_word=True)
        table = {speaker: speaker for speaker in table.values()} | {plain_key(k): v for k, v in table.items()} | table
        names = [table.get(key, table.get(plain_key(key), "")) for key in keys]
        require(all(names), f"{utt2spk} lacks {keys[names.index(min(names))]}; add every test and every model")
        people, note = np.unique(names, return_inverse=True)[1], f"Speakers are those of {utt2spk.name}."
        if len(wrong := wrong_trials(people)):
            raise InputError(f"{utt2spk} contradicts the label of the trial {trials.name(wrong[0])}; correct either")
        return people[:size], people[size:], note

    people = np.unique([plain_key(key).partition("-")[0] for key in keys], return_inverse=True)[1]
    note = "Speakers are the first part of each key, which agrees with every label."
    if len(wrong_trials(people)):
        nodes = np.unique(keys, return_inverse=True)[1]  # a key on both sides is one node
        models, tests = trials.model_ids[trials.is_target], size + trials.test_ids[trials.is_target]
        people = connected(nodes[models], nodes[tests], int(nodes.max()) + 1)[nodes]
        note = (
            "The speakers are unknown, so keys that target trials join count as one speaker, and every other key as "
            "its own. There may be fewer speakers, and then the intervals are too narrow. Give --utt2spk to be sure."
        )
    return people[:size], people[size:], note

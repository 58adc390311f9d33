"""The normalised likelihood of Matsui and Aikawa (eq. 7)."""

from collections.abc import Sequence

import numpy as np

from pykaldi_sat.gmm.hmm import Frames, HmmSet


def normalised_scores(speakers: HmmSet, pooled: HmmSet, tests: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """(M, tests): the log of eq. 7 for each frame. A test is one or more utterances, and none is empty."""
    frames = Frames.of([utterance for test in tests for utterance in test])
    firsts = np.cumsum([0, *map(len, tests)])[:-1]
    ratios = speakers.log_likelihoods(frames) - pooled.log_likelihoods(frames)
    return np.add.reduceat(ratios, firsts, axis=1) / np.add.reduceat(frames.lengths, firsts)

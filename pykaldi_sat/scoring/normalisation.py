"""Score normalisation against a cohort, each of whose K members serves as a model and as a test.

Shapes: M models, T tests, N trials.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pykaldi_sat.errors import require

Norm = Literal["none", "z", "t", "zt", "s", "as"]

_ROWS_A_BLOCK = 1024


@dataclass(frozen=True)
class CohortScores:
    """A matrix that the method does not need may have no rows."""

    of_models: np.ndarray  # (M, K) each model against the members as tests
    of_tests: np.ndarray  # (T, K) each test against the members as models
    of_members: np.ndarray  # (K, K) each member as a model against the members as tests
    usable_by_models: np.ndarray  # (M, K) booleans
    usable_by_members: np.ndarray  # (K, K) booleans


def normalise(
    scores: np.ndarray, model_ids: np.ndarray, test_ids: np.ndarray, cohort: CohortScores, norm: Norm, top: int
) -> np.ndarray:
    """(N,) to (N,). The claimed model decides which members count, on both sides; `top` is for adaptive s-norm."""
    top = top if norm == "as" else 0
    by_model = scores
    if norm != "t":
        means, deviations = _moments(cohort.of_models, cohort.usable_by_models, top)
        by_model = (scores - means[model_ids]) / deviations[model_ids]
    if norm == "z":
        return by_model

    of_tests = cohort.of_tests
    if norm == "zt":
        means, deviations = _moments(cohort.of_members, cohort.usable_by_members, top)
        scores, of_tests = by_model, (of_tests - means.astype(np.float32)) / deviations.astype(np.float32)
    by_test = np.empty(len(scores))
    masks, kinds = np.unique(np.packbits(cohort.usable_by_models, axis=1), axis=0, return_inverse=True)
    for kind, mask in enumerate(np.unpackbits(masks, axis=1, count=of_tests.shape[1]).astype(bool)):
        trials = np.flatnonzero((kinds.ravel() == kind)[model_ids])
        tests = np.flatnonzero(np.bincount(test_ids[trials]))
        means, deviations = np.zeros((2, len(of_tests)))
        means[tests], deviations[tests] = _moments(of_tests[tests], np.broadcast_to(mask, (len(tests), len(mask))), top)
        by_test[trials] = (scores[trials] - means[test_ids[trials]]) / deviations[test_ids[trials]]
    return (by_model + by_test) / 2 if norm in ("s", "as") else by_test


def _moments(scores: np.ndarray, usable: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean and deviation of each row over its usable entries, or over the `top` highest of them."""
    require(
        usable.sum(axis=1).min(initial=2) >= 2,
        "a model is left with fewer than two cohort members once its own speaker, and the other sex, are set aside;"
        " give a larger cohort, or set --by-sex to false",
    )
    means, deviations = np.empty((2, len(scores)))
    for start in range(0, len(scores), _ROWS_A_BLOCK):
        rows = slice(start, start + _ROWS_A_BLOCK)
        block = np.where(usable[rows], scores[rows], -np.inf)
        if 0 < top < block.shape[1]:
            block = np.partition(block, -top, axis=1)[:, -top:]
        counted = block > -np.inf
        means[rows] = block.mean(axis=1, where=counted, dtype=np.float64)
        deviations[rows] = np.where(counted, block, 0).std(axis=1, where=counted, dtype=np.float64)
    return means, np.where(deviations > 0, deviations, 1)  # a side without speech scores the same against all

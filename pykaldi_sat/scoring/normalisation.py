"""Score normalisation against a cohort, each of whose K members serves as a model and as a test.

Shapes: M models, T tests. Moments are a mean and a deviation along the last axis.
"""

from typing import Literal

import numpy as np

Norm = Literal["none", "z", "t", "zt", "s", "as", "am"]


def normalise(
    norm: Norm,
    scores: np.ndarray,
    model_moments: np.ndarray,
    of_tests: np.ndarray,
    member_moments: np.ndarray,
    usable: np.ndarray,
    top: int = 0,
    frame_ratios: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Normalises `scores` (M, T).

    `model_moments` (M, 2) and `member_moments` (K, 2) are of scores against the members as tests. `of_tests` (T, K)
    holds the members' scores as models. `usable` (M, K) says which members count for each claimed model, and `top`
    keeps only that many of the highest. `frame_ratios` (M, T) are the model's speech over the test's.
    """
    if norm == "am":  # as adaptive s-norm, without the deviations, which so few members give too roughly
        masks, kinds = _distinct_rows(usable)
        model_weights = 2 / (1 + np.cbrt(frame_ratios))  # a side's likeness to others shows most against a long side
        test_means = _test_moments(of_tests, masks, top)[kinds, :, 0]
        model_means = model_moments[:, :1]
        return scores - model_weights * model_means - (2 - model_weights) * test_means
    by_model = _standardised(scores, model_moments[:, None])
    if norm == "z":
        return by_model
    if norm == "zt":
        scores, of_tests = by_model, _standardised(of_tests, member_moments)
    masks, kinds = _distinct_rows(usable)
    by_test = _standardised(scores, _test_moments(of_tests, masks, top)[kinds])
    return (by_model + by_test) / 2 if norm in ("s", "as") else by_test


def moments(scores: np.ndarray, usable: np.ndarray, top: int = 0) -> np.ndarray:
    """(rows, 2) of each row of `scores` over its `usable` entries, or over the `top` highest of them."""
    if 0 < top < scores.shape[1]:
        scores = np.partition(np.where(usable, scores, -np.inf), -top, axis=1)[:, -top:]
        usable = scores > -np.inf
    scores = np.where(usable, scores, 0).astype(np.float64)
    return _from_sums(usable.sum(axis=1), scores.sum(axis=1), np.vecdot(scores, scores))


def _test_moments(of_tests: np.ndarray, masks: np.ndarray, top: int) -> np.ndarray:
    """(masks, T, 2). With the enrolled speakers in the cohort, every model has a mask of its own."""
    if not top:
        weights, values = masks.astype(np.float64), of_tests.T.astype(np.float64)
        return _from_sums(masks.sum(axis=1, keepdims=True), weights @ values, weights @ values**2)
    if len(masks) == 1:
        return moments(of_tests, np.broadcast_to(masks, of_tests.shape), top)[None]
    order = np.argsort(-of_tests, axis=1)
    ranked, result = np.take_along_axis(of_tests, order, axis=1), np.empty((len(masks), len(of_tests), 2))
    for mask, own in zip(masks, result, strict=True):
        reach = top + np.count_nonzero(~mask)  # the best usable members lie no further down
        usable = mask[order[:, :reach]]
        own[:] = moments(ranked[:, :reach], usable & (usable.cumsum(axis=1) <= top))
    return result


def _distinct_rows(usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if usable.all():
        return usable[:1], np.zeros(len(usable), int)
    _, firsts, kinds = np.unique(np.packbits(usable, axis=1), axis=0, return_index=True, return_inverse=True)
    return usable[firsts], kinds.ravel()


def _from_sums(counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    means = sums / counts
    variances = squares / counts - means**2
    is_flat = variances <= 1e-14 * means**2  # a side that scores the same against all
    return np.stack([means, np.sqrt(np.where(is_flat, 1, variances))], axis=-1)


def _standardised(scores: np.ndarray, by: np.ndarray) -> np.ndarray:
    return (scores - by[..., 0]) / by[..., 1]

"""Error curves under a bootstrap over speakers. Systems that are given the same draws can be compared in pairs."""

import numpy as np
from scipy import sparse

_MOST_THRESHOLDS = 400
_DRAWS_A_BLOCK = 100


def draw_speakers(num_speakers: int, num_draws: int = 1000, seed: int = 0) -> np.ndarray:
    """(draws, speakers): how often each draw, made with replacement, holds each speaker."""
    shares = np.full(num_speakers, 1 / num_speakers)
    return np.random.default_rng(seed).multinomial(num_speakers, shares, num_draws).astype(np.float32)


def resampled_curves(
    scores: np.ndarray, is_target: np.ndarray, claimed: np.ndarray, speaking: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Miss and false-alarm rates (draws, points). `claimed` and `speaking` give each trial's two speakers.

    A target counts as often as its speaker is drawn, and a nontarget as often as the pair of its speakers.
    """
    targets = np.sort(scores[is_target])
    thresholds = np.unique(targets[:: 1 + len(targets) // _MOST_THRESHOLDS])
    bins = thresholds.searchsorted(scores, "left") + thresholds.searchsorted(scores, "right")  # odd: on a threshold
    rates = []
    for own in (is_target, ~is_target):
        pairs, rows = np.unique(claimed[own] * draws.shape[1] + speaking[own], return_inverse=True)
        first, second = np.divmod(pairs, draws.shape[1])
        counts = sparse.csr_array(
            (np.ones(len(rows), np.float32), (bins[own], rows)), (2 * len(thresholds) + 1, len(pairs))
        )
        blocks = np.array_split(draws.T, 1 + len(draws) // _DRAWS_A_BLOCK, axis=1)
        below = np.hstack(
            [counts @ (b[first] * np.where((first == second)[:, None], 1, b[second])) for b in blocks]
        ).cumsum(axis=0, dtype=np.float64)
        # A draw that holds no such trial says nothing, so it gets the average curve.
        below[:, below[-1] == 0] = below.mean(axis=1, keepdims=True)
        rates.append(np.vstack([np.zeros(len(draws)), below / below[-1]]).T)
    return rates[0], 1 - rates[1]


def interval(samples: np.ndarray) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)

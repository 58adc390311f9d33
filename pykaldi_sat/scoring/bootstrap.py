"""A bootstrap over speakers. Systems that are given the same draws can be compared in pairs."""

import numpy as np
from scipy import sparse

from pykaldi_sat.scoring.metrics import Curve

_MOST_THRESHOLDS = 400
_MOST_GROUPS = 300  # more speakers are drawn in groups: that keeps the variance, and bounds the number of pairs
_DRAWS_A_BLOCK = 100


def draw_speakers(num_speakers: int, num_draws: int = 1000, seed: int = 0) -> np.ndarray:
    """(draws, G): how often each draw, made with replacement, holds each group. Speaker s is in group s mod G."""
    groups = min(num_speakers, _MOST_GROUPS)
    return np.random.default_rng(seed).multinomial(groups, np.full(groups, 1 / groups), num_draws).astype(np.float32)


class Resampled:
    """Trials of one kind under the draws. `claimed` and `speaking` (N,) give each trial's two speakers.

    A trial counts as often as the pair of its speakers is drawn, or as its one speaker if they are the same.
    """

    def __init__(self, claimed: np.ndarray, speaking: np.ndarray, draws: np.ndarray) -> None:
        groups = draws.shape[1]
        claimed, speaking = claimed % groups, speaking % groups
        codes = np.minimum(claimed, speaking) * groups + np.maximum(claimed, speaking)
        occurs = np.bincount(codes) > 0
        self._pair_of_trial = (occurs.cumsum(dtype=np.int32) - 1)[codes]
        self._first, self._second = np.divmod(np.flatnonzero(occurs), groups)
        self._draws = draws

    def shares(self, bins: np.ndarray, num_bins: int) -> np.ndarray:
        """(draws, num_bins): the share of the trials that lies in each bin or a lower one."""
        entries = np.ones(len(bins), np.float32), (bins, self._pair_of_trial)
        below = self._sums(sparse.csr_array(entries, (num_bins, len(self._first)))).cumsum(axis=1)
        return below / below[:, -1:]

    def means(self, *values: np.ndarray) -> np.ndarray:
        """(len(values), draws): the mean of each array (N,) over the trials."""
        by_pair = [np.bincount(self._pair_of_trial, own) for own in (*values, None)]
        sums = self._sums(np.array(by_pair, np.float32)).T
        return sums[:-1] / sums[-1]

    def _sums(self, by_pair: np.ndarray) -> np.ndarray:
        """(draws, K) from (K, pairs). A draw that holds no trial says nothing, so it gets the average."""
        blocks = np.array_split(self._draws.T, 1 + len(self._draws) // _DRAWS_A_BLOCK, axis=1)
        alone = (self._first == self._second)[:, None]
        parts = [(by_pair @ (b[self._first] * np.where(alone, 1, b[self._second]))).T for b in blocks]
        sums = np.concatenate(parts, dtype=np.float64)
        sums[~sums.any(axis=1)] = sums.mean(axis=0)
        return sums


def resampled_curve(scores: np.ndarray, is_target: np.ndarray, targets: Resampled, nontargets: Resampled) -> Curve:
    """The ROC of each draw, at up to 400 of the targets' scores."""
    ranked = np.sort(scores[is_target])
    thresholds = np.unique(ranked[:: 1 + len(ranked) // _MOST_THRESHOLDS])
    # The bins lie below the first threshold, on it, between it and the next, and so on.
    edges = np.column_stack([thresholds, np.nextafter(thresholds, np.inf)]).ravel()
    misses, rejected = (
        np.pad(kind.shares(edges.searchsorted(scores[own], "right"), len(edges) + 1), ((0, 0), (1, 0)))
        for kind, own in ((targets, is_target), (nontargets, ~is_target))
    )
    return Curve(misses, 1 - rejected, np.r_[thresholds, np.nextafter(scores.max(), np.inf)])


def interval(samples: np.ndarray) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)

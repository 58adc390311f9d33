"""Short segments within a session, each with within-session factors of its own (Vogt et al., section 3).

A segmentation gives every frame of an utterance, voiced or not, a label that never falls.
"""

import numpy as np

_CHANGE_FRAMES = 3  # compared on each side of a candidate boundary; also the shortest unit


def fixed_length_labels(voiced: np.ndarray, length: int) -> np.ndarray:
    """Regular intervals of active speech."""
    return (voiced.cumsum() - 1) // length


def labels_from_boundaries(boundaries: np.ndarray, num_frames: int) -> np.ndarray:
    """`boundaries` are the sorted frames at which a unit begins."""
    return np.searchsorted(boundaries, np.arange(num_frames), side="right")


def spectral_boundaries(features: np.ndarray) -> np.ndarray:
    """The frames at which the cepstra (T, D) change more than anywhere nearby: phone-like units, no recogniser."""
    span = _CHANGE_FRAMES
    if len(features) <= 2 * span:
        return np.zeros(0, int)
    sums = sum(features[k : len(features) - span + 1 + k] for k in range(span))
    steps = np.asarray(sums)[span:] - np.asarray(sums)[:-span]  # row t compares the frames around t + span
    change = np.vecdot(steps, steps)
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(change, span), 2 * span + 1).max(axis=1)
    return span + np.flatnonzero((change == nearby) & (change > np.median(change)))

"""Digital silence: frames whose samples are all alike, as padding, muting and lost packets leave them.

Their log energy is a floor far below any room's, so a few of them would drag every mean and threshold down.
"""

import numpy as np

_LOG_ENERGY = -5.0  # of a frame whose samples vary by under a hundredth of the least 16-bit step
_ROUNDING = 1e-3
_FEWEST_CEPSTRA = 4  # fewer could vanish by chance
_OVERLAP = 2  # frames on each side that are partly silent


def digital_silence(features: np.ndarray) -> np.ndarray:
    """Which frames (T,) of raw cepstra (T, D), ours or Kaldi's, are digitally silent or reach into such silence.

    Silent frames show two of three signs: no energy, a flat spectrum, and no change from a neighbour. An energy
    floor and LPC cepstra hide the first, compression and mean subtraction the second, and Kaldi's dither all three.
    """
    silent = np.zeros(len(features), bool)
    if features.shape[1] < 2:
        return silent
    suspects = np.flatnonzero((features[:, 0] < _LOG_ENERGY) | (abs(features[:, 1]) < _ROUNDING))
    if not len(suspects):
        return silent
    own = features[suspects]
    is_empty = own[:, 0] < _LOG_ENERGY
    is_flat = (abs(own[:, 1:-1]) < _ROUNDING).all(axis=1) & (own.shape[1] - 2 >= _FEWEST_CEPSTRA)  # C0 may be last
    repeats = (abs(np.diff(own, axis=0)) < _ROUNDING).all(axis=1) & (np.diff(suspects) == 1)
    is_steady = np.r_[repeats, False] | np.r_[False, repeats]
    silent[suspects] = np.sum([is_empty, is_flat, is_steady], axis=0) >= 2
    return np.convolve(silent, np.ones(2 * _OVERLAP + 1, bool))[_OVERLAP:-_OVERLAP]

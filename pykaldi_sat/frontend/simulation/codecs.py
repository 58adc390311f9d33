"""What coding and cheap electronics do to a signal. Each takes float32 samples and a harshness from 0 to 1."""

import numpy as np

_BLOCK, _BAND = 256, 16  # samples of a transform, and coefficients that share a step


def companded(samples: np.ndarray, harshness: float) -> np.ndarray:
    """Logarithmic quantisation as on a telephone line, to between 8 and 6 bits."""
    scale, steps = 255 / float(abs(samples).max()), 2 ** (7 - 2 * harshness) / float(np.log(256))
    levels = np.rint(np.log1p(abs(samples) * scale) * steps)
    return np.copysign(np.expm1(levels / steps) / scale, samples)


def saturated(samples: np.ndarray, harshness: float) -> np.ndarray:
    """An amplifier that is driven too hard."""
    limit = float(samples.std()) * (8 - 6 * harshness)
    return limit * np.tanh(samples / limit)


def transform_coded(samples: np.ndarray, harshness: float) -> np.ndarray:
    """As MP3 or Opus at a low rate: noise that follows the spectrum, and holes where it is weak."""
    from scipy import fft

    window = np.sin(np.pi * (np.arange(2 * _BLOCK, dtype=np.float32) + 0.5) / (2 * _BLOCK))
    halves = np.pad(samples, (_BLOCK, 2 * _BLOCK - len(samples) % _BLOCK)).reshape(-1, _BLOCK)
    bands = fft.dct(np.hstack([halves[:-1], halves[1:]]) * window).reshape(len(halves) - 1, -1, _BAND)
    power = np.vecdot(bands, bands)[..., None] / _BAND
    steps = np.sqrt(power + 1e-3 * harshness * power.mean(axis=1, keepdims=True) + 1e-20) * (0.4 + 1.6 * harshness)
    blocks = fft.idct((np.rint(bands / steps) * steps).reshape(len(bands), -1)) * window
    return (blocks[1:, :_BLOCK] + blocks[:-1, _BLOCK:]).ravel()[: len(samples)]


def gated(samples: np.ndarray, harshness: float) -> np.ndarray:
    """A noise gate, which turns the quiet stretches down."""
    blocks = np.pad(samples, (0, -len(samples) % _BLOCK)).reshape(-1, _BLOCK)
    power = np.vecdot(blocks, blocks)
    gains = 0.05 + 0.95 * power / (power + power.mean() * 10 ** (1.5 * harshness - 3))
    return samples * np.interp(np.arange(len(samples)) / _BLOCK - 0.5, np.arange(len(gains)), gains).astype(np.float32)


CODECS = (companded, saturated, transform_coded, transform_coded, gated)  # as often as each is drawn

"""Random impulse responses of rooms, microphones and lines, and fast convolution with them."""

import numpy as np

_FILTER_SECONDS = 0.032


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def convolve(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The first len(samples) values of the convolution, by overlap and add in float32."""
    from scipy import fft  # slow to import; several times as fast as NumPy's on many rows

    size = max(4096, 1 << (3 * len(response)).bit_length())
    step = size - len(response)
    blocks = np.pad(samples.astype(np.float32), (0, step - len(samples) % step)).reshape(-1, step)
    spectra = fft.rfft(blocks, size)
    spectra *= fft.rfft(response.astype(np.float32), size)
    filtered = fft.irfft(spectra, size)
    filtered[1:, : size - step] += filtered[:-1, step:]
    return filtered[:, :step].ravel()[: len(samples)]


def room(rng: np.random.Generator, rate: int) -> np.ndarray:
    """The direct sound, a few early reflections, and a diffuse tail whose high frequencies die sooner."""
    reverberation = log_uniform(rng, 0.15, 1.1)  # seconds to fall by 60 dB
    times = np.arange(int(0.8 * reverberation * rate)) / rate
    noise, hertz = np.fft.rfft(rng.standard_normal(len(times))), np.fft.rfftfreq(len(times), 1 / rate)
    lows = 1 / (1 + (hertz / log_uniform(rng, 700, 4000)) ** 2)
    parts = ((lows, reverberation), (1 - lows, reverberation * rng.uniform(0.4, 1)))
    tail = np.sum([np.fft.irfft(noise * share, len(times)) * 1e-3 ** (times / own) for share, own in parts], axis=0)
    tail *= np.clip((times - rng.uniform(0.001, 0.01)) / log_uniform(rng, 0.001, 0.03), 0, 1)
    tail /= np.linalg.norm(tail)
    delays = rng.integers(rate // 2000, rate // 25, rng.integers(2, 12))
    tail[delays] += rng.uniform(0, 0.3) * rng.standard_normal(len(delays))
    tail[0] = np.linalg.norm(tail) * 10 ** (rng.uniform(-12, 10) / 20)  # the ratio of direct to reverberant sound
    return tail


def filter_frequencies(rate: int) -> np.ndarray:
    """The frequencies in Hz at which `microphone` and the band limits give their gains."""
    return np.fft.rfftfreq(2 * int(_FILTER_SECONDS * rate), 1 / rate)


def microphone(rng: np.random.Generator, hertz: np.ndarray) -> np.ndarray:
    """Gains in dB: a tilt, broad and narrow resonances, and a loss of bass."""
    octaves = np.log2((hertz + 100) / 1000)
    count = rng.integers(2, 9)
    centres, widths = rng.uniform(-2.5, 3, (count, 1)), np.exp(rng.uniform(np.log(0.08), 0, (count, 1)))
    peaks = rng.normal(0, rng.uniform(2, 6), count) @ np.exp(-0.5 * ((octaves - centres) / widths) ** 2)
    return rng.normal(0, 1.5) * octaves + peaks + band(hertz, log_uniform(rng, 20, 250), np.inf, rng.integers(1, 4))


def telephone(rng: np.random.Generator, hertz: np.ndarray) -> np.ndarray:
    """Gains in dB of a line that is sampled at 8 kHz."""
    gains = band(hertz, rng.uniform(150, 400), rng.uniform(3000, 3900), rng.integers(3, 20))
    return gains + band(hertz, 0, 3900, 60)


def low_pass(rng: np.random.Generator, hertz: np.ndarray) -> np.ndarray:
    """Gains in dB of a device or a codec that drops the top of the band."""
    return band(hertz, 0, hertz[-1] * rng.uniform(0.45, 0.95), int(log_uniform(rng, 3, 60)))


def band(hertz: np.ndarray, low: float, high: float, order: int | np.integer) -> np.ndarray:
    """Gains in dB of Butterworth edges."""
    hertz = np.maximum(hertz, 1)
    return -10 * np.log10((1 + (low / hertz) ** (2 * order)) * (1 + (hertz / high) ** (2 * order)))


def minimum_phase(gains: np.ndarray) -> np.ndarray:
    """The response with these gains in dB at `filter_frequencies`, and the least delay."""
    cepstrum = np.fft.irfft(np.maximum(gains, gains.max() - 90) * np.log(10) / 20)
    half = len(cepstrum) // 2
    cepstrum[1:half] *= 2
    cepstrum[half + 1 :] = 0
    return np.fft.irfft(np.exp(np.fft.rfft(cepstrum)))

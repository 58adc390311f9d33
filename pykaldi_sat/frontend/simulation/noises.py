"""Random noises. Each is a loop of a few seconds, which a recording enters at a point of its own."""

from collections.abc import Sequence

import numpy as np

from pykaldi_sat.frontend.simulation.responses import log_uniform

LOOP = 1 << 17  # samples


def looped(samples: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """`length` samples from a random start, going round as often as needed."""
    start = rng.integers(len(samples))
    head = samples[start : start + length]
    return np.concatenate([head, np.resize(samples[:length], length - len(head))], dtype=np.float32)


def unit_power(samples: np.ndarray) -> np.ndarray:
    samples = samples.astype(np.float32)
    return samples / np.float32(max(samples.std(), 1e-20))


def steady(rng: np.random.Generator, rate: int) -> np.ndarray:
    """From hiss to rumble, with broad humps as fans and traffic have."""
    octaves = np.log2(np.fft.rfftfreq(LOOP, 1 / rate) + log_uniform(rng, 30, 500))
    knots = np.linspace(octaves[0], octaves[-1], rng.integers(3, 14))
    gains = np.interp(octaves, knots, rng.uniform(-7, 1) * (knots - knots[0]) + rng.normal(0, 4, len(knots)))
    spectrum = rng.standard_normal(2 * len(gains), np.float32).view(np.complex64)
    return np.fft.irfft(spectrum * np.exp(gains * (np.log(10) / 20)).astype(np.float32), norm="ortho")


def fluctuating(rng: np.random.Generator, rate: int) -> np.ndarray:
    """Noise that swells and fades, as wind and passing cars do."""
    levels = np.exp(rng.normal(0, rng.uniform(0.3, 1), 2 + int(LOOP / rate * log_uniform(rng, 0.4, 8))))
    return steady(rng, rate) * np.interp(np.linspace(0, len(levels) - 1, LOOP), np.arange(len(levels)), levels)


def hum(rng: np.random.Generator, rate: int) -> np.ndarray:
    """Harmonics of the mains or of a motor, over some steady noise."""
    pitch = rng.choice([50, 60, 100, 120, log_uniform(rng, 70, 900)])
    orders = np.arange(1, min(int(rng.integers(3, 40)), rate / 2 / pitch))
    spectrum = np.zeros(LOOP // 2 + 1, np.complex64)
    strengths = rng.standard_normal(2 * len(orders)).view(complex) / orders ** rng.uniform(0, 1.5)
    spectrum[(orders * pitch * LOOP / rate).astype(int)] = strengths
    return unit_power(np.fft.irfft(spectrum, norm="ortho")) + log_uniform(rng, 0.05, 1) * unit_power(steady(rng, rate))


def clatter(rng: np.random.Generator, rate: int) -> np.ndarray:
    """Knocks and ringing notes that die away, over some steady noise."""
    noise = unit_power(steady(rng, rate))
    events = np.zeros(LOOP, np.float32)
    for start in rng.integers(0, LOOP, rng.integers(5, 40)):
        decay = log_uniform(rng, 0.005, 0.2) * rate
        steps = np.arange(min(int(4 * decay), LOOP - start), dtype=np.float32)
        note = np.sin(np.outer([1, 2, 3], steps * (2 * np.pi * log_uniform(rng, 0.01, 0.15))), dtype="f").sum(axis=0)
        sound = note if rng.random() < 0.5 else noise[: len(steps)]
        events[start : start + len(steps)] += log_uniform(rng, 0.2, 1) * sound * np.exp(-steps / decay)
    return unit_power(events) + log_uniform(rng, 0.1, 1) * noise


def babble(rng: np.random.Generator, voices: Sequence[np.ndarray]) -> np.ndarray:
    """Three to ten of `voices` at once."""
    chosen = rng.integers(len(voices), size=rng.integers(3, 11))
    return np.sum([unit_power(looped(voices[index], LOOP, rng)) for index in chosen], axis=0)

"""Drawing a channel, and passing recordings through it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pykaldi_sat.frontend.simulation import codecs, noises, responses

# The chance that a channel has each part, unless the parts are named.
KINDS = {"room": 0.5, "microphone": 0.75, "noise": 0.6, "telephone": 0.2, "lowpass": 0.15, "codec": 0.3}
_SNR = (3, 28)  # dB
_OWN_SHARE = 0.5  # of rooms and noises come from the user's, if there are any
_PEAK = 32767


@dataclass(frozen=True)
class Channel:
    """One place and one device. Recordings that pass through it share all but the stretch of noise that they meet."""

    response: np.ndarray  # of the room, the microphone and the line together
    noise: np.ndarray | None  # a loop of unit power, as the microphone and the line pass it
    snr: float  # dB
    hiss: np.ndarray | None  # a loop that the line adds, which drowns what its filters have turned down
    codec: Callable[[np.ndarray, float], np.ndarray] | None
    harshness: float

    def apply(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(N,) samples on the 16-bit scale to (N,) float32: in step with them, as loud, and never clipped."""
        samples = samples.astype(np.float32)
        if not samples.any():
            return samples
        heard = responses.convolve(samples, self.response) if len(self.response) > 1 else samples.copy()
        if self.noise is not None:
            heard += noises.looped(self.noise, len(heard), rng) * (_level(heard) * 10 ** (-self.snr / 20))
        if self.hiss is not None:
            heard += noises.looped(self.hiss, len(heard), rng) * _level(heard)
        if self.codec and heard.std():
            heard = self.codec(heard, self.harshness)
        heard *= min(_level(samples) / _level(heard), _PEAK / max(float(abs(heard).max()), 1e-20))
        return heard


@dataclass(frozen=True)
class Simulator:
    """Draws channels for audio at `rate` Hz. The sequences hold samples at that rate, and may load them on demand."""

    rate: int
    voices: Sequence[np.ndarray] = ()  # speech to make babble of; without it there is none
    noises: Sequence[np.ndarray] = ()  # the user's own
    rooms: Sequence[np.ndarray] = ()  # the user's own impulse responses

    def draw(self, rng: np.random.Generator, kinds: Collection[str] | None = None) -> Channel:
        """A channel with the parts that `kinds` names from KINDS, or with a random choice of at least one."""
        while kinds is None:
            kinds = [kind for kind, chance in KINDS.items() if rng.random() < chance] or None
        hertz = responses.filter_frequencies(self.rate)
        filters = {"microphone": responses.microphone, "telephone": responses.telephone, "lowpass": responses.low_pass}
        gains = [draw(rng, hertz) for kind, draw in filters.items() if kind in kinds]
        response = device = responses.minimum_phase(np.sum(gains, axis=0)) if gains else np.ones(1)
        if "room" in kinds:
            response = responses.convolve(np.pad(self._room(rng), (0, len(device))), device)
        noise = noises.unit_power(responses.convolve(self._noise(rng), device)) if "noise" in kinds else None
        codec = codecs.CODECS[rng.integers(len(codecs.CODECS))] if "codec" in kinds else None
        hiss = self._hiss(rng, "telephone" in kinds) if {"telephone", "lowpass"} & {*kinds} else None
        return Channel(response, noise, rng.uniform(*_SNR), hiss, codec, rng.random())

    def _hiss(self, rng: np.random.Generator, is_telephone: bool) -> np.ndarray:
        """Relative to the signal: what 16 bits leave everywhere, and the far louder hiss of a line in its own band."""
        floor, line = rng.standard_normal((2, noises.LOOP // 4), np.float32)
        hiss = floor * 10 ** (-rng.uniform(55, 80) / 20)
        if is_telephone:
            band = responses.minimum_phase(responses.band(responses.filter_frequencies(self.rate), 0, 3850, 60))
            hiss += responses.convolve(line, band) * 10 ** (-rng.uniform(28, 50) / 20)
        return hiss

    def _room(self, rng: np.random.Generator) -> np.ndarray:
        if len(self.rooms) and rng.random() < _OWN_SHARE:
            own = noises.unit_power(self.rooms[int(rng.integers(len(self.rooms)))])
            return own[abs(own).argmax() :][: 2 * self.rate]  # from the direct sound on, so that nothing is delayed
        return responses.room(rng, self.rate)

    def _noise(self, rng: np.random.Generator) -> np.ndarray:
        if len(self.noises) and rng.random() < _OWN_SHARE:
            return noises.looped(self.noises[int(rng.integers(len(self.noises)))], 4 * noises.LOOP, rng)
        if len(self.voices) and rng.random() < 0.25:
            return noises.babble(rng, self.voices)
        makers = (noises.steady, noises.steady, noises.steady, noises.fluctuating, noises.hum, noises.clatter)
        return makers[rng.integers(len(makers))](rng, self.rate)


def _level(samples: np.ndarray) -> float:
    return max(float(np.sqrt(samples @ samples / len(samples))), 1e-20)

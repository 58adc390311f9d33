"""Half precision for the statistics and models in a speakers folder."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from io import BytesIO

import numpy as np

_SHIFT = " shift"  # ends the name of an array's power of two
_HALF_EXPONENT = 15
_TINY = 1e-30  # keeps the scale within single precision


@dataclass(frozen=True)
class Precision:
    """The components in `halved` are stored in half precision, and the others exactly."""

    halved: Collection[str] = ()

    def pack(self, arrays: Mapping[str, np.ndarray]) -> bytes:
        """A recording's arrays as an npz."""
        stream = BytesIO()
        np.savez(stream, **self._halve(arrays))  # type: ignore[arg-type]
        return stream.getvalue()

    def unpack(self, content: bytes) -> dict[str, np.ndarray]:
        return self._restore(dict(np.load(BytesIO(content))))

    def rounded(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The arrays as they would come back from a folder."""
        return self._restore(self._halve(arrays))

    def stored_type(self, model_type: np.dtype) -> np.dtype:
        """Of a speaker's record."""

        def halve(part: np.dtype) -> list:
            return [(name, ("<f2", part[name].shape) if name == "row" else part[name]) for name in part.names or ()]

        parts = {name: model_type[name] for name in model_type.names or ()}
        return np.dtype([(name, halve(part) if name in self.halved else part) for name, part in parts.items()])

    def _halve(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Half precision has little range, so an array is first scaled by a power of two."""
        stored = dict(arrays)
        for name in self.halved:
            stored[name + _SHIFT] = shift = np.frexp(abs(arrays[name]).max(initial=_TINY))[1] - _HALF_EXPONENT
            stored[name] = (arrays[name] * _power_of_two(-shift)).astype(np.float16)
        return stored

    def _restore(self, stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        for name in self.halved:
            stored[name] = stored[name].astype(np.float32) * _power_of_two(stored.pop(name + _SHIFT))
        return stored


def _power_of_two(exponent: np.ndarray) -> np.ndarray:
    """A product with it is twenty times as fast as `np.ldexp` on a whole array."""
    return np.ldexp(np.float32(1), exponent)

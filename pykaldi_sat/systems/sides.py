"""The two sides of a trial: a speaker or a test, as sessions of recordings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from pykaldi_sat.jobs.shards import batched
from pykaldi_sat.kaldi.data_dir import Unit
from pykaldi_sat.store.speakers import Recording, Side
from pykaldi_sat.systems.family import Sessions

Source = Callable[[Sequence[Unit]], Iterator[Side]]  # the side of each unit of one data directory

_BATCH_BYTES = 1 << 24
_BATCH_SIDES = 256


def frames_in(side: Side) -> int:
    return sum(recording.frames for session in side for recording in session)


def sessions_of(component: str, sides: Sequence[Side]) -> list[Sessions]:
    """One component's share of the statistics."""
    return [[[recording.arrays[component] for recording in session] for session in side] for side in sides]


def as_sides(units: Iterable[Unit], recordings: Iterator[Recording]) -> Iterator[Side]:
    """Deals out one recording for each utterance of the units, and drops those without speech."""
    for unit in units:
        sessions = ([own for own in islice(recordings, len(keys)) if own.frames] for keys in unit.sessions.values())
        yield list(filter(None, sessions))


def joined(known: Side, added: Side) -> Side:
    """All sessions of both. A recording counts once, and sessions that share one are the same session."""
    sessions = [list(session) for session in known]
    homes = {recording.digest: session for session in sessions for recording in session}
    for session in added:
        home = next((homes[recording.digest] for recording in session if recording.digest in homes), None)
        if home is None:
            sessions.append(home := [])
        for recording in session:
            if recording.digest not in homes:
                homes[recording.digest] = home
                home.append(recording)
    return sessions


def side_batches[Key](sides: Iterable[tuple[Key, Side]]) -> Iterator[list[tuple[Key, Side]]]:
    """Batches that are large enough for fast products, and small in memory."""

    def size(item: tuple[Key, Side]) -> int:
        return sum(values.nbytes for session in item[1] for own in session for values in own.arrays.values())

    return batched(sides, size, _BATCH_BYTES, _BATCH_SIDES)

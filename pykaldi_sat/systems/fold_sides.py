"""The models and tests of calibration: stretches of held-out sessions, as recorded and through simulated channels.

In each round the speakers are paired anew, and all sessions of a pair pass through one channel, so impostors share it.
Each way of hearing yields the sides of one speaker at a time.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from pykaldi_sat.corpus.analysis import analyse
from pykaldi_sat.corpus.augmentation import Sources, joined_audio, spread
from pykaldi_sat.corpus.features import AudioReader
from pykaldi_sat.corpus.frames import Speech
from pykaldi_sat.corpus.front_ends import frame_seconds
from pykaldi_sat.corpus.speech_reader import read_speech
from pykaldi_sat.jobs.shards import Shard, with_progress
from pykaldi_sat.kaldi.data_dir import DataDir, Unit
from pykaldi_sat.store.speakers import Recording, Side
from pykaldi_sat.systems.system import System

AS_RECORDED = ""
_SECONDS = (1, 2, 10, 1, 20, 4, 10, 0.5, 40, 120)  # of the stretches of each session as recorded
_ROUNDS = (  # in turn: the parts of the channels, or None for a random choice, and the seconds of the stretches
    (None, (10, 1)),
    (("room", "microphone", "noise"), (10, 2)),
    (("telephone",), (10, 1)),
    (("noise",), (8, 1)),
    (None, (20, 3)),
    (("room",), (24, 8, 1)),
    (("microphone",), (10, 1, 1)),
    (None, (40, 4, 2)),
)
_MOST_UTTERANCES = 10  # of a session, where they cannot be cut
_POOLED_SECONDS = (
    10  # stretches of this length or more, but for the longest, are also joined into models of several sessions
)


@dataclass(frozen=True)
class FoldSide:
    speaker: str
    sessions: frozenset[str]
    channels: frozenset[str]
    seconds: float
    side: Side


def hear_audio(
    system: System, data: DataDir, units: Sequence[Unit], rounds: int, sources: Sources, shard: Shard
) -> Iterator[list[FoldSide]]:
    """Each speaker passes through one channel in each of the `rounds`."""
    rate = max(own.rate for own in system.analyses.values())
    reader, simulator = AudioReader(data), sources.simulator(data, rate)
    pairings = [_pairing(data, units, sources.generator("pairs", number)) for number in range(rounds)]
    for unit in with_progress(shard.of(sorted(units, key=lambda own: len(own.sessions)))):  # evens out the jobs
        plan, channels, sides = [(AS_RECORDED, seconds) for seconds in _SECONDS], {}, []
        for number, (pairing, (kinds, lengths)) in enumerate(zip(pairings, cycle(_ROUNDS))):
            name = f"{pairing[unit.speaker]} {number}"
            channels[name] = simulator.draw(sources.generator("fold", name), kinds)
            plan += [(name, seconds) for seconds in lengths]
        for session, keys in unit.sessions.items():
            samples = joined_audio(map(reader.read, keys), rate, max(_SECONDS))
            rng, stretches = sources.generator("fold", session), []
            for (name, seconds), place in zip(plan, rng.permutation(len(plan)).tolist(), strict=True):
                size = min(round(seconds * rate), len(samples))
                stretches.append((name, spread(len(samples), size, place, len(plan))))
            signals = {  # the long stretches of a short session are all the same
                (name, part): channels[name].apply(samples[part], rng) if name else samples[part]
                for name, part in dict.fromkeys(stretches)
            }
            speeches = (("", analyse(own, rate, system.analyses, session)) for own in signals.values())
            heard = dict(zip(signals, system.hear(speeches), strict=True))
            for (name, seconds), stretch in zip(plan, stretches, strict=True):
                sides += _sides(unit, session, name, seconds, [heard[stretch]])
        yield [*sides, *_pooled(sides)]


def _pairing(data: DataDir, units: Sequence[Unit], rng: np.random.Generator) -> dict[str, str]:
    """Names each speaker's pair, which is of one sex where that is possible."""
    shuffled = [units[place].speaker for place in rng.permutation(len(units)).tolist()]
    order = sorted(shuffled, key=lambda name: data.sexes.get(name, ""))
    return {name: order[place - place % 2] for place, name in enumerate(order)}


def hear_tables(system: System, data: DataDir, units: Sequence[Unit], shard: Shard) -> Iterator[list[FoldSide]]:
    """Where a component takes features that were made elsewhere, nothing can be simulated."""
    units = shard.of(units)
    specs = {name: part.scorer.spec for name, part in system.components.items()}
    speeches = read_speech(data, [key for unit in units for key in unit.utterances], system.analyses, specs)
    second = round(1 / frame_seconds(data.path))
    for unit in with_progress(units):
        sides = []
        for session, keys in unit.sessions.items():
            own = [next(speeches)[1] for _ in keys]
            lengths = np.array([len(next(iter(parts.values())).voiced) for parts in own])
            for number, seconds in enumerate(_SECONDS):
                stretch = spread(int(lengths.sum()), round(seconds * second), number, len(_SECONDS))
                edges = (np.array([[stretch.start], [stretch.stop]]) - lengths.cumsum() + lengths).clip(0, lengths)
                pieces = [("", _part(parts, *ends)) for parts, ends in zip(own, edges.T, strict=True) if np.ptp(ends)]
                sides += _sides(unit, session, AS_RECORDED, seconds, list(system.hear(pieces)))
        yield [*sides, *_pooled(sides)]


def hear_utterances(system: System, data: DataDir, units: Sequence[Unit], shard: Shard) -> Iterator[list[FoldSide]]:
    """A ready vector stands for a whole utterance, so none is cut. The sides are utterances, and their sessions."""
    units = shard.of(units)
    firsts = [Unit(u.speaker, {name: keys[:_MOST_UTTERANCES] for name, keys in u.sessions.items()}) for u in units]
    specs = {name: part.scorer.spec for name, part in system.components.items()}
    recordings = system.hear(read_speech(data, [key for u in firsts for key in u.utterances], system.analyses, specs))
    for unit in with_progress(firsts):
        sides = []
        for session, keys in unit.sessions.items():
            own = [next(recordings) for _ in keys]
            for joined in [[one] for one in own] + [own] * (len(own) > 1):
                # All count as long, since these data may have no longer ones to enrol on.
                sides += _sides(unit, session, AS_RECORDED, _POOLED_SECONDS, joined)
        yield [*sides, *_pooled(sides)]


def _sides(unit: Unit, session: str, channel: str, seconds: float, recordings: Sequence[Recording]) -> list[FoldSide]:
    """One, or none without speech."""
    spoken = [own for own in recordings if own.frames]
    return [FoldSide(unit.speaker, frozenset([session]), frozenset([channel]), seconds, [spoken])] if spoken else []


def _pooled(sides: Sequence[FoldSide]) -> Iterator[FoldSide]:
    """Models of all sessions of a speaker but one: as recorded, in one channel, and with a channel for each session."""
    by_session: dict[frozenset[str], list[FoldSide]] = {}
    for own in sides:
        if _POOLED_SECONDS <= own.seconds < max(_SECONDS):
            by_session.setdefault(own.sessions, []).append(own)
    for left_out in by_session if len(by_session) > 2 else ():
        others = [own for session, own in by_session.items() if session != left_out]
        for first, step in ((1, 0), (-1, 0), (-1, -2), (-2, -1)):
            parts = [own[(first + step * number) % len(own)] for number, own in enumerate(others)]
            yield FoldSide(
                parts[0].speaker,
                frozenset().union(*(own.sessions for own in parts)),
                frozenset().union(*(own.channels for own in parts)),
                sum(own.seconds for own in parts),
                [session for own in parts for session in own.side],
            )


def _part(speeches: Mapping[str, Speech], first: int, end: int) -> dict[str, Speech]:
    """Frames are counted as the first component does, since front ends may differ in their rate."""
    length, parts = len(next(iter(speeches.values())).voiced), {}
    for name, speech in speeches.items():
        rows = slice(first * len(speech.voiced) // length, -(-end * len(speech.voiced) // length))
        parts[name] = replace(speech, features=speech.features[rows], voiced=speech.voiced[rows], sound=None)
    return parts

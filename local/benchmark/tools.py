"""The benchmark's arithmetic: checks that both sides agree, our EM pass, generated inputs and the report.

usage: tools.py <function> <argument>...
"""

import ctypes
import sys
import time
from collections import defaultdict
from itertools import islice, product
from pathlib import Path
from statistics import fmean, median

import numpy as np
from threadpoolctl import threadpool_info

from pykaldi_sat.api import System
from pykaldi_sat.corpus.copies import copy_data
from pykaldi_sat.corpus.features import read_recording
from pykaldi_sat.corpus.frames import FrameReader
from pykaldi_sat.corpus.rates import working_rate
from pykaldi_sat.corpus.simulated_features import signals_with_copies
from pykaldi_sat.errors import require
from pykaldi_sat.experiments.protocol import Clip, write_clips, write_recording
from pykaldi_sat.experiments.results import table
from pykaldi_sat.experiments.summary import MEANS
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.posteriors import align
from pykaldi_sat.jfa import training
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jobs.shards import Shard, batched
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import decoding
from pykaldi_sat.kaldi.gmm_files import decode_moments
from pykaldi_sat.kaldi.tables import Script, read_table
from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.kaldi.trials import read_score_file, read_scores, read_trials
from pykaldi_sat.scoring.metrics import Detection
from pykaldi_sat.store.model_dir import BACKGROUND_KIND, read_final_hmm, read_ubm
from pykaldi_sat.systems.definitions import Catalogue


def _agree(what: str, gap: float, tolerance: float) -> None:
    require(gap <= tolerance, f"{what} differ from Kaldi's by {gap:.2g}")
    print(f"- {what} differ from Kaldi's by {gap:.1g}.")


def check_features(ours: str, theirs: str) -> None:
    for name, what, tolerance in (
        ("feats.ark", "MFCCs, on average,", 1e-3),
        ("vad.ark", "VAD decisions, as a share,", 1e-4),
    ):
        expected = dict(read_table(f"ark:{theirs}/{name}"))
        gaps = [abs(own - expected[key]).mean() for key, own in read_table(f"ark:{ours}/{name}") if key in expected]
        _agree(what, fmean(gaps), tolerance)


def check_statistics(ours: str, theirs: str) -> None:
    with decoding(Path(theirs)) as decoder:
        expected = decode_moments(decoder)
    total = np.asarray(sum(own.astype(float) for _, own in read_table(ours)))
    _agree("Pruned counts, as a share,", abs(total[:, 0] - expected.counts).sum() / expected.counts.sum(), 0.02)


def check_scores(ours: str, theirs: str) -> None:
    expected = read_score_file(Path(theirs))
    _agree("Compact-model scores, at most,", abs(read_scores(Path(ours), expected) - expected.values).max(), 1e-2)


def compare_ubms(data_path: str, *directories: str) -> None:
    data, values = DataDir(Path(data_path)), []
    for directory in directories:
        ubm, info = read_ubm(Path(directory), data, BACKGROUND_KIND)
        frames = (utterance.frames for utterance in FrameReader(data, info.features).read(data.utterances))
        likelihoods = [align(ubm, np.concatenate(batch), 1e-6)[1] for batch in batched(frames, len, 1 << 14)]
        values.append(np.concatenate(likelihoods).mean(dtype=float))
    print(f"- Log likelihood of {data.path.name}: {values[0]:.3f} under our UBM, {values[1]:.3f} under Kaldi's.")


def mean_eers(name: str, protocol: str, system: str) -> None:
    def eer(condition: str) -> float:
        trials = read_trials(Path(protocol, "trials", condition))
        return 100 * Detection.of(read_scores(Path(system, condition, "scores"), trials), trials.is_target).eer

    conditions = read_map(Path(protocol, "conditions")).keys()
    means = [f"{mean} {fmean(map(eer, own)):.2f}%" for mean, own in MEANS.items() if conditions >= set(own)]
    print(f"- EER of {name}: {', '.join(means)}.")


def describe_sizes(exp: str, system: str) -> None:
    sizes = [sum(path.lstat().st_size for path in Path(folder).rglob("*")) / 1e6 for folder in (exp, system)]
    print(f"- The experiment takes {sizes[0]:.0f} MB after best, of which the system folder is {sizes[1]:.0f} MB.")


def describe_blas(kaldis: str) -> None:
    """The library that each side loads, and the kernel that it chose on this processor."""
    ours = threadpool_info()
    if kaldis:
        ctypes.CDLL(kaldis)
    for side, libraries in (("Our", ours), ("Kaldi's", [own for own in threadpool_info() if own not in ours])):
        blas = (own for own in libraries if own["user_api"] == "blas")
        names = {
            f"{own['internal_api']} {own['version']} ({own.get('architecture', 'no kernel named')})" for own in blas
        }
        print(f"- {side} BLAS: {', '.join(sorted(names)) or 'not found apart from ours'}.")


def answer(question: str, system: str, speakers_path: str, *tests: str) -> None:
    """Prints the median seconds to verify or identify one test. The first loads the speakers, and does not count."""
    speakers, seconds = System.load(system).speakers(speakers_path), []
    name = next(iter(speakers.sessions))
    for test in tests:
        start = time.perf_counter()
        _ = speakers.verify(name, test) if question == "verify" else speakers.identify(test, top=10)
        seconds.append(time.perf_counter() - start)
    print(f"{median(seconds[1:]):f}")


def export_sessions(ubm_dir: str, data: str, stats: str, output: str) -> None:
    """Only speakers with several sessions: we would skip the others for U, and bob.learn.em would not."""
    ubm, script = read_final_hmm(Path(ubm_dir)).emissions, Script(stats)
    units = [unit for unit in DataDir(Path(data)).units("speaker").values() if len(unit.sessions) > 1]
    sessions = [sum(script[key] for key in keys) for unit in units for keys in unit.sessions.values()]
    sizes = [len(unit.sessions) for unit in units]
    np.savez(
        output, weights=ubm.weights, means=ubm.means, variances=ubm.variances, sessions=np.array(sessions), sizes=sizes
    )


def em_pass(exported: str) -> None:
    """All speakers train d too, as they do in bob.learn.em."""
    inputs = dict(np.load(exported))
    start, sizes = time.perf_counter(), inputs["sizes"]
    jfa = Jfa.map_adaptation(DiagGmm(inputs["weights"], inputs["means"], inputs["variances"]), 8)
    stats = Stats.whitened(jfa.ubm, inputs["sessions"], sizes.sum())
    training.train(
        jfa, training.Ranks(speaker_rank=50, session_rank=50), stats, sizes, 1, ["speaker", "session", "residual"]
    )
    print(f"{time.perf_counter() - start:f}")


def write_tests(data: str, target: str) -> None:
    """The first ten seconds of 21 recordings."""
    for number, entry in enumerate(islice(read_map(Path(data, "wav.scp")).values(), 21)):
        samples, rate = read_recording(entry, entry)
        write_recording(Path(target), f"{number:02d}", samples[: 10 * rate].astype(np.int16), rate)


def write_crowd(data_path: str, count: str, target: str) -> None:
    """So many speakers, each of them two seconds of the data."""
    data, clips = DataDir(Path(data_path)), list[Clip]()
    for key, segment in data.segments.items():
        for start in np.arange(segment.start, segment.end - 2, 1.5).tolist():
            name = f"{len(clips):06d}"
            clips.append(Clip(name, name, name, key, segment.recording, start, start + 2))
    write_clips(Path(target), clips[: int(count)], data.optional_map("wav.scp"), {})
    require(len(clips) >= int(count), f"{data.path} has too little audio for {count} speakers")


def write_tenth(data_path: str, target: str) -> None:
    """Every tenth speaker in the order of their numbers of sessions, so that the mix stays."""
    data = DataDir(Path(data_path))
    units = sorted(data.units("speaker").values(), key=lambda unit: -len(unit.sessions))[::10]
    copy_data(data, Path(target), [key for unit in units for key in unit.utterances])


def write_tenfold(data_path: str, target: str) -> None:
    """The data ten times over, as if of other speakers."""
    data = DataDir(Path(data_path))
    clips = []
    for n, (key, own) in product(range(10), data.segments.items()):
        speaker, session = f"{n}-{data.utt2spk[key]}", f"{n}-{data.utt2session[key]}"
        clips.append(Clip(f"{n}-{key}", speaker, speaker, session, own.recording, own.start, own.end))
    sexes = {f"{n}-{speaker}": sex for n in range(10) for speaker, sex in data.sexes.items()}
    write_clips(Path(target), clips, data.optional_map("wav.scp"), sexes)


def write_copies(data_path: str, target_path: str) -> None:
    """The background with the very copies that `best` trains on, as audio for Kaldi."""
    data, target = DataDir(Path(data_path)), Path(target_path)
    settings, audio = next(iter(Catalogue().define("best").components.values())), data.optional_map("wav.scp")
    clips = {
        key: Clip(key, data.utt2spk[key], "", data.utt2session[key], own.recording, own.start, own.end)
        for key, own in data.segments.items()
    }
    for key, (samples, rate, _) in signals_with_copies(
        data, settings.copies, settings.sources, working_rate(data.path), Shard()
    ):
        if key not in clips:
            audio[key] = write_recording(target, key, samples.round().clip(-32768, 32767).astype(np.int16), rate)
            clips[key] = Clip(key, data.utt2spk[key.rpartition("-")[0]], "", key, key)
    write_clips(target, list(clips.values()), audio, {})


def write_hour(data: str, target: str) -> None:
    recordings = (read_recording(entry, entry) for entry in read_map(Path(data, "wav.scp")).values())
    samples, rates = zip(*islice(recordings, 300), strict=True)
    hour = np.resize(np.concatenate(samples)[:, 0], 3600 * rates[0])
    write_map(Path(target, "wav.scp"), {"hour": write_recording(Path(target), "hour", hour, rates[0])})


def report(*timings: str) -> None:
    """The commands of one round add up, and the median round counts."""
    seconds: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    megabytes: dict[tuple[str, str], float] = defaultdict(float)
    for line in (line for path in timings for line in Path(path).read_text().splitlines()):
        work, side, number, elapsed, peak = line.split("\t")
        seconds[work, side][number] += float(elapsed)
        megabytes[work, side] = max(megabytes[work, side], float(peak))
    medians = {key: median(rounds.values()) for key, rounds in seconds.items()}

    def cells(key: tuple[str, str]) -> list[str]:
        return [f"{medians[key]:.0f}" if medians[key] >= 100 else f"{medians[key]:.3g}", f"{megabytes[key]:.0f}"]

    races = [
        [
            work,
            side,
            len(rounds),
            *cells((work, "ours")),
            *cells((work, side)),
            f"{medians[work, side] / medians[work, 'ours']:.2f}",
        ]
        for (work, side), rounds in seconds.items()
        if side != "ours" and (work, "ours") in seconds
    ]
    raced = {row[0] for row in races}
    alone = [[*key, len(rounds), *cells(key)] for key, rounds in seconds.items() if key[0] not in raced]
    print(table(["work", "peer", "runs", "our s", "our MB", "peer's s", "peer's MB", "ratio"], races), end="\n\n")
    print(table(["work", "side", "runs", "s", "MB"], alone), end="\n\n")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

"""The benchmark's arithmetic: checks that both sides agree, our EM pass, generated inputs and the report.

usage: tools.py <function> <argument>...
"""

import sys
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import fmean, median

import numpy as np

from pykaldi_sat.corpus.features import read_recording
from pykaldi_sat.corpus.frames import FrameReader
from pykaldi_sat.errors import require
from pykaldi_sat.experiments.protocol import DURATION_CONDITIONS, write_recording
from pykaldi_sat.experiments.results import table
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.gmm.posteriors import align
from pykaldi_sat.jfa import training
from pykaldi_sat.jfa.model import Jfa
from pykaldi_sat.jfa.statistics import Stats
from pykaldi_sat.jobs.shards import batched
from pykaldi_sat.kaldi.data_dir import DataDir
from pykaldi_sat.kaldi.encoding import decoding
from pykaldi_sat.kaldi.gmm_files import decode_moments
from pykaldi_sat.kaldi.tables import Script, read_table
from pykaldi_sat.kaldi.text import read_map, write_map
from pykaldi_sat.kaldi.trials import read_score_file, read_scores, read_trials
from pykaldi_sat.scoring.metrics import Detection
from pykaldi_sat.store.model_dir import BACKGROUND_KIND, read_final_hmm, read_ubm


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


def compare_systems(protocol: str, ours: str, theirs: str) -> None:
    rates = defaultdict(list)
    for name in DURATION_CONDITIONS:
        trials = read_trials(Path(protocol, "trials", name))
        for side, path in enumerate((Path(ours, name, "scores"), Path(theirs, f"{name}.scores"))):
            scored = read_score_file(path)  # Kaldi drops the trials of a test without speech
            targets = {trials.name(trial) for trial in np.flatnonzero(trials.is_target).tolist()}
            is_target = np.array([scored.name(trial) in targets for trial in range(len(scored))])
            rates[side].append(100 * Detection.of(np.asarray(scored.values), is_target).eer)
    print(f"- Duration mean EER: {fmean(rates[0]):.2f}% for jfa_within, {fmean(rates[1]):.2f}% for Kaldi's i-vectors.")


def export_sessions(ubm_dir: str, data: str, stats: str, output: str) -> None:
    ubm, script, units = (
        read_final_hmm(Path(ubm_dir)).emissions,
        Script(stats),
        DataDir(Path(data)).units("speaker").values(),
    )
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
    training.train(jfa, training.Ranks(), stats, sizes, 1, ["speaker", "session", "residual"])
    print(time.perf_counter() - start)


def write_hour(data: str, target: str) -> None:
    recordings = (read_recording(entry, entry) for entry in read_map(Path(data, "wav.scp")).values())
    samples, rates = zip(*islice(recordings, 300), strict=True)
    hour = np.resize(np.concatenate(samples)[:, 0], 3600 * rates[0])
    write_map(Path(target, "wav.scp"), {"hour": write_recording(Path(target), "hour", hour, rates[0])})


def report(timings: str) -> None:
    runs: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for line in Path(timings).read_text().splitlines():
        work, side, elapsed, peak = line.split("\t")
        runs[work][side].append((float(elapsed), float(peak)))

    def summary(own: list[tuple[float, float]]) -> tuple[float, str]:
        return median(seconds for seconds, _ in own), f"{max(megabytes for _, megabytes in own):.0f}"

    races, alone = [], []
    for work, sides in runs.items():
        seconds, memory = summary(sides["ours"])
        peers = {side: summary(own) for side, own in sides.items() if side != "ours"}
        ours = [f"{seconds:.2f}", memory]
        races += [
            [work, side, len(sides[side]), *ours, f"{theirs:.2f}", peak, f"{theirs / seconds:.2f}"]
            for side, (theirs, peak) in peers.items()
        ]
        alone += [] if peers else [[work, len(sides["ours"]), *ours]]
    print(table(["work", "peer", "runs", "our s", "our MB", "peer's s", "peer's MB", "ratio"], races), end="\n\n")
    print(table(["work", "runs", "s", "MB"], alone), end="\n\n")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

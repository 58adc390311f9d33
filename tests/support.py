"""What many tests share: running commands, steps and Kaldi, and small planted models and corpora."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pykaldi_sat.cli import main
from pykaldi_sat.gmm.model import DiagGmm
from pykaldi_sat.kaldi.encoding import Decoder
from pykaldi_sat.kaldi.tables import read_table, write_table
from pykaldi_sat.kaldi.text import write_lines, write_map

ROOT = Path(__file__).parents[1]
ENVIRONMENT = os.environ | {"PYKALDI_SAT_PYTHON": sys.executable}
TINY_BEST = {
    "ubm_gauss": 8,
    "speaker_rank": 4,
    "session_rank": 3,
    "within_rank": 2,
    "jfa_iters": 2,
    "shared_channels": 3,
}

# In CI a missing Kaldi must fail, not skip.
needs_kaldi = pytest.mark.skipif(
    not shutil.which("compute-mfcc-feats") and not os.environ.get("CI"),
    reason="Kaldi's programs are not on the PATH (conda-forge has them as kaldi=5.5.1172)",
)
needs_converters = pytest.mark.skipif(
    not (shutil.which("ffmpeg") and shutil.which("sox")) and not os.environ.get("CI"),
    reason="ffmpeg and sox are not both on the PATH",
)


def kaldi(command, stdin=None):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], input=stdin, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def sat(*words, status=0):
    """Runs a command in this process, and gives its log."""
    with contextlib.redirect_stderr(io.StringIO()) as log:
        assert main([str(word) for word in words]) == status, log.getvalue()
    return log.getvalue()


def refusal(*words):
    """The one line with which a command refuses its input."""
    (line,) = [line for line in sat(*words, status=1).splitlines() if line.startswith("ERROR")]
    return line


def script(name, *words, fails=False, cwd=None, environment=None):
    done = subprocess.run(
        [str(ROOT / name), *map(str, words)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=ENVIRONMENT | (environment or {}),
        check=False,
    )
    assert bool(done.returncode) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


def step(name, *words, nj=1, **how):
    """Runs one of steps/, and gives what it said."""
    return script(f"steps/{name}.sh", "--nj", nj, *words, **how).stderr


def load(rspecifier, decode=Decoder.array):
    return dict(read_table(str(rspecifier), decode))


def save(wspecifier, table, **how):
    with write_table(str(wspecifier), **how) as write:
        for key, value in table.items():
            write(key, value)


def scores_in(path):
    return {(model, test): float(score) for model, test, score in map(str.split, Path(path).read_text().splitlines())}


def random_gmm(random, num_gauss, dimension, spread=2.0):
    return DiagGmm(
        random.dirichlet(np.full(num_gauss, 20.0)),
        random.normal(0, spread, (num_gauss, dimension)),
        random.uniform(0.5, 1.5, (num_gauss, dimension)),
    )


def sample(random, gmm, count, offsets=0):
    chosen = random.choice(gmm.num_gauss, count, p=gmm.weights)
    noise = random.normal(size=(count, gmm.dimension)) * gmm.deviations[chosen]
    return ((gmm.means + offsets)[chosen] + noise).astype(np.float32)


def plain_log_densities(gmm, frames):
    """(T, C), by the textbook formula in double precision"""
    squares = (frames[:, None].astype(float) - gmm.means) ** 2 / gmm.variances
    return np.log(gmm.weights) - 0.5 * (squares + np.log(2 * np.pi * gmm.variances)).sum(axis=2)


def plain_posteriors(gmm, frames):
    densities = plain_log_densities(gmm, frames)
    return np.exp(densities - np.logaddexp.reduce(densities, axis=1, keepdims=True))


def write_data(path, features, voiced=None, **tables):
    """A data directory. Keys are `speaker-session-utterance` unless the tables say otherwise."""
    save(f"ark,scp:{path}/feats.ark,{path}/feats.scp", features)
    voiced = {key: np.ones(len(values)) for key, values in features.items()} | (voiced or {})
    save(f"ark,scp:{path}/vad.ark,{path}/vad.scp", voiced)
    defaults = {
        "utt2spk": {key: key.split("-")[0] for key in features},
        "utt2session": {key: key.rsplit("-", 1)[0] for key in features},
    }
    for name, table in (defaults | tables).items():
        if table is not None:
            write_map(path / name, table)
    return path


def write_feature_protocol(path, train_speakers=16, eval_speakers=6, frames=120):
    """Features drawn from a GMM whose means each speaker and each session shifts. One condition, `eval`."""
    random = np.random.default_rng(0)
    world = random_gmm(random, 8, 4, spread=3)
    voices = random.normal(0, 0.3, (4, 8, 4))
    sets, sexes = {"train": {}, "enroll": {}, "test": {}}, {}
    for number in range(train_speakers + eval_speakers):
        speaker, voice = (
            f"s{number:02d}",
            np.tensordot(random.normal(size=4), voices, 1) + random.normal(0, 0.3, (8, 4)),
        )
        sexes[speaker] = "fm"[number % 2]
        for session in range(3):
            name, bias = (
                "train" if number < train_speakers else "test" if session == 2 else "enroll",
                random.normal(0, 0.2, 4),
            )
            for utterance in range(2):
                sets[name][f"{speaker}-{session}-{utterance}"] = sample(random, world, frames, voice + bias)
    for name, features in sets.items():
        voiced = {key: (np.arange(frames) % 12 > 0).astype(float) for key in features}
        write_data(path / "data" / name, features, voiced, spk2gender={key[:3]: sexes[key[:3]] for key in features})
    models = sorted({key[:3] for key in sets["enroll"]})
    trials = (f"{m} {t} {'target' if t[:3] == m else 'nontarget'}" for m in models for t in sets["test"])
    write_lines(path / "trials" / "eval", trials)
    write_lines(path / "conditions", ["eval enroll test"])
    return path

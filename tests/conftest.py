import logging
import os
from types import SimpleNamespace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tests run side by side; this must precede NumPy

import numpy as np
import pytest
from support import TINY_BEST, script, step, write_feature_protocol

from pykaldi_sat.experiments.synthetic import Corpus, write_corpus

SETS = {"train": "train", "enroll": "multi1_enroll", "test": "multi_test"}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logging.getLogger("pykaldi_sat").handlers.clear()
    logging.getLogger("pykaldi_sat").propagate = True


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A small protocol of features, and every kind of model trained on it by the steps. Tests only read it."""
    root = tmp_path_factory.mktemp("lab")
    protocol = write_feature_protocol(root / "protocol")
    data = {name: protocol / "data" / name for name in ("train", "enroll", "test")}
    models = {name: root / name for name in ("ubm", "stats", "jfa", "within", "speakers", "compact", "pooled")}
    lab = SimpleNamespace(protocol=protocol, trials=protocol / "trials" / "eval", **data, **models)
    static = ["--delta-order", 0, "--cmn-window", 0]
    step("train_ubm", *static, "--num-iters", 2, lab.train, 8, lab.ubm)
    step("accumulate_stats", lab.ubm, lab.train, lab.stats)
    small = ["--speaker-rank", 4, "--session-rank", 3, "--num-iters", 2]
    step("train_jfa", *small, "--stats-dir", lab.stats, lab.ubm, lab.train, lab.jfa)
    step("train_jfa", "--retrain", "within", "--within-rank", 2, "--num-iters", 2, lab.jfa, lab.train, lab.within)
    step("enroll_jfa", lab.jfa, lab.enroll, lab.speakers)
    step("train_compact_models", "--num-gauss", 8, lab.enroll, lab.compact)
    step(
        "train_pooled_model",
        "--num-gauss",
        8,
        "--num-iters",
        1,
        "--compact-models",
        lab.compact,
        lab.enroll,
        lab.pooled,
    )
    return lab


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """A small synthetic corpus, and `best` trained and scored on it by run.sh. Tests only read it."""
    root = tmp_path_factory.mktemp("studio")
    write_corpus(root / "protocol", Corpus(train_speakers=10, eval_speakers=4, utterances=4))
    sets = [word for name, value in TINY_BEST.items() for word in ("--set", f"{name}={value}")]
    words = ["--protocol", root / "protocol", "--exp", root / "exp", "--conditions", "multi1", "--systems", "best"]
    script("run.sh", "--nj", 1, *words, *sets)
    data = {name: root / "protocol/data" / own for name, own in SETS.items()}
    system, trials = root / "exp/best/system", root / "protocol/trials/multi1"
    return SimpleNamespace(root=root, system=system, trials=trials, wav=root / "protocol/wav", **data)

"""Write a protocol directory for LibriSpeech: test-* speakers are evaluated, and the other subsets train."""

from pathlib import Path

from pykaldi_sat.experiments.corpora import prepare_librispeech


def run(corpus_dir: Path, protocol: Path) -> None:
    prepare_librispeech(corpus_dir, protocol)

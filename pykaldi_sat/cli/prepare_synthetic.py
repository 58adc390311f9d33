"""Synthesise a small corpus and write its protocol directory. It shows that things run, not how well."""

from pathlib import Path

from pykaldi_sat.experiments.synthetic import Corpus, write_corpus


def run(protocol: Path, *, corpus: Corpus) -> None:
    write_corpus(protocol, corpus)

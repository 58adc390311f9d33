"""Protocols, corpora, reports and benchmarks."""

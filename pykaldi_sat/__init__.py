"""Speaker verification across sessions for Kaldi pipelines. `pykaldi_sat.api` is the interface on arrays."""

__version__ = "0.1.0"

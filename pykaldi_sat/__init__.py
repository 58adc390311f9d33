"""Speaker verification across sessions for Kaldi pipelines. `pykaldi_sat.api` is the Python interface."""

__version__ = "0.2.0"

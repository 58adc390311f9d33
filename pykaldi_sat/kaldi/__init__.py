"""Kaldi's file formats: tables, models, data directories, trials and option files."""

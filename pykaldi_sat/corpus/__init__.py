"""From data directories to audio, features and frames."""

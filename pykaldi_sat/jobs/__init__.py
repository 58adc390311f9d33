"""Running work: shards, launchers, fingerprints and locks."""

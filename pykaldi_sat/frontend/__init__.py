"""From audio to frames: cepstra, voice activity, deltas, mean normalisation and segmentation."""

"""From raw scores to decisions: cohort normalisation, calibration, fusion, metrics and plots."""

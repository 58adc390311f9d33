"""Compact speaker models: a bias for each session is estimated with the model, and left out of it."""

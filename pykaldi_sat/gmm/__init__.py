"""Diagonal Gaussian mixtures and the HMMs made of them: likelihoods, posteriors, statistics and EM."""

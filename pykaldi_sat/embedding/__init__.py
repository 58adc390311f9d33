"""Speaker vectors from a pretrained network, and a model of how they vary.

As Vogt et al. do for the means of a GMM, a vector from n seconds of a session is taken as  v = m + y + x + w / sqrt(n):
y belongs to the speaker, x to the session, and w to what happened to be said.

Shapes: D dimensions, N vectors, T frames, M models, K tests.
"""

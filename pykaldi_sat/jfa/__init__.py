"""Joint factor analysis with within-session variability (Vogt et al.).

The means of segment n of a session are  s_n = m + V y + d z + U x + U_W w_n,  each factor standard normal.
Everything here is whitened by the UBM: m is zero and its variances are one.

Shapes: C Gaussians, D dimensions, R factors, G groups of frames (speakers, sessions or segments).
"""

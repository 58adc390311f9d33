"""Prints the seconds that bob.learn.em takes for one EM pass over V, U and d. Runs in an environment of its own."""

import sys
import time

import numpy as np
from bob.learn.em import GMMMachine, GMMStats, JFAMachine

inputs = dict(np.load(sys.argv[1]))
ubm = GMMMachine(len(inputs["weights"]))
ubm.means, ubm.variances, ubm.weights = inputs["means"], inputs["variances"], inputs["weights"]
sessions = []
for matrix in inputs["sessions"].astype(float):
    sessions.append(GMMStats(*ubm.means.shape))
    sessions[-1].n, sessions[-1].sum_px, sessions[-1].t = matrix[:, 0], matrix[:, 1:], round(matrix[:, 0].sum())
speakers = np.arange(len(inputs["sizes"])).repeat(inputs["sizes"])

start = time.perf_counter()
JFAMachine(r_U=50, r_V=100, ubm=ubm, em_iterations=1, relevance_factor=8).fit(sessions, speakers)
print(time.perf_counter() - start)

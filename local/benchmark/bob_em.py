"""Prints the seconds that bob.learn.em takes for one EM pass over V, U and d. Runs in an environment of its own."""

import sys
import time
from collections.abc import Callable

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

seconds = 0.0


def timed(step: Callable[..., object]) -> Callable[..., object]:
    def run(*arguments: object, **options: object) -> object:
        global seconds
        start, result = time.perf_counter(), step(*arguments, **options)
        seconds += time.perf_counter() - start
        return result

    return run


# Only the E and M steps count. Between the parts, bob makes two more passes to fix the factors.
machine = JFAMachine(r_U=50, r_V=50, ubm=ubm, em_iterations=1, relevance_factor=8)
for name in (f"{kind}_step_{part}" for kind in "em" for part in "vud"):
    setattr(machine, name, timed(getattr(machine, name)))
machine.fit(sessions, speakers)
print(f"{seconds:f}")

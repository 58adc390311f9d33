"""Covering a sparse list of trials with dense blocks, so that scoring is matrix products and skips what is empty."""

from collections.abc import Iterator, Sequence

import numpy as np


def dense_blocks(
    wanted: Sequence[np.ndarray], num_models: int, most_tests: int, least_density: float
) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Blocks of (models, tests). `wanted[t]` holds the models that test t needs; each test is in one block."""
    # Tests that want the same models have the same smallest one, whatever order the trials came in.
    order = sorted(range(len(wanted)), key=lambda test: (wanted[test].min(initial=num_models), len(wanted[test])))
    is_used, tests = np.zeros(num_models, bool), list[int]()
    used = trials = 0
    for test in order:
        own = wanted[test]
        added = len(own) - int(np.count_nonzero(is_used[own]))
        is_stranger = 4 * added > len(own) and len(tests) >= 1 / least_density  # say, the first of the other sex
        is_sparse = trials + len(own) < least_density * (used + added) * (len(tests) + 1)
        if tests and (len(tests) == most_tests or is_stranger or is_sparse):
            yield np.flatnonzero(is_used), tests
            is_used, tests = np.zeros(num_models, bool), []
            used, trials, added = 0, 0, len(own)
        is_used[own] = True
        tests.append(test)
        used, trials = used + added, trials + len(own)
    if tests:
        yield np.flatnonzero(is_used), tests

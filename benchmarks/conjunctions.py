"""Conjunctions: the local formulas beside the graph of their cells, and the level-wise bound."""

import numpy as np
from timing import best_times, print_head, print_row, print_setup

import dscomb
from dscomb import ErrorMatrix, families

CASES = [(345, 2, None), (3450, 2, None), (345, 3, None), (10**5, 3, 32), (10**6, 2, 256)]
MOST_COMPARED = 2 * 10**6


def sample(L: int, h: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.random((L, h))
    return X, (0.5 ** (1 / h) > X).all(axis=1) ^ (rng.random(L) < 0.1)


def measure(L: int, h: int, bins: int | None) -> list[str]:
    X, y = sample(L, h)
    rules = families.conjunctions(X, y, bins=bins)
    runs = {
        "list": lambda: families.conjunctions(X, y, bins=bins),
        "mc": lambda: dscomb.estimate(rules, partitions=1000),
        "sc": lambda: dscomb.bound(families.conjunctions(X, y, bins=bins)),
        "cells": lambda: dscomb.bound(ErrorMatrix(rules.bits)),
        "kinds": lambda: dscomb.rule_bound(rules),
    }
    skipped = {"cells"} if rules.shape[1] > MOST_COMPARED or L > 10**5 else set()
    times, found = best_times(2, **{k: run for k, run in runs.items() if k not in skipped})
    if not skipped:
        np.testing.assert_allclose(found["sc"].log10_Q, found["cells"].log10_Q, atol=1e-9)
    seconds = [f"{times[name]:.2f} s" if name in times else "" for name in runs]
    return [f"{L:,}", str(h), str(bins or ""), f"{rules.shape[1]:,}", *seconds]


if __name__ == "__main__":
    print_setup()
    for small in [(200, 2, None), (30, 3, None)]:
        measure(*small)
    names = "listing", "`estimate`", "`bound`", "`bound` from the cells", "`rule_bound`"
    print_head("objects", "features", "bins", "rules", *names)
    for case in CASES:
        print_row(*measure(*case))

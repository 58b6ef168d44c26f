"""Each bound's epsilon(0.05) as a multiple of Monte-Carlo's, and the rival bound's time.

python benchmarks/tightness.py FOLDER    (with matrices/ and uci/; see docs/bounds.md)
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import suite
import workloads
from timing import best_times, in_fresh_process, print_head, print_row, print_setup

import dscomb

BOUNDS = ["vc", "sc", "cover", "sokolov", "rival"]
PARTITIONS = 100_000


def true_epsilon(errors: dscomb.ErrorMatrix) -> float:
    return dscomb.estimate(errors, partitions=PARTITIONS, eta=0.05).epsilon.item()


def table(cases: suite.Cases) -> np.ndarray:
    print_head("matrix", "L", "D", *BOUNDS, "`sc`, s", "`rival`, s")
    found = []
    for name, errors in cases:
        bounds = dscomb.bound(errors, method=BOUNDS, eta=0.05)
        found.append(bounds.epsilon.values.ravel() / true_epsilon(errors))
        runs = {method: partial(dscomb.bound, errors, method=method) for method in ("sc", "rival")}
        figures = [*found[-1], *best_times(3, **runs)[0].values()]
        print_row(name, *(f"{n:,}" for n in errors.shape), *(f"{x:.2f}" for x in figures))
    return np.array(found)


def large_stumps(L: int, method: str) -> tuple[float, float]:
    dscomb.bound(workloads.stumps(3000, 1), method=method)  # loads the kernels
    errors, start = workloads.stumps(L, 1), time.perf_counter()
    result = dscomb.bound(errors, method=method)
    return result.epsilon.sel(eta=0.05).item(), time.perf_counter() - start


if __name__ == "__main__":
    print_setup()
    ratios = table(case for group in suite.GROUPS for case in group(Path(sys.argv[1])))
    print_head(f"of {len(ratios)} matrices", *BOUNDS)
    print_row("geometric mean", *(f"{x:.2f}" for x in np.exp(np.log(ratios).mean(axis=0))))
    print_row("worst", *(f"{x:.2f}" for x in ratios.max(axis=0)))

    print_head("one noisy stump, L", "bound", "multiple", "time", "peak memory")
    for L in (20_000, 200_000, 1_000_000):
        truth = true_epsilon(workloads.stumps(L, 1))
        for method in ("sc", "sokolov", "rival"):
            (epsilon, seconds), peak = in_fresh_process(large_stumps, L, method)
            figures = f"{epsilon / truth:.2f}", f"{seconds:.2f} s", f"{peak / 1e9:.2f} GB"
            print_row(f"{L:,}", f"`{method}`", *figures)
    table(suite.hard_cases())

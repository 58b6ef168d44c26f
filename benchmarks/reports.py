"""The time of `report`: beside a vectorised NumPy BBC-CV, and on large matrices.

python benchmarks/reports.py FOLDER    (with matrices/; see docs/report.md)
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from peers import numpy_bbc_cv
from timing import best_times, in_fresh_process, print_head, print_row, print_setup

import dscomb

DRAWS = 10_000
PAUSE = 0.3  # seconds: the peer's BLAS threads go on spinning after it returns
BLOCK_CELLS = (2**15, 2**17, 2**20, 2**23)  # the peer gets whichever suits it best


def beside_the_peer(path: Path) -> None:
    errors = dscomb.read_table(path, "correct")
    peer = partial(numpy_bbc_cv, ~errors.to_numpy(), DRAWS)
    runs = {str(cells): partial(peer, block_cells=cells) for cells in BLOCK_CELLS}
    ours = partial(dscomb.report, errors, partitions=DRAWS)
    times, results = best_times(5, PAUSE, ours=ours, details=partial(ours, details=True), **runs)
    fastest = min(runs, key=times.__getitem__)
    print_row(
        errors.name,
        " x ".join(f"{n:,}" for n in errors.shape),
        f"{1e3 * times['ours']:.1f} ms",
        f"{1e3 * times[fastest]:.0f} ms",
        f"{times[fastest] / times['ours']:.1f}x",
        f"{1 - results['ours'].expected_error.item():.4f}, {results[fastest].mean():.4f}",
        f"{times['details']:.2f} s",
    )


def large(kind: str, L: int, D: int, option: str) -> float:
    def run(L: int, D: int) -> float:
        errors = workloads.stumps(L, D) if kind == "stumps" else workloads.noisy_matrix(L, D)
        errors = errors.with_strata(np.arange(L) % 10) if option == "strata" else errors
        groups, start = np.arange(L) // 10 if option == "groups" else None, time.perf_counter()
        dscomb.report(errors, groups, details=option == "details")
        return time.perf_counter() - start

    run(3000, min(D, 100))  # loads the kernels
    return run(L, D)


if __name__ == "__main__":
    print_setup()
    print_head("matrix", "L x D", "`report`", "BBC-CV", "ratio", "their scores", "with details")
    for path in sorted(Path(sys.argv[1]).glob("matrices/*.csv.gz")):
        beside_the_peer(path)
    options = ["plain", "groups", "strata", "details"]
    print_head("matrix", *options)
    for case in [
        ("noise", 10_000, 1000),
        ("noise", 100_000, 1000),
        ("noise", 1000, 100_000),
        ("noise", 1_000_000, 100),
        ("stumps", 1_000_000, 1),
    ]:
        found = [in_fresh_process(large, *case, option) for option in options]
        cells = (f"{seconds:.2f} s, {peak / 1e9:.2f} GB" for seconds, peak in found)
        print_row("{}, {:,} x {:,}".format(*case), *cells)

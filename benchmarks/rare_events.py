"""Importance sampling at Q near 1e-12: its error and coverage where Q is known, and its cost.

Tables of 0/1 correctness may be given as further workloads.
"""

import argparse
from functools import partial

import numpy as np
import workloads
from timing import best_times, print_head, print_row, print_setup

import dscomb
from dscomb import ErrorMatrix

rare = partial(dscomb.estimate, sampling="importance")


def _chain(L: int, fewest: int, most: int) -> ErrorMatrix:
    return ErrorMatrix.from_errors(np.arange(L)[:, None] < np.arange(fewest, most + 1))


def accuracy(n_seeds: int) -> None:
    """The SC-bound is exact on a chain, and a small matrix can be enumerated."""
    small = ErrorMatrix.from_errors(workloads.noise(28, 200))
    cases = [
        ("one classifier, L = 800", _chain(800, 200, 200), dscomb.bound),
        ("chain, L = 800", _chain(800, 200, 400), dscomb.bound),
        ("chain from 10 errors, L = 800", _chain(800, 10, 400), dscomb.bound),
        ("200 noisy classifiers, L = 28", small, dscomb.exact),
    ]
    print_head("family", "exact Q", "mean error", "standard deviation", "worst error", "coverage")
    for name, errors, method in cases:
        eps = method(errors, eta=1e-12).epsilon.item()
        truth = method(errors, eps=eps).Q.item()
        runs = [rare(errors, eps=eps, seed=seed) for seed in range(n_seeds)]
        misses = np.array([run.Q.item() for run in runs]) / truth - 1
        covered = np.mean([run.Q_low.item() <= truth <= run.Q_high.item() for run in runs])
        shares = misses.mean(), misses.std(), abs(misses).max(), covered
        print_row(name, f"{truth:.1e}", *(f"{share:.1%}" for share in shares))


def cost(tables: list[str]) -> None:
    cases = {f"stumps, L = {L:,}": workloads.stumps(L, 1) for L in (800, 20_000)}
    cases |= {path: dscomb.read_table(path, values="correct") for path in tables}
    print_head("family", "eps", "estimated Q", "95% interval", "SC-bound / Q", "draws", "seconds")
    for name, errors in cases.items():
        eps = rare(errors, eps=0, eta=1e-12).epsilon.item()
        times, results = best_times(1, run=partial(rare, errors, eps=eps))
        Q, low, high = (results["run"][each].item() for each in ("Q", "Q_low", "Q_high"))
        print_row(
            name,
            f"{eps:.4f}",
            f"{Q:.2e}",
            f"{low / Q - 1:+.1%} to {high / Q - 1:+.1%}",
            f"{dscomb.bound(errors, eps=eps).Q.item() / Q:.1e}",
            f"{int(results['run'].attrs['partitions']):,}",
            f"{times['run']:.2f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=400)
    options = parser.parse_args()
    print_setup()
    accuracy(options.seeds)
    cost(options.tables)

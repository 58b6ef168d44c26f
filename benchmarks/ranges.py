"""How often a report's range holds the winner's true error, beside BBC-CV's.

python benchmarks/ranges.py FOLDER    (with matrices/; see docs/report.md)
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peers import numpy_bbc_cv
from timing import print_head, print_row

import dscomb

REPEATS, SPLITS = 1000, 1000


class Sample(NamedTuple):
    errors: np.ndarray
    true_rates: np.ndarray
    groups: np.ndarray | None = None


Draw = Callable[[np.random.Generator], Sample]


def some_rows(population: np.ndarray, L: int, rng: np.random.Generator) -> Sample:
    return Sample(population[rng.integers(len(population), size=L)], population.mean(axis=0))


def independent(rates: np.ndarray, L: int, rng: np.random.Generator) -> Sample:
    return Sample(rng.random((L, len(rates))) < rates, rates)


def some_groups(population: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Sample:
    names = np.unique(groups)
    rows = [np.flatnonzero(groups == name) for name in rng.choice(names, len(names))]
    labels = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return Sample(population[np.concatenate(rows)], population.mean(axis=0), labels)


def alike(sizes: np.ndarray, rates: np.ndarray, rng: np.random.Generator) -> Sample:
    """Each model has its own rate in each group. Two items of a group correlate by 1/3."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    own = rng.beta(2 * rates, 2 * (1 - rates), (len(sizes), len(rates)))[labels]
    return Sample(rng.random(own.shape) < own, rates, labels)


def cases(folder: Path) -> Iterator[tuple[str, Draw]]:
    paths = sorted(folder.glob("matrices/*.csv.gz"))
    matrices = {errors.name: errors for errors in (dscomb.read_table(p, "correct") for p in paths)}
    for L in (200, 50, 1000):
        for name, errors in matrices.items():
            yield f"{name}, {L:,} rows", partial(some_rows, errors.to_numpy(), L)
        yield f"noise, {L:,} x 100", partial(independent, np.full(100, 0.5), L)
    yield "noise, 200 x 1", partial(independent, np.full(1, 0.5), 200)
    yield "noise, 200 x 2,000", partial(independent, np.full(2000, 0.5), 200)
    yield "2% errors, 200 x 100", partial(independent, np.full(100, 0.02), 200)
    yield "one at 20%, one at 23%, 200 rows", partial(independent, np.r_[0.2, 0.23], 200)
    yield "one at 20%, 999 at 36%, 200 rows", partial(independent, np.r_[0.2, [0.36] * 999], 200)
    swebench = matrices["swebench_verified"]
    repositories = np.array([name.split("__")[0] for name in swebench.objects])
    yield "swebench_verified, 12 groups", partial(some_groups, swebench.to_numpy(), repositories)
    rates = np.linspace(0.2, 0.4, 30)
    yield "40 groups of 10", partial(alike, np.full(40, 10), rates)
    yield "8 groups of 50", partial(alike, np.full(8, 50), rates)
    yield (
        "groups as swebench_verified's",
        partial(alike, np.unique(repositories, return_counts=True)[1], rates),
    )


def one_trial(sample: Sample, seed: int) -> list[float]:
    matrix = dscomb.ErrorMatrix.from_errors(sample.errors)
    found = dscomb.report(matrix, sample.groups, partitions=SPLITS, seed=seed).isel(dataset=0)
    truth, low, high = sample.true_rates[found.winner.item()], found.error_low, found.error_high
    correct, sizes = ~sample.errors, None
    if sample.groups is not None:  # which come in runs
        _, starts, sizes = np.unique(sample.groups, return_index=True, return_counts=True)
        correct = np.add.reduceat(correct.astype(int), starts)
    records = 1 - numpy_bbc_cv(correct, SPLITS, seed, sizes)
    bbc_low, bbc_high = np.quantile(records, [0.025, 0.975])
    return [
        *(truth - value for value in (found.observed_error, found.expected_error, records.mean())),
        *(truth < low, truth > high, not bbc_low <= truth <= bbc_high),
        *(high - low, bbc_high - bbc_low),
        found.tied.values[sample.true_rates.argmin()],
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_head(
        "population",
        "bias: raw, `report`, BBC-CV",
        "covered (too low, too high)",
        "BBC-CV",
        "width, BBC-CV's",
        "best is tied",
    )
    for name, draw in cases(Path(sys.argv[1])):
        trials = [one_trial(draw(np.random.default_rng(seed)), seed) for seed in range(REPEATS)]
        means = 100 * np.array(trials, float).mean(axis=0)
        (*biases, under, over, bbc_missed, width, bbc_width, tied) = means
        print_row(
            name,
            ", ".join(f"{bias:+.1f}" for bias in biases),
            f"{100 - under - over:.1f}% ({under:.1f}, {over:.1f})",
            f"{100 - bbc_missed:.1f}%",
            f"{width:.1f}, {bbc_width:.1f}",
            f"{tied:.1f}%",
        )

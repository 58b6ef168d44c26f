"""The random learner on a lattice that is cut at some altitude, which couples its dimensions."""

import numpy as np

from dscomb.kernels.jit import Floats, Integers, kernel, plain


@kernel
def _share_ties(
    choices: Floats, facts: Integers, dimension: int, firsts: Integers, table: Floats
) -> None:
    n_layers, last = table.shape[2], len(facts) - 1
    kinds, repeats = np.zeros(dimension + 1, np.int64), np.zeros(dimension + 1, np.int64)
    ties, orders = np.zeros((dimension + 1, n_layers)), np.ones(dimension + 1)
    sums = np.zeros((dimension + 1, 2), np.int64)
    ties[0, 0], kinds[0] = 1, -1
    for first in firsts:
        changed, kind = 1, first
        while changed:
            for d in range(changed, dimension + 1):  # kinds never fall, so each multiset comes once
                kinds[d], repeats[d] = kind, repeats[d - 1] + 1 if kind == kinds[d - 1] else 1
                orders[d] = orders[d - 1] * d / repeats[d] * facts[kind, 3]
                sums[d, 0] = sums[d - 1, 0] + facts[kind, 0]
                sums[d, 1] = sums[d - 1, 1] + facts[kind, 1]
                for e in range(n_layers):
                    ties[d, e] = ties[d - 1, e]
                for depth in range(1, facts[kind, 2] + 1):
                    for e in range(np.uint64(n_layers - depth)):
                        ties[d, e + np.uint64(depth)] += choices[kind, depth] * ties[d - 1, e]
            total = 0.0
            for e in range(n_layers):
                total += ties[dimension, e]
            share, runs, stopped = orders[dimension] / total, sums[dimension, 0], sums[dimension, 1]
            for e in range(n_layers):
                table[stopped, runs, e] += share * ties[dimension, e]
            changed = dimension
            while changed > 1 and kinds[changed] == last:
                changed -= 1
            changed, kind = changed if changed > 1 else 0, kinds[changed] + 1


def share_ties(runs: Integers, dimension: int, altitude: int, firsts: range) -> Floats:
    """By stopped branches, sum of the runs and layer: its share of the ties, summed over runs.

    `runs` lists what the one or two branches of a dimension can do, sorted within a row. Only the
    multisets of them whose first member is in `firsts` are counted.
    """
    height, width = int(runs.max()), runs.shape[1]
    choices = (runs[:, :, None] >= np.arange(height + 1)).sum(axis=1)
    orders = 1 + (runs[:, 0] != runs[:, -1])
    facts = np.column_stack([runs.sum(axis=1), (runs < height).sum(axis=1), runs[:, -1], orders])
    table = np.zeros((dimension * width + 1, dimension * width * height + 1, altitude + 1))
    _share_ties(
        plain(choices, float), plain(facts, np.int64), dimension, plain(firsts, np.int64), table
    )
    return table

"""The chance that a classifier a holds out against two rivals that overlap.

Their objects form a *fork*: a trunk on which both differ from a, and a branch for each. Given the
train counts on the trunk, the branches share nothing, so their chances multiply.
"""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.hypergeometric import bulk
from dscomb.kernels.jit import Floats, Integers, lean

MOST_IN_FORK = 1000  # of a's errors, and of its correct objects, for each rival
_NEGLIGIBLE = 1e-5
_MOST_COUNTS = 160  # in the bulk of a law on so many objects


class Free(NamedTuple):
    """What is left to chance: a's errors, its correct objects, and places in train."""

    errors: int
    correct: int
    train: int


def new_tails() -> Floats:
    """Scratch by branch and count on the trunk. The last rows serve for single laws."""
    return np.empty((2, _MOST_COUNTS + 2, MOST_IN_FORK + 2))


@lean
def _fill_tails(N: int, n: int, t: int, tails: Floats) -> None:
    """At least P[HG(N, n, t) >= x], for x up to n + 1."""
    low, stop, above = bulk(N, n, t, _NEGLIGIBLE, tails)
    for x in range(n + 1, -1, -1):
        above += tails[x] if low <= x < stop else 0.0
        tails[x] = above


@lean
def fork_chance(rows: Integers, free: Free, s: int, tails: Floats, work: Integers) -> float:
    """From rows (_, n1, n0, bar): the trunk's, whose bar is not used, and each branch's."""
    own, theirs, masses, others = tails[0, -1], tails[1, -1], tails[0, -2], free.train - s
    low1, stop1, lost1 = bulk(free.errors, rows[0, 1], s, _NEGLIGIBLE, own)
    low0, stop0, lost0 = bulk(free.correct, rows[0, 2], others, _NEGLIGIBLE, theirs)
    if stop0 - low0 > _MOST_COUNTS:
        return 1.0
    for j in range(low0, stop0):
        for branch in range(2):
            n0 = rows[branch + 1, 2]
            _fill_tails(free.correct - rows[0, 2], n0, others - j, tails[branch, j - low0])
    total, products = lost1 + lost0, tails[1, -2]
    for i in range(low1, stop1):
        for j in range(low0, stop0):
            products[j] = own[i] * theirs[j]
        for branch in range(2):
            n1, n0, bar = rows[branch + 1, 1], rows[branch + 1, 2], rows[branch + 1, 3]
            low, stop, lost = bulk(free.errors - rows[0, 1], n1, s - i, _NEGLIGIBLE, masses)
            work[0] += (stop - low + 8) * (stop0 - low0 + 8)
            for j in range(low0, stop0):
                chance, above = lost, tails[branch, j - low0]
                for x in range(low, stop):
                    needed = min(max(x + bar + i - j, 0), n0 + 1)
                    chance += masses[np.uint64(x)] * above[np.uint64(needed)]
                products[j] *= chance
        for j in range(low0, stop0):
            total += products[j]
    return min(total, 1.0)

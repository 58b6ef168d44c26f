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


class Prongs(NamedTuple):
    """Scratch. The counts j on the trunk lie side by side, so that sums over them are vectors."""

    tails: Floats  # [branch, y, j]: at least the chance that j and the branch's own count reach y
    masses: Floats


def new_prongs() -> Prongs:
    tails = np.empty((2, MOST_IN_FORK + _MOST_COUNTS + 1, _MOST_COUNTS))
    return Prongs(tails, np.empty((5, MOST_IN_FORK + 1)))


@lean
def _fill_tails(N: int, n: int, t: int, n_counts: int, tails: Floats, masses: Floats) -> None:
    """Both y and j count from the least j, at which t correct objects are left for train."""
    for j in range(n_counts):
        low, stop, above = bulk(N, n, t - j, _NEGLIGIBLE, masses)
        for y in range(n + n_counts, -1, -1):
            above += masses[y - j] if low <= y - j < stop else 0.0
            tails[y, j] = above


@lean
def fork_chance(rows: Integers, free: Free, s: int, prongs: Prongs, work: Integers) -> float:
    """From rows (_, n1, n0, bar): the trunk's, whose bar is not used, and each branch's."""
    (tails, spare), others = prongs, free.train - s
    own, theirs, masses, chances, products = spare[0], spare[1], spare[2], spare[3], spare[4]
    low1, stop1, lost1 = bulk(free.errors, rows[0, 1], s, _NEGLIGIBLE, own)
    low0, stop0, lost0 = bulk(free.correct, rows[0, 2], others, _NEGLIGIBLE, theirs)
    total, n, N0 = lost1 + lost0, stop0 - low0, free.correct - rows[0, 2]
    if n > _MOST_COUNTS:
        return 1.0
    for branch in range(2):
        _fill_tails(N0, rows[branch + 1, 2], others - low0, n, tails[branch], masses)
        work[0] += 3 * n * (n + rows[branch + 1, 2])
    trunk = theirs[low0:]
    for i in range(low1, stop1):
        for j in range(n):
            products[j] = own[i] * trunk[j]
        for branch in range(2):
            n1, n0, bar = rows[branch + 1, 1], rows[branch + 1, 2], rows[branch + 1, 3]
            low, stop, lost = bulk(free.errors - rows[0, 1], n1, s - i, _NEGLIGIBLE, masses)
            work[0] += (stop - low + 8) * (n + 32) // 3
            for j in range(n):
                chances[j] = lost
            for x in range(low, stop):
                mass, reached = masses[x], tails[branch, min(max(x + bar + i - low0, 0), n0 + n)]
                for j in range(n):
                    chances[j] += mass * reached[j]
            for j in range(n):
                products[j] *= chances[j]
        for j in range(n):
            total += products[j]
    return min(total, 1.0)

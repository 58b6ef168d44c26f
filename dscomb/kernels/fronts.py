"""The exact chance that a classifier a holds out on several *fronts*, which share no object.

A front is a growing set of objects. A row (front, n1, n0, bar) of a *plan* adds n1 of a's errors
and n0 of its correct objects to one. If i and j of all those so far are in train, it demands
j - i >= bar. A table counts the subsets that meet all demands, by i and j, and so serves every s.
Three rows in a row with the front `FORK` are a fork.
"""

import math
from typing import NamedTuple

import numpy as np

from dscomb.kernels.forks import Free, Prongs, fork_chance, new_prongs
from dscomb.kernels.hypergeometric import bulk
from dscomb.kernels.jit import Floats, Integers, lean

FORK = -1
MOST_OBJECTS = 160  # in a table
_MERGING_WORK = 2**12  # up to this, two tables are multiplied out; otherwise their chances are
_NEGLIGIBLE = 1e-8
_INVERSES = np.array(
    [
        [1 / max(math.comb(n, i), 1) for i in range(MOST_OBJECTS + 1)]
        for n in range(MOST_OBJECTS + 1)
    ]
)


class Scratch(NamedTuple):
    tables: Floats
    masses: Floats
    prongs: Prongs
    work: Integers  # a running total, in about nanoseconds


def new_scratch(L: int) -> Scratch:
    tables = np.empty((3, MOST_OBJECTS + 1, MOST_OBJECTS + 1))
    return Scratch(tables, np.empty((2, L + 1)), new_prongs(), np.zeros(1, np.int64))


@lean
def _tabulate(plan: Integers, front: int, table: Floats, spare: Floats) -> None:
    table[0, 0], n1, n0 = 1.0, 0, 0
    for row in range(len(plan)):
        if plan[row, 0] != front:
            continue
        for _ in range(plan[row, 1]):
            n1 += 1
            for j in range(n0 + 1):
                table[n1, j] = 0
            for i in range(n1, 0, -1):
                upper, lower = table[i], table[i - 1]
                for j in range(n0 + 1):
                    upper[j] += lower[j]
        for i in range(n1 + 1):
            counts, shifted = table[i], table[i, 1:]
            for n in range(n0 + 1, n0 + 1 + plan[row, 2]):
                counts[n] = 0
                for j in range(n):
                    spare[j] = counts[j]
                for j in range(n):
                    shifted[j] += spare[j]
            for j in range(min(i + plan[row, 3], n0 + 1 + plan[row, 2])):
                counts[j] = 0
        n0 += plan[row, 2]


@lean
def _multiply(
    one: Floats, n1: int, n0: int, other: Floats, more1: int, more0: int, product: Floats
) -> None:
    for i in range(n1 + more1 + 1):
        for j in range(n0 + more0 + 1):
            product[i, j] = 0
    for i in range(n1 + 1):
        for j in range(n0 + 1):
            for more in range(more1 + 1 if one[i, j] else 0):
                for at in range(more0 + 1):
                    product[i + more, j + at] += one[i, j] * other[more, at]


@lean
def _weigh(
    table: Floats, n1: int, n0: int, bar: int, free: Free, s: int, scratch: Scratch
) -> float:
    """The chance of a table or, if that is empty, of j - i >= bar."""
    own, theirs = scratch.masses[0], scratch.masses[1]
    low1, stop1, lost1 = bulk(free.errors, n1, s, _NEGLIGIBLE, own)
    low0, stop0, lost0 = bulk(free.correct, n0, free.train - s, _NEGLIGIBLE, theirs)
    total = lost1 + lost0
    scratch.work[0] += 4 * (stop1 - low1 + stop0 - low0 + 32)
    if len(table):
        weights, row = theirs[low0:stop0], own[low1:stop1]
        scratch.work[0] += len(weights) * len(row)
        for j in range(low0, stop0):
            theirs[j] *= _INVERSES[n0, j]
        for i in range(len(row)):
            counts, part = table[low1 + i, low0:stop0], 0.0
            for j in range(len(weights)):
                part += counts[j] * weights[j]
            total += part * row[i] * _INVERSES[n1, low1 + i]
        return total
    above = 0.0
    for i in range(stop1 - 1, low1 - 1, -1):
        while stop0 > max(low0, i + bar):
            stop0 -= 1
            above += theirs[stop0]
        total += above * own[i]
    return total


@lean
def hold_out(
    plan: Integers, free: Free, trains: Integers, chances: Floats, scratch: Scratch
) -> None:
    """Write the chance for each of these numbers of train errors, which must be possible."""
    tables, held, held1, held0 = scratch.tables, 0, 0, 0  # the product of some fronts' tables
    tables[held, 0, 0], n_fronts, fork = 1.0, 0, plan[:0]
    for row in range(len(plan)):
        n_fronts = max(n_fronts, plan[row, 0] + 1)
        if plan[row, 0] == FORK and not len(fork):
            fork = plan[row : row + 3]
    for point, s in enumerate(trains):
        chances[point] = (
            fork_chance(fork, free, s, scratch.prongs, scratch.work) if len(fork) else 1
        )
    for front in range(n_fronts + 1):
        n1, n0, bar, n_rows, table = 0, 0, 0, 0, tables[2]
        for row in range(len(plan)):
            if plan[row, 0] == front:
                n1, n0, bar, n_rows = n1 + plan[row, 1], n0 + plan[row, 2], plan[row, 3], n_rows + 1
        work = (n1 + 1) * (n0 + 1) * max((held1 + 1) * (held0 + 1), n1 + n0)
        merges = work <= _MERGING_WORK and held1 + held0 + n1 + n0 <= MOST_OBJECTS
        if front == n_fronts:
            table, n1, n0, merges = tables[held], held1, held0, False
        elif merges or n_rows > 1:
            _tabulate(plan, front, table, scratch.masses[0])
            scratch.work[0] += (n1 + n0) * (n1 + 8) * (n0 + 32) // 12
        else:
            table = table[:0]
        if merges:
            scratch.work[0] += work
            _multiply(tables[held], held1, held0, table, n1, n0, tables[1 - held])
            held, held1, held0 = 1 - held, held1 + n1, held0 + n0
        elif n1 + n0:
            for point, s in enumerate(trains):
                chances[point] *= min(1.0, _weigh(table, n1, n0, bar, free, s, scratch))

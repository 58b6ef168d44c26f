"""Turning tables of chances into terms: a falling staircase is a sum of steps that start at 0."""

import math

import numpy as np

from dscomb.kernels.duels import LEAST_CHANCE, Counts, Ladder
from dscomb.kernels.jit import Floats, Integers, kernel, plain
from dscomb.kernels.terms import Terms, Trims, log_weights

# A step is left out, which only raises the bound, unless it is steep or takes off enough mass.
_STEEP, _LEAST_GAIN = math.log(1e-3), 1e-7


@kernel
def _stairs(
    terms: Counts,
    weights: Floats,
    chances: Floats,
    margin: float,
    places: Integers,
    heights: Floats,
) -> int:
    n_columns, n_steps = chances.shape[1], 0
    sums = np.zeros(n_columns + 1)
    for a in range(len(terms)):
        log, height = 0.0, 1.0
        for column in range(n_columns):
            lower = max(chances[a, column], LEAST_CHANCE) + margin
            if lower < log:
                drop = height - math.exp(lower)
                if lower < log + _STEEP or drop * weights[a] > _LEAST_GAIN:
                    sums[column] += drop
                    log, height = lower, math.exp(lower)
        sums[n_columns] += height
        is_last = a + 1 == len(terms)
        for entry in range(0 if is_last else 3):
            is_last |= terms[a, entry] != terms[a + 1, entry]
        for column in range(n_columns + 1 if is_last else 0):
            if sums[column] > 0:
                places[n_steps, 0], places[n_steps, 1], heights[n_steps] = a, column, sums[column]
                sums[column], n_steps = 0, n_steps + 1
    return n_steps


def into_terms(ladder: Ladder, rows: Counts, chances: Floats) -> tuple[Terms, Trims]:
    """Sorted rows (m, u, r), each multiplied by its chances."""
    L, l, offsets = ladder
    terms = np.column_stack([rows, np.ones(len(rows), np.int32)])
    logs, size = log_weights(terms, L, l), chances.size + len(rows)
    places, heights = np.empty((size, 2), np.int64), np.empty(size)
    margin = 1e-14 * (L + 16)  # for the rounding in a chance
    n = _stairs(plain(rows, np.int32), np.exp(logs), chances, margin, places, heights)
    (kept, columns), floors = places[:n].T, np.append(L * (offsets + 1.0), -np.inf)
    return terms[kept], Trims(logs[kept] + np.log(heights[:n]), floors[columns])

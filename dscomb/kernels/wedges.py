"""Objects in the coordinatewise order, for monotone classifiers."""

import math

import numpy as np

from dscomb.kernels.hypergeometric import bulk, log_tail
from dscomb.kernels.jit import Floats, Integers, Words, kernel, lean

_NEGLIGIBLE = 1e-18
_BLOCK = 1024  # objects, whose distances stay in the cache


@lean
def _add_squares(sums: Floats, values: Floats, signs: Floats, own: float) -> None:
    for j in range(len(sums)):
        sums[j] += max(signs[j] * (values[j] - own), 0.0) ** 2


@kernel
def compare_all(
    features: Floats, signs: Floats, start: int, chances: Floats, forcing: Words
) -> float:
    """For the objects from `start` on, a row each: mark the others whose label forces theirs, and
    add up the chances that their monotone nearest neighbour is wrong.

    `signs` are -1 for class 0, which comes first and so wins ties, and then 1. An object's distance
    to another is how far it is from being forced by it.
    """
    L, R, total = len(signs), len(chances), 0.0
    squares, nearest, votes = np.empty(_BLOCK), np.empty(R), np.empty(R)
    for row in range(len(forcing)):
        i = start + row
        nearest[:] = math.inf
        for first in range(0, L, _BLOCK):
            last = min(first + _BLOCK, L)
            sums = squares[: last - first]
            sums[:] = 0
            for f in range(len(features)):
                _add_squares(sums, features[f, first:last], signs[first:last], features[f, i])
            if first <= i < last:
                sums[i - first] = math.inf
            for word in range(0, len(sums), 64):
                bits, n_nearer, part, bar = np.uint64(0), 0, sums[word : word + 64], nearest[R - 1]
                for j in range(len(part)):
                    bits |= np.uint64(part[j] == 0) << np.uint64(j)
                    n_nearer += part[j] < bar
                forcing[row, (first + word) // 64] = bits
                for j in range(len(part) if n_nearer else 0):
                    if part[j] < nearest[R - 1]:
                        at = R - 1
                        while at and nearest[at - 1] > part[j]:
                            nearest[at], votes[at], at = nearest[at - 1], votes[at - 1], at - 1
                        nearest[at], votes[at] = part[j], signs[first + word + j]
        for rank in range(R):
            total += chances[rank] * (votes[rank] != signs[i])
    return total


@kernel
def chances_of_few(n: int, l: int, sizes: Integers, most: int) -> Floats:
    """That `l` of `n` objects include at most `most` of so many given ones."""
    chances = np.empty(len(sizes))
    for i, size in enumerate(sizes):
        chances[i] = math.exp(
            log_tail(float(most), float(size - most), float(l - most), float(n - size - l + most))
        )
    return chances


@kernel
def chances_of_no_more(n: int, l: int, own: Integers, other: Integers) -> Floats:
    """Caps, exact but for 1e-18, on the chance that `l` of `n` objects include no more of `own`
    given ones than of so many `other` ones.
    """
    chances, masses = np.empty(len(own)), np.empty(n + 2)
    for i in range(len(own)):
        a, b = own[i], other[i]
        start, stop, chances[i] = bulk(n, a + b, l, _NEGLIGIBLE, masses)
        for t in range(start, stop):
            x = t // 2
            chances[i] += masses[t] * math.exp(
                log_tail(float(x), float(a - x), float(t - x), float(b - t + x))
            )
    return chances

"""Sums of hypergeometric tails, in log space.

A term is a row (m, u, r, count). It puts the mass count * C(m - r, s) * C(L - m - u, l - u - s) /
C(L, l) on s train errors. A statistic is slope * m - drop * s, so its upper tail is s <= z.
"""

import math
from functools import lru_cache

import numpy as np

from dscomb.kernels.jit import Floats, Integers, kernel, plain

_COARSE_STEP = 2.0**-20


@lru_cache(maxsize=8)
def _log_factorials(L: int) -> Floats:
    """log n! as a coarse part, whose sums are exact, and a small remainder.

    One double each would lose seven digits to cancellation at a million objects.
    """
    logs = np.log(np.maximum(np.arange(L + 1), 1))
    coarse = np.round(logs / _COARSE_STEP) * _COARSE_STEP
    return np.stack([coarse.cumsum(), (logs - coarse).cumsum()], axis=1)


@kernel
def _log_share(table: Floats, K: int, i: int, M: int, j: int, l: int) -> float:
    """log of C(K, i) * C(M, j) / C(L, l)."""
    L, total = len(table) - 1, 0.0
    for part in range(2):
        total += (
            (table[K, part] - table[i, part] - table[K - i, part])
            + (table[M, part] - table[j, part] - table[M - j, part])
            - (table[L, part] - table[l, part] - table[L - l, part])
        )
    return total


@kernel
def _series(mass: float, K: int, M: int, n: int, z: int, tolerance: float) -> float:
    """The sum over s <= z, from the mass at a z below the mean. It leaves out under `tolerance`."""
    total, a, b, c, d = mass, float(z), float(M - n + z), float(K - z + 1), float(n - z + 1)
    while True:
        ratio = a * b / (c * d)
        mass *= ratio
        if mass < tolerance * (1.0 - ratio):  # ratios only fall, so the rest is sub-geometric
            return total
        total, a, b, c, d = total + mass, a - 1, b - 1, c + 1, d + 1


@kernel
def _log_weights(terms: Integers, table: Floats, l: int) -> Floats:
    L, weights = len(table) - 1, np.full((len(terms), 2), -np.inf)
    for t in range(len(terms)):
        u, r = terms[t, 1], terms[t, 2]
        if u <= l and r <= L - l:
            none = u - u  # a literal 0 would compile the callee a second time
            weights[t, 0] = math.log(terms[t, 3])
            weights[t, 1] = weights[t, 0] + _log_share(table, L - u - r, l - u, none, none, l)
    return weights


@kernel
def _log_tails(
    terms: Integers,
    weights: Floats,
    table: Floats,
    l: int,
    slope: int,
    drop: int,
    levels: Integers,
    precision: float,
) -> Floats:
    L, found = len(table) - 1, np.full((2, len(levels)), -np.inf)
    tolerance = precision / len(terms)
    # A term's tail is at most its rough size times L + 1. Far below the largest, that cap will do.
    gap = math.log(tolerance / (L + 1))
    rough, cuts = np.empty(len(terms)), np.empty(len(terms), np.int64)
    for i, level in enumerate(levels):
        top, layer, z = -np.inf, -1, 0
        for t in range(len(terms)):
            m, u, r = terms[t, 0], terms[t, 1], terms[t, 2]
            if m != layer:
                layer, z = m, (slope * m - level) // drop
            K, M, n = m - r, L - m - u, l - u
            cuts[t], rough[t] = z, weights[t, 1] if z >= max(0, n - M) else -np.inf
            if rough[t] > top + gap and z * (K + M) < n * K:
                rough[t] = weights[t, 0] + _log_share(table, K, z, M, n - z, l)
            top = max(top, rough[t])
        if top == -np.inf:
            continue
        tail, excess = 0.0, 0.0
        for t in range(len(terms)):
            if rough[t] <= top + gap:
                continue
            m, u, r, z = terms[t, 0], terms[t, 1], terms[t, 2], cuts[t]
            K, M, n = m - r, L - m - u, l - u
            own, edge = math.exp(rough[t] - top), 0.0
            if z * (K + M) < n * K:
                edge = own * (K - z) * (n - z)
                own = _series(own, K, M, n, z, tolerance)
            elif z < min(K, n):  # the whole, less the other tail, whose remainder stays in
                beyond = math.exp(
                    weights[t, 0] + _log_share(table, K, z + 1, M, n - z - 1, l) - top
                )
                edge = beyond * (z + 1) * (M - n + z + 1)
                own -= _series(beyond, M, K, n, n - z - 1, tolerance)
            tail += own
            # De Moivre's identity: Σ (mean − s) · mass(s) over s <= z is edge / (K + M).
            excess += own * (slope * m - level) + drop * (edge - own * n * K) / max(1, K + M)
        # Whether it was skipped or cut short, no term lost more than `tolerance`.
        found[0, i] = top + math.log(tail + precision)
        found[1, i] = top + math.log(max(excess, 0.0) + precision * (1 + abs(level) + slope * L))
    return found


def log_weights(terms: Integers, L: int, l: int) -> Floats:
    """For each term, the logs of its count and of its whole mass."""
    return _log_weights(plain(terms, np.int64), _log_factorials(L), int(l))


def log_tails(
    terms: Integers,
    weights: Floats,
    L: int,
    l: int,
    slope: int,
    drop: int,
    levels: Integers,
    precision: float,
) -> Floats:
    """Two rows, by level: the logs of the mass at or above it, and of Σ mass · (statistic − level).

    What is left out is replaced by a proved cap, so a mass is too high by at most a factor of
    1 + 4 * precision, and never too low but for rounding.
    """
    arrays = plain(terms, np.int64), plain(weights, np.float64), _log_factorials(L)
    return _log_tails(*arrays, int(l), int(slope), int(drop), plain(levels, np.int64), precision)

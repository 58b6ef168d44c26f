"""Sums of hypergeometric tails, in log space.

A term is a row (m, u, r, count). It puts the mass count * C(m - r, s) * C(L - m - u, l - u - s) /
C(L, l) on s train errors. A statistic is slope * m - drop * s, so its upper tail is s <= z.
"""

import math
from functools import lru_cache

import numpy as np

from dscomb.kernels.jit import Floats, Integers, kernel, plain

_PRECISION = 1e-17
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
def _series(mass: float, K: int, M: int, n: int, z: int, tolerance: float) -> tuple[float, float]:
    """The sum over s <= z, given the mass at z below the mean, and a cap on what it left out."""
    total = mass
    for s in range(z, max(0, n - M), -1):
        ratio = float(s * (M - n + s)) / float((K - s + 1) * (n - s + 1))
        mass *= ratio
        if mass < tolerance * (1.0 - ratio):  # ratios only fall, so the rest is sub-geometric
            return total, mass / (1.0 - ratio)
        total += mass
    return total, 0.0


@kernel
def _log_masses(terms: Integers, table: Floats, l: int) -> Floats:
    L, masses = len(table) - 1, np.full(len(terms), -np.inf)
    for t in range(len(terms)):
        u, r = terms[t, 1], terms[t, 2]
        if u <= l and r <= L - l:
            none = u - u  # a literal 0 would compile the callee a second time
            masses[t] = math.log(terms[t, 3]) + _log_share(table, L - u - r, l - u, none, none, l)
    return masses


@kernel
def _log_tail(
    terms: Integers, masses: Floats, table: Floats, l: int, slope: int, drop: int, level: int
) -> tuple[float, float]:
    """The logs of the mass at or above `level`, and of Σ mass · (statistic − level) there."""
    L = len(table) - 1
    # A term's tail is at most its rough size times L + 1. Far below the largest, that cap will do.
    gap = math.log(_PRECISION / (len(terms) * (L + 1)))
    rough, cuts = np.full(len(terms), -np.inf), np.empty(len(terms), np.int64)
    top, layer, z = -np.inf, -1, 0
    for t in range(len(terms)):
        m, u, r = terms[t, 0], terms[t, 1], terms[t, 2]
        if m != layer:
            layer, z = m, (slope * m - level) // drop
        K, M, n = m - r, L - m - u, l - u
        if z < max(0, n - M) or masses[t] == -np.inf:
            continue
        cuts[t], rough[t] = z, masses[t]
        if masses[t] >= top + gap and z * (K + M) < n * K:
            rough[t] = math.log(terms[t, 3]) + _log_share(table, K, z, M, n - z, l)
        top = max(top, rough[t])
    if top == -np.inf:
        return top, top
    tail, excess, n_capped = 0.0, 0.0, 0
    tolerance = _PRECISION / len(terms)
    for t in range(len(terms)):
        if rough[t] < top + gap:
            n_capped += rough[t] > -np.inf
            continue
        m, u, r, z = terms[t, 0], terms[t, 1], terms[t, 2], cuts[t]
        K, M, n = m - r, L - m - u, l - u
        own, edge = math.exp(rough[t] - top), 0.0
        if z * (K + M) < n * K:
            edge = own * (K - z) * (n - z)
            summed, rest = _series(own, K, M, n, z, tolerance)
            own = summed + rest
        elif z < min(K, n):  # the whole, less the other tail; cutting that short raises the result
            beyond = terms[t, 3] * math.exp(_log_share(table, K, z + 1, M, n - z - 1, l) - top)
            edge = beyond * (z + 1) * (M - n + z + 1)
            own -= _series(beyond, M, K, n, n - z - 1, tolerance)[0]
        tail += own
        # De Moivre's identity: Σ (mean − s) · mass(s) over s <= z is edge / (K + M).
        N = max(1, K + M)
        excess += own * (slope * m - level - drop * (n * K / N)) + drop * edge / N
    capped = n_capped * tolerance
    excess = max(excess, 0.0) + capped * (abs(level) + slope * L)
    return top + math.log(tail + capped), top + np.log(excess)


@kernel
def _log_tails(
    terms: Integers, masses: Floats, table: Floats, l: int, slope: int, drop: int, levels: Integers
) -> Floats:
    found = np.empty((2, len(levels)))
    for i in range(len(levels)):
        found[0, i], found[1, i] = _log_tail(terms, masses, table, l, slope, drop, levels[i])
    return found


def log_masses(terms: Integers, L: int, l: int) -> Floats:
    """The log of each term's whole mass."""
    return _log_masses(plain(terms, np.int64), _log_factorials(L), int(l))


def log_tails(
    terms: Integers, masses: Floats, L: int, l: int, slope: int, drop: int, levels: Integers
) -> Floats:
    """Two rows, by level: the log of the mass at or above it, and of the mass-weighted excess."""
    terms, masses = plain(terms, np.int64), plain(masses, np.float64)
    table = _log_factorials(L)
    return _log_tails(terms, masses, table, int(l), int(slope), int(drop), plain(levels, np.int64))

"""The terms of a bound, and their arrangement for quick sums.

A term is a row (m, u, r, count). It puts the mass count * C(m - r, s) * C(L - m - u, l - u - s) /
C(L, l) on s train errors. It may be *trimmed*: scaled to any weight, and cut off where
l * m - L * s is below a floor.

Neighbours that differ only in their trims, with falling floors, are a *staircase*. At any level,
its first terms count in full, and the next one can stand in for all the rest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.hypergeometric import log_pinned_share
from dscomb.kernels.jit import Floats, Integers, kernel, plain

Terms = NDArray[np.int32]

_BAND = 16.0  # terms whose log weights are this close share a unit, and are walked together
_LEAST_BLOCK = 32
_FEW = 32  # most terms have a u and an r below this


class Trims(NamedTuple):
    """By term."""

    log_weights: Floats  # of its whole mass, before the cut
    floors: Floats  # whole numbers, or minus infinity


class Blocks(NamedTuple):
    """Terms by floor, roof, band of weight and then layer, cut into blocks of neighbours."""

    L: float
    l: float
    terms: Terms
    weights: (
        Floats  # in the unit of its block: each term's own, and that with the rest of its stairs
    )
    starts: Integers  # of each block, and then the end
    log_units: Floats
    floors: Floats  # of each block, and its roof: the floor of the terms' predecessors
    lows: Terms  # the least m, u and r of each block
    highs: Terms
    moments: (
        Floats  # of each block before the cut, with the stairs: the mass, Σ mass * m, Σ mass * s
    )
    settled: Floats  # of each block's own mass above its floor: its log, the mean m and the mean s


@kernel
def _log_shares(terms: Terms, L: float, l: float) -> Floats:
    """The log of the chance that u given objects are in train, and r others in test."""
    shares, seen = np.empty(len(terms)), np.full((_FEW, _FEW), np.nan)
    for t in range(len(terms)):
        u, r = terms[t, 1], terms[t, 2]
        if u > l or r > L - l:
            shares[t] = -math.inf
            continue
        is_common = max(u, r) < _FEW
        if is_common and not np.isnan(seen[u, r]):
            shares[t] = seen[u, r]
            continue
        shares[t] = log_pinned_share(L, l, float(u), float(r))
        if is_common:
            seen[u, r] = shares[t]
    return shares


def log_weights(terms: Terms, L: int, l: int) -> Floats:
    """Of each term's whole mass."""
    terms = plain(terms, np.int32)
    logs: Floats = _log_shares(terms, float(L), float(l)) + np.log(terms[:, 3], dtype=np.float64)
    return logs


def untrimmed(terms: Terms, L: int, l: int) -> Trims:
    """The trims that change nothing."""
    return Trims(log_weights(terms, L, l), np.full(len(terms), -np.inf))


@kernel
def _climb(terms: Terms, floors: Floats, roofs: Floats, logs: Floats) -> None:
    for t in range(len(terms) - 1, 0, -1):
        is_next = floors[t] < floors[t - 1]
        for entry in range(3):
            is_next &= terms[t, entry] == terms[t - 1, entry]
        if is_next:
            roofs[t], logs[t - 1] = floors[t - 1], np.logaddexp(logs[t - 1], logs[t])


def arrange(terms: Terms, L: int, l: int, size: int | None, trims: Trims | None) -> Blocks:
    """Blocks of up to `size` terms, which are not settled yet."""
    own, floors = trims or untrimmed(terms, L, l)
    has_mass = own > -np.inf
    terms, own, floors = (
        plain(terms, np.int32).compress(has_mass, 0),
        own[has_mass],
        floors[has_mass],
    )
    roofs, logs = np.full(len(own), np.inf), own.copy()
    if trims:
        _climb(terms, floors, roofs, logs)
    bands = (logs / -_BAND).astype(np.int32)
    order = np.lexsort((bands, roofs, floors)) if trims else bands.argsort(kind="stable")
    terms, keys = terms.take(order, axis=0), [key[order] for key in (bands, floors, roofs)]
    log_units = keys[0].astype(np.float64) * -_BAND
    weights = np.exp([own[order] - log_units, logs[order] - log_units])

    # A block's cap is tight while its layers span less than a deviation of s.
    is_start = np.zeros(len(terms), bool)
    is_start[:: size or max(_LEAST_BLOCK, math.isqrt(L) // 4)] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    starts = np.flatnonzero(is_start)
    m, u, r, _ = terms.T
    mean_s = (m - r) / np.maximum(L - u - r, 1) * (l - u)
    moments = np.stack([np.add.reduceat(weights[1] * x, starts) for x in (1, m, mean_s)], axis=1)
    lows, highs = (extreme.reduceat(terms, starts) for extreme in (np.minimum, np.maximum))
    floors = np.column_stack([key[starts] for key in keys[1:]])
    ends, settled = np.append(starts, len(terms)), np.empty((len(starts), 3))
    return Blocks(
        float(L),
        float(l),
        terms,
        weights,
        ends,
        log_units[starts],
        floors,
        lows,
        highs,
        moments,
        settled,
    )

"""Sums of many hypergeometric tails, each reached from the one before in a few steps.

A term is a row (m, u, r, count). It puts the mass count * C(m - r, s) * C(L - m - u, l - u - s) /
C(L, l) on s train errors. A statistic is slope * m - drop * s, so its upper tail is s <= z. That
is the term's weight times the tail of the table [[z, m - r - z], [l - u - z, L - l - m + z]].

A term may be *trimmed*: scaled to any weight, and cut off where l * m - L * s is below a floor.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.hypergeometric import log_mass, log_tail_cap, scaled_tail, shift
from dscomb.kernels.jit import Floats, Integers, inner, kernel, plain

Terms = NDArray[np.int32]
Table = tuple[float, float, float, float]

_BAND = 16.0  # terms whose log weights are this close share a unit, and are walked together
_LEAST_BLOCK = 32
_FEW = 32  # most terms have a u and an r below this
# Rounding errors grow with the length of a walk, and with how far its tail falls below its peak.
_MOST_STEPS, _MOST_FALL = 2.0**14, 16.0
_MOST_RISE = 1e100
_RESTART_STEPS = 48.0  # what a restart costs, apart from its series


class Trims(NamedTuple):
    """By term."""

    log_weights: Floats  # of its whole mass, before the cut
    floors: Floats  # whole numbers, or minus infinity


class Blocks(NamedTuple):
    """Terms by floor, by band of weight and then by layer, cut into blocks of neighbours."""

    L: float
    l: float
    terms: Terms
    weights: Floats  # each term's whole mass, in the unit of its block
    starts: Integers  # of each block, and then the end
    log_units: Floats
    floors: Floats
    lows: Terms  # the least m, u and r of each block
    highs: Terms
    moments: Floats  # the mass of each block, Σ mass * m and Σ mass * s


class _Level(NamedTuple):
    slope: float
    drop: float
    value: float


class _Sums(NamedTuple):
    log_unit: float
    tail: float
    excess: float


class _Walk(NamedTuple):
    """The last table visited, and what has happened since the last restart from the series."""

    table: Table
    log_unit: float
    tail: float
    flux: float  # 0 where the walk cannot go on
    peak: float
    steps: float
    reach: float  # the distance beyond which a restart is cheaper


@kernel
def _log_shares(terms: Terms, L: float, l: float) -> Floats:
    """The log of the chance that u given objects are in train, and r others in test."""
    shares, seen = np.empty(len(terms)), np.full((_FEW, _FEW), np.nan)
    for t in range(len(terms)):
        u, r = terms[t, 1], terms[t, 2]
        is_common = max(u, r) < _FEW
        if is_common and not np.isnan(seen[u, r]):
            shares[t] = seen[u, r]
            continue
        shares[t] = log_mass(float(u), 0.0, l - u, L - l)
        shares[t] += log_mass(0.0, float(r), l - u, L - l - r)
        if is_common:
            seen[u, r] = shares[t]
    return shares


@inner
def _new_walk() -> _Walk:
    return _Walk((0.0, 0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


@inner
def _cut(blocks: Blocks, block: int, level: _Level, m: float) -> float:
    """The most train errors that reach the level. Up to 2**24 objects, floats give it exactly."""
    most = (level.slope * m - level.value) / level.drop
    if blocks.floors[block] > -math.inf:
        most = min(most, (blocks.l * m - blocks.floors[block]) / blocks.L)
    return float(np.floor(most))


@inner
def _table(blocks: Blocks, block: int, t: int, level: _Level) -> Table:
    m, u, r = float(blocks.terms[t, 0]), blocks.terms[t, 1], blocks.terms[t, 2]
    z = _cut(blocks, block, level, m)
    return z, m - r - z, blocks.l - u - z, blocks.L - blocks.l - m + z


@inner
def _add(sums: _Sums, log_unit: float, tail: float, excess: float) -> _Sums:
    if tail <= 0:
        return sums
    if log_unit > sums.log_unit:
        old = math.exp(sums.log_unit - log_unit)
        return _Sums(log_unit, sums.tail * old + tail, sums.excess * old + excess)
    new = math.exp(log_unit - sums.log_unit)
    return _Sums(sums.log_unit, sums.tail + tail * new, sums.excess + excess * new)


@inner
def _walk_block(
    blocks: Blocks, block: int, level: _Level, walk: _Walk, sums: _Sums
) -> tuple[_Walk, _Sums]:
    terms, band = blocks.terms, blocks.log_units[block]
    (a0, b0, c0, d0), unit, tail, flux, peak, steps, reach = walk
    total, excess = 0.0, 0.0
    # A term below its even share of the sum so far needs no digits of its own.
    slight = math.exp(sums.log_unit - band - unit) * sums.tail / len(terms)
    for t in range(blocks.starts[block], blocks.starts[block + 1]):
        m, weight, (a, b, c, d) = terms[t, 0], blocks.weights[t], _table(blocks, block, t, level)
        if a < 0 or d < 0:
            continue
        distance = (a - a0) + abs(b - b0) + abs(c - c0) + (d0 - d)
        steps += distance
        near = a >= a0 and d <= d0 and distance <= reach and steps <= _MOST_STEPS
        walked = near and flux > 0 and b > 0 and c > 0
        if walked:  # down first and then up, so that the tail peaks at an end
            b1, c1 = max(b, b0), max(c, c0)
            by_d, flux = shift(flux, d0 + 1, d + 1, c0, b0, a0 + 1)
            by_b1, flux = shift(flux, b0, b1, a0 + 1, d + 1, c0)
            by_c1, flux = shift(flux, c0, c1, d + 1, a0 + 1, b1)
            by_a, flux = shift(flux, a0 + 1, a + 1, b1, c1, d + 1)
            by_b, flux = shift(flux, b1, b, a + 1, d + 1, c1)
            by_c, flux = shift(flux, c1, c, d + 1, a + 1, b)
            tail += (by_a + by_b + by_c) - (by_d + by_b1 + by_c1)
            peak = max(peak, tail)
            precise = peak * weight <= _MOST_FALL * (tail * weight + slight)
            walked = precise and flux > 0 and tail < _MOST_RISE
        if not walked:
            sums = _add(sums, band + unit, total, excess)
            unit, tail, flux, length = scaled_tail(a, b, c, d)
            total, excess, peak, steps, reach = 0.0, 0.0, tail, 0.0, _RESTART_STEPS + length / 2
            slight = math.exp(sums.log_unit - band - unit) * sums.tail / len(terms)
        a0, b0, c0, d0 = a, b, c, d
        # De Moivre's identity: Σ (mean − s) * mass(s) over s <= z is flux * (n + 1) / n.
        n = a + b + c + d
        minus_s = (flux * (n + 1) - tail * (a + b) * (a + c)) / max(n, 1.0)
        total += weight * tail
        excess += weight * (tail * (level.slope * m - level.value) + level.drop * minus_s)
    walk = _Walk((a0, b0, c0, d0), unit, tail, flux, peak, steps, reach)
    return walk, _add(sums, band + unit, total, excess)


@inner
def _corner(blocks: Blocks, block: int, level: _Level, first: Terms, last: Terms) -> Table:
    """From lows to highs, a table whose tail no term of a block exceeds; reversed, the least."""
    m = float(first[block, 0])
    a = _cut(blocks, block, level, float(last[block, 0]))
    test_errors = m - _cut(blocks, block, level, m)
    b, c = test_errors - last[block, 2], blocks.l - last[block, 1] - a
    return a, b, c, blocks.L - blocks.l - test_errors


@inner
def _sum_blocks(blocks: Blocks, level: _Level, precision: float) -> _Sums:
    """Leaves out at most `precision` of the sum, and adds at most as much."""
    n_blocks = len(blocks.log_units)
    caps, heaviest = np.empty(n_blocks), 0
    for block in range(n_blocks):
        cap = log_tail_cap(*_corner(blocks, block, level, blocks.lows, blocks.highs))
        caps[block] = blocks.log_units[block] + math.log(blocks.moments[block, 0]) + cap
        if caps[block] > caps[heaviest]:
            heaviest = block
    walk = _new_walk()
    sums = _Sums(-math.inf, 0.0, 0.0)
    for turn in range(n_blocks):
        block = (heaviest + turn) % n_blocks  # the sooner the sum is large, the more is skipped
        if caps[block] <= sums.log_unit + math.log(sums.tail * precision / n_blocks):
            continue
        a, b, c, d = _corner(blocks, block, level, blocks.highs, blocks.lows)
        if log_tail_cap(b - 1, a + 1, d + 1, c - 1) < math.log(precision):  # of the other tail
            mass = blocks.moments[block, 0]
            moment = level.slope * blocks.moments[block, 1] - level.drop * blocks.moments[block, 2]
            sums = _add(sums, blocks.log_units[block], mass, moment - level.value * mass)
        else:
            walk, sums = _walk_block(blocks, block, level, walk, sums)
    return sums


@kernel
def _log_tails(
    blocks: Blocks, slope: float, drop: float, levels: Floats, precision: float
) -> Floats:
    found = np.empty((2, len(levels)))
    span = slope * (blocks.L - blocks.l) + (drop - slope) * blocks.l  # of the statistic's values
    for i, level in enumerate(levels):
        log_unit, tail, excess = _sum_blocks(blocks, _Level(slope, drop, level), precision)
        lost = precision * tail
        found[0, i] = log_unit + math.log(tail + lost)
        found[1, i] = log_unit + math.log(max(excess, 0.0) + 2 * lost * (span + abs(level)))
    return found


@kernel
def _layer_tails(
    blocks: Blocks, slope: float, drop: float, levels: Floats, places: Integers, found: Floats
) -> None:
    for i, value in enumerate(levels):
        level, walk = _Level(slope, drop, value), _new_walk()
        for t, place in enumerate(places):
            walk, sums = _walk_block(blocks, t, level, walk, _Sums(-math.inf, 0.0, 0.0))
            found[place, i] += math.exp(sums.log_unit + math.log(sums.tail))


@kernel
def _cells(blocks: Blocks, level: _Level, stop: float) -> Floats:
    cells, n = np.empty((len(blocks.terms), 2)), 0
    for block, log_unit in enumerate(blocks.log_units):
        for t in range(blocks.starts[block], blocks.starts[block + 1]):
            a, b, c, d = _table(blocks, block, t, level)
            value = level.slope * blocks.terms[t, 0] - level.drop * a
            if value < stop and min(a, b, c, d) >= 0:
                cells[n, 0] = value
                cells[n, 1] = log_unit + math.log(blocks.weights[t]) + log_mass(a, b, c, d)
                n += 1
    return cells[:n]


def _plain(blocks: Blocks) -> Blocks:
    """Arrays that came from another process may be read-only."""
    arrays = blocks[2:]
    if all(array.flags.carray for array in arrays):
        return blocks
    return Blocks(blocks.L, blocks.l, *(plain(array, array.dtype) for array in arrays))


def log_weights(terms: Terms, L: int, l: int) -> Floats:
    """Of each term's whole mass. Its u must be at most l, and its r at most L - l."""
    terms = plain(terms, np.int32)
    logs: Floats = _log_shares(terms, float(L), float(l)) + np.log(terms[:, 3], dtype=np.float64)
    return logs


def into_blocks(
    terms: Terms, L: int, l: int, size: int | None = None, trims: Trims | None = None
) -> Blocks:
    """Prepare terms, which are fastest in the order of their layers, for any number of sums."""
    terms = plain(terms, np.int32)
    if trims is None:
        terms = terms.compress((terms[:, 1] <= l) & (terms[:, 2] <= L - l), 0)  # others weigh 0
        trims = Trims(log_weights(terms, L, l), np.full(len(terms), -np.inf))
    bands = (trims.log_weights / -_BAND).astype(np.int32)
    order = np.lexsort((bands, trims.floors))
    terms, bands, floors = terms.take(order, axis=0), bands[order], trims.floors[order]
    log_units = bands.astype(np.float64) * -_BAND
    weights: Floats = np.exp(trims.log_weights[order] - log_units)

    # A block's cap is tight while its layers span less than a deviation of s.
    is_start = np.ones(len(terms), bool)
    is_start[1:] = (bands[1:] != bands[:-1]) | (floors[1:] != floors[:-1])
    is_start[:: size or max(_LEAST_BLOCK, math.isqrt(L) // 4)] = True
    starts = np.flatnonzero(is_start)
    m, u, r, _ = terms.T
    mean_s = (m - r) / np.maximum(L - u - r, 1) * (l - u)
    moments = np.stack([np.add.reduceat(weights * x, starts) for x in (1, m, mean_s)], axis=1)
    lows, highs = (extreme.reduceat(terms, starts) for extreme in (np.minimum, np.maximum))
    by_block = np.append(starts, len(terms)), log_units[starts], floors[starts], lows, highs
    return Blocks(float(L), float(l), terms, weights, *by_block, moments)


def log_tails(blocks: Blocks, slope: int, drop: int, levels: Integers, precision: float) -> Floats:
    """Two rows, by level: the logs of the mass at or above it, and of Σ mass · (statistic − level).

    What is left out is replaced by a proved cap, so a mass is too high by at most a factor of
    1 + 4 * precision, and never too low but for rounding. The slope must not exceed the drop.
    """
    values = plain(levels, np.float64)
    return _log_tails(_plain(blocks), float(slope), float(drop), values, precision)


def layer_tails(
    terms: Terms,
    L: int,
    l: int,
    slope: int,
    drop: int,
    levels: Integers,
    trims: Trims | None = None,
) -> tuple[Integers, Floats]:
    """The layers, and by layer and level the mass at or above it. No term is skipped."""
    layers, blocks = np.unique(terms[:, 0]), into_blocks(terms, L, l, 1, trims)
    found, places = np.zeros((len(layers), len(levels))), layers.searchsorted(blocks.terms[:, 0])
    _layer_tails(blocks, float(slope), float(drop), plain(levels, np.float64), places, found)
    return layers.astype(np.int64), found


def cells_between(blocks: Blocks, slope: int, drop: int, start: int, stop: int) -> Floats:
    """Rows (value, log mass) for the values in `range(start, stop)`, at most `drop` of them."""
    return _cells(_plain(blocks), _Level(float(slope), float(drop), float(start)), float(stop))

"""Sums of many hypergeometric tails, each reached from the one before in a few steps.

A statistic is slope * m - drop * s, so its upper tail is s <= z. For a term (m, u, r) that is its
weight times the tail of the table [[z, m - r - z], [l - u - z, L - l - m + z]].
"""

import math
from typing import NamedTuple

import numpy as np

from dscomb.kernels.hypergeometric import log_mass, log_tail_cap, scaled_tail, shift
from dscomb.kernels.jit import Floats, Integers, inner, kernel, plain
from dscomb.kernels.terms import Blocks, Terms, Trims, arrange

Table = tuple[float, float, float, float]

# Rounding errors grow with the length of a walk, and with how far its tail falls below its peak.
_MOST_STEPS, _MOST_FALL = 2.0**14, 16.0
_MOST_RISE = 1e100
_RESTART_STEPS = 48.0  # what a restart costs, apart from its series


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


@inner
def _new_walk() -> _Walk:
    return _Walk((0.0, 0.0, 0.0, 0.0), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


@inner
def _reach(level: _Level, m: float) -> float:
    """The train errors at which a statistic equals the level. Up to 2**24 objects, floats round
    them down exactly, and compare them exactly with those of a floor.
    """
    return (level.slope * m - level.value) / level.drop


@inner
def _stair(blocks: Blocks, block: int, m: float) -> tuple[float, float]:
    """The train errors at a block's roof and at its floor."""
    floor, roof = blocks.floors[block, 0], blocks.floors[block, 1]
    if floor == -math.inf and roof == math.inf:
        return floor, roof
    return _reach(_Level(blocks.l, blocks.L, roof), m), _reach(_Level(blocks.l, blocks.L, floor), m)


@inner
def _cut(blocks: Blocks, block: int, level: _Level, m: float) -> float:
    """The most train errors that count."""
    return float(np.floor(min(_reach(level, m), _stair(blocks, block, m)[1])))


@inner
def _table(blocks: Blocks, t: int, z: float) -> Table:
    m, u, r = float(blocks.terms[t, 0]), blocks.terms[t, 1], blocks.terms[t, 2]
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
        m = float(terms[t, 0])
        z, (bottom, top) = _reach(level, m), _stair(blocks, block, m)
        weight = blocks.weights[0, t] if z >= top else blocks.weights[1, t]
        a, b, c, d = _table(blocks, t, np.floor(min(z, top)))
        if a < 0 or d < 0 or z < bottom:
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
def _stairs_passed(blocks: Blocks, block: int, level: _Level) -> int:
    """How many of its roof and its floor are at or above the level, or -1 if that varies."""
    before, passed = 0, 0
    for m in (float(blocks.lows[block, 0]), float(blocks.highs[block, 0])):
        z, (bottom, top) = _reach(level, m), _stair(blocks, block, m)
        before, passed = passed, int(z >= bottom) + int(z >= top)
    return passed if passed == before else -1


@inner
def _sum_blocks(blocks: Blocks, level: _Level, precision: float) -> _Sums:
    """Leaves out at most `precision` of the sum, and adds at most as much."""
    n_blocks, sums = len(blocks.log_units), _Sums(-math.inf, 0.0, 0.0)
    caps, heaviest = np.full(n_blocks, -math.inf), 0
    for block in range(n_blocks):
        passed = _stairs_passed(blocks, block, level)
        if passed == 2:
            log, m, s = blocks.settled[block, 0], blocks.settled[block, 1], blocks.settled[block, 2]
            if log > -math.inf:
                sums = _add(sums, log, 1.0, level.slope * m - level.drop * s - level.value)
        elif passed:
            cap = log_tail_cap(*_corner(blocks, block, level, blocks.lows, blocks.highs))
            caps[block] = blocks.log_units[block] + math.log(blocks.moments[block, 0]) + cap
            if caps[block] > caps[heaviest]:
                heaviest = block
    walk = _new_walk()
    for turn in range(n_blocks):
        block = (heaviest + turn) % n_blocks  # the sooner the sum is large, the more is skipped
        if caps[block] == -math.inf:
            continue
        if caps[block] <= sums.log_unit + math.log(sums.tail * precision / n_blocks):
            continue
        a, b, c, d = _corner(blocks, block, level, blocks.highs, blocks.lows)
        other_tail = log_tail_cap(b - 1, a + 1, d + 1, c - 1)
        if other_tail < math.log(precision) and _stairs_passed(blocks, block, level) == 1:
            mass = blocks.moments[block, 0]
            moment = level.slope * blocks.moments[block, 1] - level.drop * blocks.moments[block, 2]
            sums = _add(sums, blocks.log_units[block], mass, moment - level.value * mass)
        else:
            walk, sums = _walk_block(blocks, block, level, walk, sums)
    return sums


@kernel
def _settle(blocks: Blocks) -> None:
    # Two statistics whose levels every s reaches: m - s + 2 L, and 2 L - s.
    walk, none, L = _new_walk(), _Sums(-math.inf, 0.0, 0.0), blocks.L
    for block in range(len(blocks.log_units)):
        if blocks.floors[block, 0] > -math.inf:
            _, by_test = _walk_block(blocks, block, _Level(1.0, 1.0, -2 * L), walk, none)
            walk, by_train = _walk_block(blocks, block, _Level(0.0, 1.0, -2 * L), walk, none)
            s = 2 * L - by_train.excess / by_train.tail
            blocks.settled[block, 0] = by_train.log_unit + math.log(by_train.tail)
            blocks.settled[block, 1] = by_test.excess / by_test.tail - 2 * L + s
            blocks.settled[block, 2] = s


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
            m = float(blocks.terms[t, 0])
            z, (bottom, top) = np.floor(_reach(level, m)), _stair(blocks, block, m)
            (a, b, c, d), value = _table(blocks, t, z), level.slope * m - level.drop * z
            if value < stop and bottom < z <= top and min(a, b, c, d) >= 0:
                cells[n, 0] = value
                cells[n, 1] = log_unit + math.log(blocks.weights[1, t]) + log_mass(a, b, c, d)
                n += 1
    return cells[:n]


def _plain(blocks: Blocks) -> Blocks:
    """Arrays that came from another process may be read-only."""
    arrays = blocks[2:]
    if all(array.flags.carray for array in arrays):
        return blocks
    return Blocks(blocks.L, blocks.l, *(plain(array, array.dtype) for array in arrays))


def into_blocks(
    terms: Terms, L: int, l: int, size: int | None = None, trims: Trims | None = None
) -> Blocks:
    """Prepare terms, which are fastest in the order of their layers, for any number of sums."""
    blocks = arrange(terms, L, l, size, trims)
    if trims:
        _settle(blocks)
    return blocks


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

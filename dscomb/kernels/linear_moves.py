"""The neighbours of a linear classifier: all of them, or the one along a random ray.

A key has a bit for each *site*, a distinct point, that it calls positive. A move flips one site.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from dscomb.kernels.atlas import bit_of, flip_bit
from dscomb.kernels.cones import find_hull, find_inside, new_room, split_off
from dscomb.kernels.hashing import random_share
from dscomb.kernels.jit import Floats, Integers, Words, inner, int64
from dscomb.kernels.moves import (
    CODE,
    IS_EDGE,
    RISE,
    draw,
    draw_move,
    inferiority,
    list_moves,
    make_move,
)
from dscomb.kernels.vectors import Code, Value, vector_code

_LANES = 16
_NARROWEST = 1e-9  # of a classifier along a ray, or the walker's place in it is unsure


class Arrangement(NamedTuple):
    normals: Floats  # a unit column for each site: its coordinates and a constant, transformed
    gains: Integers  # the errors that a site adds by turning positive
    sizes: Integers
    noise: float  # how far rounding may have moved a normal
    shaken: Floats  # the normals in general position, whose family holds this one
    log_counts: Floats  # of the subsets of all sites but the first, by their greatest size
    n_positives: int


class Rays(NamedTuple):
    """A walker's place is a vector of weights."""

    blocks: Floats  # [block, coordinate, lane]; spare lanes are NaN
    gains: Integers

    @classmethod
    def of(cls, coordinates: Floats, gains: Integers) -> Rays:
        """From a row for each site, the constant included."""
        count, n = coordinates.shape
        padded = np.concatenate([coordinates, np.full((-count % _LANES, n), np.nan)])
        return cls(padded.reshape(-1, _LANES, n).transpose(0, 2, 1).copy(), gains)


@inner
def _rise(gains: Integers, key: Words, site: int) -> int:
    return int64(gains[site] * (1 - 2 * int64(bit_of(key, site))))


@inner
def _hull(family: Arrangement, key: Words, names: Integers, for_outsiders: int) -> Integers:
    """A site that spans nothing is named by its complement. A non-member gets no names."""
    n, count = family.normals.shape
    room = new_room(n, count)
    vectors = np.empty((n + 1, count))
    for j in range(count):
        site = max(names[j], ~names[j])
        sign = 2.0 * bit_of(key, site) - 1
        for i in range(n):
            vectors[i, j] = sign * family.normals[i, site]
    if not find_inside(room, vectors, family.noise):
        return names[:0]
    return find_hull(room, vectors, names, family.noise, for_outsiders)


@list_moves.register(Arrangement)
def _walls(family: Arrangement, key: Words) -> Integers:
    sites = _hull(family, key, np.arange(len(family.gains)), int64(0))
    moves = np.empty((len(sites), 3), np.int64)
    for row, site in enumerate(sites):
        moves[row, CODE], moves[row, RISE] = site, _rise(family.gains, key, site)
        moves[row, IS_EDGE] = family.sizes[site] == 1
    return moves


@inferiority.register(Arrangement)
def _avoidable(family: Arrangement, key: Words) -> int:
    """An error can be avoided at no cost unless the sites that must stay force it."""
    names = np.empty(len(family.gains), np.int64)
    low, high, total = 0, len(names), 0
    for site in range(len(names)):
        if _rise(family.gains, key, site) == -family.sizes[site]:
            high -= 1
            names[high] = ~site
        else:
            names[low], low = site, low + 1
    for name in _hull(family, key, names, int64(1)):
        total += family.sizes[~name]
    return total


@draw.register(Arrangement)
def _draw_cell(family: Arrangement, key: Words, stream: np.uint64) -> tuple[int, float]:
    """In general position, a classifier that calls the first site positive is told by the walls on
    which its weights come nearest to that site's normal. Each set of up to d walls tells one.
    """
    (n, count), logs, k, position = family.shaken.shape, family.log_counts, int64(0), int64(2)
    room, drawn = new_room(n, count), math.log1p(-random_share(stream, int64(0))) + logs[-1]
    while logs[k] < drawn:
        room.active[k], is_new = 0, False
        while not is_new:
            room.active[k] = 1 + int(random_share(stream, position) * (count - 1))
            position, is_new = position + 1, True
            for j in range(k):
                is_new &= room.active[j] != room.active[k]
        k += 1
    split_off(room, family.shaken, k)
    for j in range(k):
        room.scores[0, room.active[j]] = -room.shares[1, j]
    errors, is_mirrored = family.n_positives, random_share(stream, int64(1)) < 0.5
    for word in range(len(key)):
        bits, first = np.uint64(0), np.uint64(64 * word)
        for bit in range(np.uint64(min(64, count - 64 * word))):
            is_positive = (room.scores[0, first + bit] > 0) != is_mirrored
            bits |= np.uint64(is_positive) << bit
            errors += family.gains[first + bit] if is_positive else 0
        key[word] = bits
    return errors, logs[-1] + math.log(2)


@make_move.register(Rays)
@make_move.register(Arrangement)
def _flip(family: Arrangement | Rays, key: Words, code: int) -> None:
    flip_bit(key, code, np.uint64(1))


@vector_code
def _shoot(code: Code, blocks: Value, n_blocks: Value, n: Value, places: Value) -> Value:
    """The first site that a ray from `places[0]` against `places[1]` meets. The next two rows start
    with 1 over the times of two meetings, or 0. Nothing is fused, so all CPUs agree.
    """
    reals, wholes = (ir.VectorType(kind, _LANES) for kind in (ir.DoubleType(), ir.IntType(64)))
    first, second, sites = (code.variable(kind(None)) for kind in (reals, reals, wholes))

    def larger(a: Value, b: Value) -> Value:
        return code.select(code.fcmp_ordered(">", a, b), a, b)

    def meet(rates: Value, names: Value) -> None:
        known = code.load(first)
        is_first = code.fcmp_ordered(">", rates, known)
        code.store(larger(code.select(is_first, known, rates), code.load(second)), second)
        code.store(code.select(is_first, names, code.load(sites)), sites)
        code.store(larger(rates, known), first)

    with code.loop(n_blocks) as block:
        sums = [code.variable(reals(None)) for _ in range(2)]
        with code.loop(n) as i:
            x = code.read(reals, blocks, code.times(code.add(code.mul(block, n), i), _LANES))
            for row, total in enumerate(sums):
                weight = code.read(reals.element, places, code.times(n, row), i)
                term = code.fmul(x, code.broadcast(weight, _LANES))
                code.store(code.fadd(code.load(total), term), total)
        names = code.add(
            code.broadcast(code.times(block, _LANES), _LANES), wholes([*range(_LANES)])
        )
        meet(code.fdiv(code.load(sums[1]), code.load(sums[0])), names)
    for distance in (8, 4, 2, 1):
        order = [lane ^ distance for lane in range(_LANES)]
        rates, later, names = (code.permute(code.load(v), order) for v in (first, second, sites))
        meet(rates, names)
        code.store(larger(later, code.load(second)), second)
    lane = ir.IntType(32)(0)
    for row, rates in enumerate((first, second), 2):
        code.write(code.extract_element(code.load(rates), lane), places, code.times(n, row))
    return code.extract_element(code.load(sites), lane)


@draw_move.register(Rays)
def _along_ray(
    family: Rays, key: Words, places: Floats, stream: np.uint64
) -> tuple[bool, int, int]:
    """Stop halfway between the first two walls on a ray whose direction is uniform in a cube."""
    n, length = places.shape[1], 0.0
    for i in range(n):
        places[1, i] = 2 * random_share(stream, int64(i)) - 1
    site = int64(_shoot(family.blocks, len(family.blocks), n, places))
    first, second = places[2, 0], places[3, 0]
    time = (1 / first + 1 / second) / 2 if second > 0 else 2 / first
    for i in range(n):
        places[1, i] = places[0, i] - time * places[1, i]
        length += places[1, i] * places[1, i]
    factor = 1 / math.sqrt(length)
    for i in range(n):
        places[1, i] *= factor
    is_clear = first - second > _NARROWEST * first * max(second, 1.0)
    return is_clear, site, _rise(family.gains, key, site)

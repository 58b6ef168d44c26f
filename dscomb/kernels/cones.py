"""Cones that unit vectors span: a direction inside their dual, their edges, and what they miss.

Vectors are the columns of an array, whose last row is spare. Dividing each by its product with an
inner direction puts them all in one plane, where the cone's edges are the vertices of their convex
hull. Those are found one by one, after Clarkson (1994), so no facet is ever listed.
"""

import math
from typing import NamedTuple

import numpy as np

from dscomb.kernels.hashing import random_share
from dscomb.kernels.jit import Floats, Integers, inner, int64, lean

_CLEARLY = 1e-8  # a shortcut settles a vector only beyond this
_IDLE_SIEVES = 4


class Room(NamedTuple):
    """For least squares on some of the columns, the *active* ones."""

    basis: Floats  # orthonormal rows; the last is the residual
    triangle: Floats  # row k has the coordinates of active column k; the last, the target's
    active: Integers
    shares: Floats  # of the active columns: the present ones, and those of a trial
    scores: Floats  # by column
    target: Floats


@inner
def new_room(n: int, n_columns: int) -> Room:
    basis, triangle = np.empty((n + 2, n + 1)), np.empty((n + 2, n + 1))
    active, shares = np.empty(n + 1, np.int64), np.empty((2, n + 1))
    return Room(basis, triangle, active, shares, np.empty((2, n_columns)), np.empty(n + 1))


@lean
def _products(columns: Floats, count: int, n: int, rows: Floats, row: int, scores: Floats) -> None:
    for j in range(count):
        scores[0, j] = 0.0
    for i in range(n):
        factor = rows[row, i]
        for j in range(count):
            scores[0, j] += factor * columns[i, j]


@lean
def _orthonormalise(room: Room, row: int, k: int, n: int) -> float:
    """A row of the basis against its first k, twice over, which keeps a tiny rest accurate."""
    basis, length = room.basis, 0.0
    for j in range(k):
        room.triangle[row, j] = 0.0
    for _ in range(2):
        for j in range(k):
            product = 0.0
            for i in range(n):
                product += basis[j, i] * basis[row, i]
            room.triangle[row, j] += product
            for i in range(n):
                basis[row, i] -= product * basis[j, i]
    for i in range(n):
        length += basis[row, i] * basis[row, i]
    length = math.sqrt(length)
    factor = 1 / max(length, 1e-300)
    for i in range(n):
        basis[row, i] *= factor
    return length


@lean
def _solve(room: Room, k: int) -> None:
    """The trial shares of the vector whose coordinates are the triangle's last row."""
    triangle, last = room.triangle, len(room.triangle) - 1
    for j in range(k - 1, -1, -1):
        rest = triangle[last, j]
        for later in range(j + 1, k):
            rest -= triangle[later, j] * room.shares[1, later]
        room.shares[1, j] = rest / triangle[j, j]


@lean
def _project(room: Room, columns: Floats, count: int, n: int, noise: float) -> tuple[int, bool]:
    """Lawson and Hanson's non-negative least squares: the number of active columns, and whether
    the target lies in the cone. If not, the residual separates the two.
    """
    basis, _, active, shares, scores, target = room
    k, known, last = int64(0), int64(0), len(basis) - 1
    for _ in range(64 * n):
        for j in range(known, k):
            for i in range(n):
                basis[j, i] = columns[i, active[j]]
            room.triangle[j, j] = _orthonormalise(room, j, j, n)
        for i in range(n):
            basis[last, i] = target[i]
        distance, known = _orthonormalise(room, last, k, n), k
        _solve(room, k)
        step, total = 1.0, 1.0
        for j in range(k):
            if shares[1, j] <= 0 and shares[0, j] <= step * (shares[0, j] - shares[1, j]):
                step, known = shares[0, j] / max(shares[0, j] - shares[1, j], 1e-300), j
        for j in range(k):
            shares[0, j] = max(shares[0, j] + step * (shares[1, j] - shares[0, j]), 0.0)
            total += shares[0, j]
        if known < k:
            k -= 1
            for j in range(known, k):
                active[j], shares[0, j] = active[j + 1], shares[0, j + 1]
            continue
        if k == n or distance <= noise * total:
            return k, True
        _products(columns, count, n, basis, last, scores)
        best, most = -1, noise
        for j in range(count):
            if scores[0, j] > most:
                best, most = j, scores[0, j]
        if best < 0:
            break
        active[k], shares[0, k], k = best, 0.0, k + 1
    return k, False


@lean
def find_inside(room: Room, vectors: Floats, noise: float) -> bool:
    """Whether some direction has a positive product with every vector. One far from all walls,
    and in no special position, is left as the residual. The spare row gets 1 over each product.
    """
    n, count, last = len(vectors) - 1, vectors.shape[1], len(room.basis) - 1
    for i in range(n + 1):
        room.target[i] = i == n
    for j in range(count):
        vectors[n, j] = 1.0
    if _project(room, vectors, count, n + 1, noise)[1]:
        return False
    reach = room.basis[last, n] / math.sqrt(n)
    for i in range(n):
        shift = random_share(np.uint64(n), int64(i)) - 0.5
        room.basis[last, i] = reach * shift - room.basis[last, i]
    _products(vectors, count, n, room.basis, last, room.scores)
    is_inside = True
    for j in range(count):
        is_inside &= room.scores[0, j] > 0
        vectors[n, j] = 1 / room.scores[0, j]
    return is_inside


@lean
def split_off(room: Room, vectors: Floats, k: int) -> None:
    """Take the first vector as a residual plus the trial shares of k active ones, and score all
    vectors by their products with that residual.
    """
    n, last = len(vectors), len(room.basis) - 1
    for j in range(k + 1):
        row, column = (j, room.active[j]) if j < k else (last, 0)
        for i in range(n):
            room.basis[row, i] = vectors[i, column]
        room.triangle[row, j] = _orthonormalise(room, row, j, n)
    _solve(room, k)
    _products(vectors, vectors.shape[1], n, room.basis, last, room.scores)


@lean
def _mark_simplex(room: Room, vectors: Floats, count: int, normals: Floats) -> None:
    """Score each vector by how far it is inside the cone of the n active columns."""
    n, last, scores = len(normals), len(room.basis) - 1, room.scores
    for i in range(n):
        for j in range(n):
            room.triangle[last, j] = room.basis[j, i]
        _solve(room, n)
        for j in range(n):
            normals[j, i] = room.shares[1, j]
    for j in range(count):
        scores[1, j] = 1.0
    for facet in range(n):
        size = 0.0
        for i in range(n):
            size += abs(normals[facet, i])
        _products(vectors, count, n, normals, facet, scores)
        for j in range(count):
            scores[1, j] = min(scores[1, j], scores[0, j] * (1 / size))


@lean
def _sieve(vectors: Floats, names: Integers, count: int, scores: Floats, row: int) -> int:
    """Drop the vectors whose scores are clearly positive, and keep the order of the others."""
    for i in range(len(vectors)):
        kept = np.uint64(0)
        for j in range(count):
            vectors[i, kept] = vectors[i, j]
            kept += np.uint64(scores[row, j] <= _CLEARLY)
    kept = np.uint64(0)
    for j in range(count):
        names[kept] = names[j]
        kept += np.uint64(scores[row, j] <= _CLEARLY)
    return int64(kept)


@inner
def find_hull(
    room: Room, vectors: Floats, names: Integers, noise: float, for_outsiders: int
) -> Integers:
    """The names of the cone's edges, after `find_inside`. Both arrays are used up.

    Vectors with negative names, which come last, span nothing. `for_outsiders` gives those of them
    that lie outside the cone, in place of the edges.
    """
    n, count, last, scores = len(vectors) - 1, len(names), len(room.basis) - 1, room.scores
    edges, normals = np.empty((n, count)), np.empty((n, n))
    found, n_found, n_edges, n_idle = np.empty(count + 1, np.int64), 0, int64(0), 0
    while count and (names[count - 1] < 0 or not for_outsiders):
        for i in range(n):
            room.target[i] = vectors[i, count - 1]
        k, is_inside = _project(room, edges, n_edges, n, noise)
        if is_inside:
            count -= 1
            if k == n and n_idle < _IDLE_SIEVES and count > n:
                _mark_simplex(room, vectors, count, normals)
                left = _sieve(vectors, names, count, scores, int64(1))
                n_idle, count = n_idle + (left == count), left
            continue
        _products(vectors, count, n, room.basis, last, scores)
        best, most = -1, 0.0
        for j in range(count):
            reach = (scores[0, j] - noise) * vectors[n, j]
            if reach > most and names[j] >= 0 and n_edges < len(names):
                best, most = j, reach
        if best < 0:
            scores[0, count - 1] = 1.0
            for j in range(count):
                found[n_found] = names[j]
                n_found += scores[0, j] > _CLEARLY
        else:
            for i in range(n):
                edges[i, n_edges] = vectors[i, best]
            found[n_found] = names[best]
            n_edges, n_found = n_edges + 1, n_found + (not for_outsiders)
            if not for_outsiders:  # then the order is free, and the last one stays the last
                for place, source in (
                    (best, max(count - 2, best)),
                    (max(count - 2, best), count - 1),
                ):
                    names[place] = names[source]
                    for i in range(n + 1):
                        vectors[i, place] = vectors[i, source]
                count -= 1
            continue
        count = _sieve(vectors, names, count, scores, int64(0))
    return found[:n_found]

"""Every set that a line cuts off from distinct points of the plane, each once, as flips.

The directions in which a set can be cut off form an arc. Where the arc starts, the line meets a
point of the set, the *pivot*, with another point ahead of it. So a line turns once about each
point, and each ray on which it meets a point gives one set.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir

from dscomb.kernels.flips import Objects
from dscomb.kernels.jit import Integers, Words, inner, int64, kernel, lean, plain_fields
from dscomb.kernels.vectors import Code, Value, vector_code

COORDINATE_BITS = 61  # so that cross products of differences fit into 128

N_ROWS, N_FLIPS, N_WALLS, FEWEST_ERRORS = range(4)  # of each pivot

_LISTED, _FLIPPED = 1, 2


class Plane(NamedTuple):
    """Sites, which are distinct points, by rising y and then x. The first row of pivot p comes
    after the set of all sites from p on.
    """

    points: Integers
    gains: Integers  # the errors that a site adds by joining the set
    objects: Objects  # site by site
    starts: Integers  # of each site among the objects, and the end
    n_positives: int
    ceiling: int  # sets with more errors are passed over


class Walls(NamedTuple):
    """A set's hash is the XOR of the codes of its sites."""

    codes: Words
    hashes: Words  # by row
    errors: Objects
    pairs: Words  # by wall: the hashes of its two sets, that with fewer errors first
    sites: Objects


@vector_code
def _is_before(code: Code, x: Value, y: Value, other_x: Value, other_y: Value) -> Value:
    """Whether the first vector has the smaller angle, exactly."""
    x, y, other_x, other_y = (code.sext(v, ir.IntType(128)) for v in (x, y, other_x, other_y))
    is_before = code.icmp_signed(">", code.mul(x, other_y), code.mul(y, other_x))
    return code.zext(is_before, ir.IntType(64))


@lean
def _merge(rays: Integers, merged: Integers, start: int, middle: int, stop: int) -> None:
    i, j = np.uint64(start), np.uint64(middle)
    for at in range(np.uint64(start), np.uint64(stop)):
        if j == stop or i == middle:
            is_second = np.uint64(i == middle)
        else:
            is_second = _is_before(rays[j, 0], rays[j, 1], rays[i, 0], rays[i, 1])
        taken = i + (j - i) * is_second
        for entry in range(3):
            merged[at, entry] = rays[taken, entry]
        i, j = i + np.uint64(1) - is_second, j + is_second


@inner
def _by_angle(points: Integers, pivot: int, rays: Integers, spare: Integers) -> Integers:
    """Rows (x, y, site) of the vectors to the other sites, folded into the upper half-plane."""
    n, width = len(rays), int64(1)
    for at in range(n):
        site, sign = (at, -1) if at < pivot else (at + 1, 1)
        rays[at, 0] = sign * (points[site, 0] - points[pivot, 0])
        rays[at, 1], rays[at, 2] = sign * (points[site, 1] - points[pivot, 1]), site
    while width < n:
        for start in range(0, n, 2 * width):
            _merge(rays, spare, start, min(start + width, n), min(start + 2 * width, n))
        rays, spare, width = spare, rays, 2 * width
    return rays


@kernel
def _sweep(
    plane: Plane, first: int, sizes: Integers, ends: Integers, objects: Objects, walls: Walls
) -> None:
    """Outputs that are empty are only counted."""
    points, gains, members, starts, errors, ceiling = plane
    n, state = len(points), np.uint64(0)
    rays, spare = np.empty((n - 1, 3), np.int64), np.empty((n - 1, 3), np.int64)
    marks, pending, n_pending = np.zeros(n, np.uint8), np.empty(n + 1, np.int64), 0
    n_rows, n_flips, n_walls, has_ray = 0, 0, 0, False
    for site in range(first, n):
        errors, state = errors + gains[site], state ^ walls.codes[site]
    for pivot in range(first, first + len(sizes)):
        turn, size = _by_angle(points, pivot, rays, spare), sizes[pivot - first]
        # A wall counts if its pivot is all errors on one side.
        has_walls = abs(gains[pivot]) == starts[pivot + 1] - starts[pivot]
        # Step -1 lets the first pivot give the whole set, and the last step drops the pivot.
        for step in range(-1, 2 * n - 1):
            is_row, is_free = pivot == (0 if step < 0 else n - 1), False
            site, leaves = pivot, True
            if 0 <= step < 2 * n - 2:
                at = step if step < n - 1 else step - n + 1
                site, to = turn[at, 2], min(at + 1, n - 2)
                leaves = (site > pivot) == (step < n - 1)
                is_apart = _is_before(turn[at, 0], turn[at, 1], turn[to, 0], turn[to, 1]) > 0
                is_free, has_ray = to == at or is_apart, has_ray or leaves
                is_row, has_ray = is_free and has_ray, has_ray and not is_free
            if step >= 0:
                errors += -gains[site] if leaves else gains[site]
                pending[n_pending], state = site, state ^ walls.codes[site]
                n_pending += marks[site] == 0
                marks[site] = (marks[site] ^ _FLIPPED) | _LISTED
            if is_free and has_walls and errors - min(gains[pivot], 0) <= ceiling:
                if len(walls.sites):
                    side, walls.sites[n_walls] = int64(gains[pivot] > 0), pivot
                    walls.pairs[n_walls, side] = state
                    walls.pairs[n_walls, 1 - side] = state ^ walls.codes[pivot]
                n_walls += 1
                size[N_WALLS] += 1
            if not is_row or errors > ceiling:
                continue
            for place in range(n_pending):
                site = pending[place]
                for at in range(starts[site], starts[site + 1] if marks[site] & _FLIPPED else 0):
                    if len(objects):
                        objects[n_flips] = members[at]
                    n_flips += 1
                    size[N_FLIPS] += 1
                marks[site] = 0
            if len(walls.hashes):
                walls.hashes[n_rows], walls.errors[n_rows] = state, errors
            n_pending, n_rows = 0, n_rows + 1
            size[N_ROWS], size[FEWEST_ERRORS] = size[N_ROWS] + 1, min(size[FEWEST_ERRORS], errors)
            if len(ends):
                ends[n_rows] = n_flips


def _new_walls(codes: Words, n_rows: int, n_walls: int) -> Walls:
    by_row = np.empty(n_rows, np.uint64), np.empty(n_rows, np.int32)
    return Walls(codes, *by_row, np.empty((n_walls, 2), np.uint64), np.empty(n_walls, np.int32))


def _run(
    plane: Plane,
    first: int,
    stop: int,
    flips: tuple[Integers, Objects] | None = None,
    walls: Walls | None = None,
) -> Integers:
    sizes = np.tile([0, 0, 0, len(plane.objects)], (stop - first, 1))
    ends, objects = flips or (np.empty(0, np.int64), np.empty(0, np.int32))
    walls = walls or _new_walls(np.zeros(len(plane.points), np.uint64), 0, 0)
    _sweep(plain_fields(plane), first, sizes, ends, objects, walls)
    return sizes


def count_sets(plane: Plane, first: int, stop: int) -> Integers:
    """A row for each of these pivots. The other functions take those of all pivots."""
    return _run(plane, first, stop)


def trace_sets(plane: Plane, first: int, stop: int, sizes: Integers) -> tuple[Integers, Objects]:
    """The `ends` and `objects` of flips from the set before the first pivot."""
    own = sizes[first:stop]
    # The sizes were counted in other runs, and the first step of a run has its own length.
    room = own[:, N_FLIPS].sum() + len(plane.objects) * np.count_nonzero(own[:, N_ROWS])
    ends, objects = np.zeros(own[:, N_ROWS].sum() + 1, np.int64), np.empty(room, np.int32)
    _run(plane, first, stop, (ends, objects))
    return ends, objects[: ends[-1]].copy()


def list_walls(plane: Plane, sizes: Integers, seed: int) -> Walls:
    """Those between two sets of which one has all the errors of the other."""
    codes = np.random.default_rng(seed).integers(2**64, size=len(sizes), dtype=np.uint64)
    walls = _new_walls(codes, int(sizes[:, N_ROWS].sum()), int(sizes[:, N_WALLS].sum()))
    _run(plane, 0, len(sizes), walls=walls)
    return walls

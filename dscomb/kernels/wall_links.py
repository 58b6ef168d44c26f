"""The SC-graph of linear classifiers, from the walls between them.

On the straight way from a's weights to those of any b <= a, only errors of a flip, each once. So
a's prohibitive objects are those of the walls down from it, and of the classifiers behind those.
"""

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.atlas import flip_bit
from dscomb.kernels.bits import pack
from dscomb.kernels.jit import Integers, Words, int64, kernel, plain
from dscomb.kernels.vectors import popcount

Numbers = NDArray[np.int32]


@kernel
def _look_up(hashes: Words, wanted: Words, slots: Numbers, found: Numbers) -> bool:
    last = np.uint64(len(slots) - 1)
    for row, value in enumerate(hashes):
        slot = value & last
        while slots[slot] >= 0:
            if hashes[slots[slot]] == value:
                return False
            slot = (slot + np.uint64(1)) & last
        slots[slot] = row
    for at, value in enumerate(wanted):
        slot = value & last
        while hashes[slots[slot]] != value:
            slot = (slot + np.uint64(1)) & last
        found[at] = slots[slot]
    return True


def look_up(hashes: Words, wanted: Words) -> Numbers | None:
    """Where each wanted value is among the hashes, which must have it. None if two are equal."""
    slots = np.full(2 << len(hashes).bit_length(), -1, np.int32)
    found = np.empty(wanted.shape, np.int32)
    are_distinct = _look_up(plain(hashes, np.uint64), wanted.ravel(), slots, found.ravel())
    return found if are_distinct else None


@kernel
def _inherit(
    firsts: Numbers, nexts: Numbers, walls: Numbers, sites: Numbers, digits: Words, found: Numbers
) -> None:
    reach = 1
    for wall in range(len(walls)):
        nexts[wall], firsts[walls[wall, 1]] = firsts[walls[wall, 1]], wall
        reach = max(reach, walls[wall, 1] - walls[wall, 0] + 1)
    recent = np.empty((reach, digits.shape[1]), np.uint64)
    for rank in range(len(found)):
        own, wall = recent[rank % reach], firsts[rank]
        own[:] = 0
        while wall >= 0:
            lower = recent[walls[wall, 0] % reach]
            flip_bit(lower, int64(sites[wall]), np.uint64(1))  # which is no error of the lower one
            for word in range(len(own)):
                own[word] |= lower[word]
            flip_bit(lower, int64(sites[wall]), np.uint64(1))
            wall = nexts[wall]
        for power in range(len(digits)):
            for word in range(len(own)):
                found[rank] += int64(popcount(own[word] & digits[power, word])) << power


def inferiority_from_walls(
    errors: Numbers, walls: Numbers, sites: Numbers, sizes: Integers
) -> Numbers:
    """Walls are rows (lower, upper). The upper one also errs on all objects of the wall's site."""
    ranks = np.empty(len(errors), np.int32)
    ranks[errors.argsort(kind="stable")] = np.arange(len(errors), dtype=np.int32)
    digits = pack(sizes >> np.arange(int(sizes.max()).bit_length())[:, None] & 1 == 1)
    firsts, found = np.full_like(ranks, -1), np.zeros_like(ranks)
    _inherit(firsts, np.empty_like(sites), ranks[walls], plain(sites, np.int32), digits, found)
    return found[ranks]

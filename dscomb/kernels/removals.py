"""Removing prototypes one by one, each time the one whose loss raises the CCV of 1-NN least."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Floats, Integers, inner, int64, kernel, lean

_TIE = 1e-10  # changes that are equal but for rounding, in errors


class Neighbourhoods(NamedTuple):
    """Row i of `lists` starts with the `lengths[i]` nearest prototypes other than i."""

    lists: NDArray[np.int32]
    lengths: Integers
    is_whole: NDArray[np.bool_]  # whether those are all
    classes: Integers
    chances: Floats  # by rank, that it holds the nearest prototype in train


@lean
def _credit(around: Neighbourhoods, i: int, sign: float, changes: Floats) -> float:
    """Add how i's chance of an error changes without each prototype, and give that chance."""
    lists, lengths, _, classes, chances = around
    n, change, total = min(lengths[i], len(chances)), 0.0, 0.0
    next_wrong = n == lengths[i] or classes[lists[i, n]] != classes[i]  # as is having none
    for rank in range(n - 1, -1, -1):
        is_wrong = classes[lists[i, rank]] != classes[i]
        change += chances[rank] * (int64(next_wrong) - int64(is_wrong))
        changes[lists[i, rank]] += sign * change
        total, next_wrong = total + chances[rank] * (not is_wrong), is_wrong
    return 1 - total


@inner
def _holders(around: Neighbourhoods) -> tuple[Integers, NDArray[np.int32]]:
    """The objects that list prototype j are `holders[starts[j]:starts[j + 1]]`."""
    lists, lengths = around.lists, around.lengths
    starts, holders = np.zeros(len(lists) + 2, np.int64), np.empty(lists.size, np.int32)
    for i in range(len(lists)):
        for rank in range(lengths[i]):
            starts[lists[i, rank] + 2] += 1
    for j in range(len(lists)):
        starts[j + 2] += starts[j + 1]
    for i in range(len(lists)):
        for rank in range(lengths[i]):
            holders[starts[lists[i, rank] + 1]] = i
            starts[lists[i, rank] + 1] += 1
    return starts, holders


@kernel
def remove_prototypes(
    around: Neighbourhoods, order: Integers, n_removed: int, criterion: Floats
) -> int:
    """Go on until one is left or some list runs short, and give the number removed so far.

    `order` has the removed objects, and then the prototypes by rising position. `criterion` gets
    the CCV after each number of removals.
    """
    lists, lengths, is_whole, _, chances = around
    L, changes, total, is_short = len(lists), np.zeros(len(lists)), 0.0, False
    starts, holders = _holders(around)
    for i in range(L):
        total += _credit(around, i, 1.0, changes)
    criterion[n_removed] = total / L
    while n_removed < L - 1 and not is_short:
        least, at = changes[order[n_removed]], n_removed
        for place in range(n_removed, L):
            change = changes[np.uint64(order[place])]
            if change < least - _TIE:
                least, at = change, place
        removed = order[at]
        for place in range(at, n_removed, -1):
            order[place] = order[place - 1]
        order[n_removed], criterion[n_removed + 1] = removed, criterion[n_removed] + least / L
        n_removed += 1
        for holder in holders[starts[removed] : starts[removed + 1]]:
            i, rank = int64(holder), 0
            while lists[i, rank] != removed:
                rank += 1
            if rank <= len(chances):
                _credit(around, i, -1.0, changes)
            lengths[i] -= 1
            for later in range(rank, lengths[i]):
                lists[i, later] = lists[i, later + 1]
            if rank <= len(chances):
                _credit(around, i, 1.0, changes)
            is_short |= lengths[i] <= len(chances) + 1 and not is_whole[i]
    return n_removed

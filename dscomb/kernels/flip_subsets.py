"""The order b <= a along flips: equal rows, the edges of the SC-graph, and inferiority."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.atlas import Atlas, Cursors, bit_of, flip_bit, gather, new_cursors, seek
from dscomb.kernels.bits import ones_in
from dscomb.kernels.flips import OBJECT
from dscomb.kernels.jit import Integers, inner, int64, kernel
from dscomb.kernels.subsets import find_below, to_lanes
from dscomb.kernels.vectors import popcount

Flags = NDArray[np.bool_]


class Choice(NamedTuple):
    flags: Flags  # by row
    layers: Integers  # the fewest and the most errors among each block's chosen rows


def choose(atlas: Atlas, chosen: Flags) -> Choice:
    starts, none = atlas.blocks[:-1], np.iinfo(np.int32).max
    fewest = np.minimum.reduceat(np.where(chosen, atlas.errors, none), starts)
    most = np.maximum.reduceat(np.where(chosen, atlas.errors, -1), starts)
    return Choice(chosen, np.stack([fewest, most], axis=1))


@kernel
def _relate(
    atlas: Atlas,
    cursors: Cursors,
    start: int,
    stop: int,
    every: Flags,
    layers: Integers,
    twins: NDArray[np.int32],
) -> NDArray[np.int32]:
    errors, edges = atlas.errors, [np.int32(0) for _ in range(0)]
    for block in range(start, stop):
        low, high = layers[block, 0] - 1, layers[block, 1]
        own, _, rows, words = gather(atlas, cursors, block, every, layers, low, high)
        # A counting sort, after which layer m ends at ends[m - low + 1].
        ends, order = np.zeros(high - low + 3, np.int64), np.empty_like(rows)
        for row in rows:
            ends[errors[row] - low + 2] += 1
        for layer in range(1, len(ends)):
            ends[layer] += ends[layer - 1]
        for place, row in enumerate(rows):
            order[ends[errors[row] - low + 1]] = place
            ends[errors[row] - low + 1] += 1
        lanes, found = to_lanes(words.view(np.uint32), order), np.empty_like(rows)
        for i in range(len(own)):
            a = twin = atlas.blocks[block] + i
            layer = errors[a] - low
            n_found = find_below(own, i, lanes, ends[layer - 1], ends[layer + 1], found)
            for j in range(n_found):
                found[j] = rows[order[found[j]]]
                if errors[found[j]] == errors[a]:
                    twin = min(twin, found[j])
            twins[a - atlas.blocks[start]] = twin
            for j in range(n_found if twin == a else 0):
                if errors[found[j]] < errors[a]:
                    edges.append(np.int32(found[j]))
                    edges.append(np.int32(a))
    return np.array(edges)


def relate(
    atlas: Atlas, every: Choice, start: int, stop: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For blocks `start` to `stop`: the first row that equals each row, and the pairs (b, a) in
    which b lacks just one error of such a first row a.
    """
    twins = np.empty(atlas.blocks[stop] - atlas.blocks[start], np.int32)
    edges = _relate(atlas, new_cursors(atlas), start, stop, *every, twins)
    return twins, edges.reshape(-1, 2)


def differing_objects(atlas: Atlas, pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    """The one object in which each pair of rows differs: any other is flipped evenly between."""
    parities = np.bitwise_xor.accumulate(np.append(np.int32(0), atlas.changes))[atlas.bounds[1:]]
    objects: NDArray[np.int32] = (parities[pairs[:, 0]] ^ parities[pairs[:, 1]]) & OBJECT
    return objects


@inner
def _count_shared(atlas: Atlas, cursors: Cursors, rows: Integers, objects: Integers) -> int:
    """The errors, outside `objects`, that all these rows have. The rows are in order."""
    core = seek(atlas, cursors, int64(1), rows[0]).copy()
    for changed in objects:
        flip_bit(core, changed, bit_of(core, changed))
    n_shared = ones_in(core)
    for i in range(1, len(rows)):
        if n_shared == 0:
            break
        words = seek(atlas, cursors, int64(1), rows[i])
        start, stop = atlas.bounds[rows[i - 1] + 1], atlas.bounds[rows[i] + 1]
        is_near = stop - start < len(core)
        for at in range(start, stop) if is_near else range(len(core)):
            word = (atlas.changes[at] & OBJECT) >> 6 if is_near else at
            n_shared -= int64(popcount(core[word] & ~words[word]))
            core[word] &= words[word]
    return n_shared


@kernel
def _inferiority(
    atlas: Atlas, cursors: Cursors, start: int, stop: int, roots: Flags, layers: Integers
) -> NDArray[np.int32]:
    errors, blocks = atlas.errors, atlas.blocks
    inferiority = np.zeros(blocks[stop] - blocks[start], np.int32)
    for block in range(start, stop):
        high, zero = int64(errors[blocks[block] : blocks[block + 1]].max()) - 1, int64(0)
        own, objects, rows, words = gather(atlas, cursors, block, roots, layers, zero, high)
        lanes = to_lanes(words.view(np.uint32), np.arange(len(rows)))
        # How many errors the block's rows, and each root, have off the block's objects.
        elsewhere, kept = errors[blocks[block]] - ones_in(own[0]), np.empty_like(rows)
        for place, row in enumerate(rows):
            kept[place] = errors[row] - ones_in(words[place])
        found, lacking, core = np.empty_like(rows), np.empty_like(rows), own[0].copy()
        n_before, n_shared = 0, 0
        for i in range(len(own)):
            n_lacking, least, is_same = 0, elsewhere, True
            for word in range(len(core)):
                core[word] = own[i, word]
            for j in range(find_below(own, i, lanes, zero, len(rows), found)):
                place = found[j]
                for word in range(len(core)):
                    core[word] &= words[place, word]
                if kept[place] < elsewhere:
                    is_same &= lacking[n_lacking] == rows[place]
                    lacking[n_lacking], least = rows[place], min(least, kept[place])
                    n_lacking += 1
            if n_lacking < 2 or least == 0:
                n_shared = least
            elif not is_same or n_lacking != n_before:
                n_shared = _count_shared(atlas, cursors, lacking[:n_lacking], objects)
            a, n_before = blocks[block] + i, n_lacking
            inferiority[a - blocks[start]] = errors[a] - n_shared - ones_in(core)
    return inferiority


def find_inferiority(atlas: Atlas, roots: Choice, start: int, stop: int) -> NDArray[np.int32]:
    """For each row a of blocks `start` to `stop`: the size of the union of a \\ b, over the roots
    b <= a.
    """
    return _inferiority(atlas, new_cursors(atlas), start, stop, *roots)

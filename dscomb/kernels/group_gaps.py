"""How the gap between each classifier and one other spreads over groups of objects."""

import numpy as np

from dscomb.kernels.flips import Flips, Objects
from dscomb.kernels.jit import Integers, Words, int64, kernel, lean, plain
from dscomb.kernels.vectors import lowest_bit


@lean
def _toggle(
    row: Words, at: int, codes: Integers, sizes: Integers, gaps: Integers, sums: Integers
) -> None:
    word, bit, group = at >> 6, np.uint64(at & 63), codes[at]
    row[word] ^= np.uint64(1) << bit
    change = 2 * int64(row[word] >> bit & np.uint64(1)) - 1
    sums[0] += 2 * change * gaps[group] + 1
    sums[1] += change * sizes[group]
    gaps[group] += change


@kernel
def _moments(
    row: Words, words: Words, ends: Integers, objects: Objects, codes: Integers, sizes: Integers
) -> Integers:
    # The packed rows, and then any flips from the last of them.
    found = np.zeros((max(len(words), len(ends)), 2), np.int64)
    gaps, sums = np.zeros(len(sizes), np.int64), np.zeros(2, np.int64)
    for i in range(len(found)):
        for word in range(len(row) if i < len(words) else 0):
            while row[word] != words[i, word]:
                at = 64 * word + int64(lowest_bit(row[word] ^ words[i, word]))
                _toggle(row, at, codes, sizes, gaps, sums)
        if i >= len(words):
            for flip in range(ends[i - 1], ends[i]):
                _toggle(row, int64(objects[flip]), codes, sizes, gaps, sums)
        found[i, 0], found[i, 1] = sums[0], sums[1]
    return found


def gap_moments(block: Words | Flips, other: Words, codes: Integers, sizes: Integers) -> Integers:
    """With d a row's errors in a group less the other's: the sums of d * d and of d * size."""
    nothing = np.zeros(0, np.int64)
    words, ends, objects = (
        (block.first[None], block.ends, block.objects)
        if isinstance(block, Flips)
        else (block, nothing, nothing)
    )
    arrays = plain(words, np.uint64), plain(ends, np.int64), plain(objects, np.int32)
    groups = plain(codes, np.int64), plain(sizes, np.int64)
    return _moments(np.array(other, np.uint64), *arrays, *groups)

"""Chosen rows of a block in either encoding: their bits, and what they share with other rows."""

import numpy as np

from dscomb.kernels.flips import Flips, Objects
from dscomb.kernels.jit import Integers, Words, int64, kernel, plain
from dscomb.kernels.vectors import popcount


def packed_rows(block: Words | Flips, rows: Integers) -> Words:
    """These rows, which rise, as packed words."""
    if isinstance(block, Flips):
        return Flips(block.first, np.append(0, block.ends[rows]), block.objects).packed()[1:]
    return block[rows]


@kernel
def _along_words(words: Words, rows: Integers, lanes: Words, shared: Integers) -> None:
    for i in range(len(rows)):
        counts = shared[i]
        for word in range(len(lanes)):
            bits, others = words[rows[i], word], lanes[word]
            for lane in range(len(counts)):
                counts[lane] += int64(popcount(others[lane] & bits))


@kernel
def _along_flips(
    row: Words, ends: Integers, objects: Objects, lanes: Words, shared: Integers
) -> None:
    one = np.uint64(1)
    for i in range(1, len(shared)):
        counts, last = shared[i], shared[i - 1]
        for lane in range(len(counts)):
            counts[lane] = last[lane]
        for at in range(ends[i - 1], ends[i]):
            word, bit = objects[at] >> 6, np.uint64(objects[at] & 63)
            row[word] ^= one << bit
            change, others = 2 * int64(row[word] >> bit & one) - 1, lanes[word]
            for lane in range(len(counts)):
                counts[lane] += change if others[lane] >> bit & one else 0


def count_shared(block: Words | Flips, rows: Integers, others: Words) -> Integers:
    """For each of these rows, which rise, and each of the `others`: the bits set in both."""
    lanes, shared = plain(others.T, np.uint64), np.zeros((len(rows), len(others)), np.int64)
    if isinstance(block, Flips):
        first = packed_rows(block, rows[:1]).copy()
        _along_words(first, np.zeros(1, np.int64), lanes, shared)
        arrays = plain(block.ends[rows], np.int64), plain(block.objects, np.int32)
        _along_flips(first[0], *arrays, lanes, shared)
    else:
        _along_words(plain(block, np.uint64), plain(rows, np.int64), lanes, shared)
    return shared

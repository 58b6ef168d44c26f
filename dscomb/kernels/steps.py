"""The steps from each of some classifiers to the next, and the chains that they form."""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.atlas import bit_of, flip_bit
from dscomb.kernels.bits import count_ones
from dscomb.kernels.flips import Flips, Objects, toggle
from dscomb.kernels.jit import Integers, Words, int64, kernel, plain
from dscomb.kernels.vectors import lowest_bit


class Steps(NamedTuple):
    distances: Integers  # 0 for a step that is too long
    objects: Objects  # of the others, step by step


@kernel
def _list_bits(words: Words, objects: Objects) -> None:
    n_listed = 0
    for row in range(len(words)):
        for word in range(words.shape[1]):
            bits = words[row, word]
            while bits:
                objects[n_listed] = 64 * word + int64(lowest_bit(bits))
                bits, n_listed = bits & (bits - np.uint64(1)), n_listed + 1


@kernel
def _net(objects: Objects, ends: Integers, longest: int, row: Words, distances: Integers) -> int:
    """Leave in `objects` only those that a step flips an odd number of times, and count them."""
    n_listed = 0
    for step in range(len(distances)):
        toggle(row, objects, ends[step], ends[step + 1])
        start = n_listed
        for at in range(ends[step], ends[step + 1]):
            is_set, objects[n_listed] = bit_of(row, objects[at]), objects[at]
            flip_bit(row, objects[at], is_set)
            n_listed += int64(is_set)
        n_listed = n_listed if n_listed - start <= longest else start
        distances[step] = n_listed - start
    return n_listed


def steps_between(block: Words | Flips, rows: Integers, longest: int) -> Steps:
    """From each of these distinct rows, which are in rising order, to the next."""
    if isinstance(block, Flips):
        ends = plain(block.ends[rows], np.int64)
        objects, distances = np.array(block.objects[ends[0] : ends[-1]], np.int32), np.diff(ends)
        blank = np.zeros(len(block.first), np.uint64)
        n_listed = _net(objects, ends - ends[0], longest, blank, distances)
        return Steps(distances, objects[:n_listed].copy())
    differences = block[rows[1:]] ^ block[rows[:-1]]
    distances = count_ones(differences)
    distances[distances > longest] = 0
    objects = np.empty(distances.sum(), np.int32)
    _list_bits(plain(differences[distances > 0], np.uint64), objects)
    return Steps(distances, objects)


@kernel
def _cut(distances: Integers, objects: Objects, chains: Integers, last_chains: Integers) -> None:
    at = 0
    for step, distance in enumerate(distances):
        is_new = distance == 0
        for changed in objects[at : at + distance]:
            is_new |= last_chains[changed] == chains[step]
            last_chains[changed] = chains[step]
        chains[step + 1], at = chains[step] + is_new, at + distance


def chain_starts(steps: Steps, L: int) -> Integers:
    """The rows at which a new chain starts, and the end. No object is flipped twice in a chain."""
    chains = np.zeros(len(steps.distances) + 1, np.int64)
    _cut(plain(steps.distances, np.int64), plain(steps.objects, np.int32), chains, np.full(L, -1))
    return chains.searchsorted(np.arange(chains[-1] + 2))

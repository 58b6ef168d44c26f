"""Train masks: uniform random ones, and all of them in order."""

import bisect
import math
from functools import lru_cache

import numpy as np

from dscomb.kernels.bits import all_ones, n_words
from dscomb.kernels.hashing import random_word, stream_key
from dscomb.kernels.jit import Integers, Words, kernel
from dscomb.kernels.vectors import popcount

_MAX_DEPTH = 16
_WORDS_PER_TRY = 4  # a try at a flip costs about as much as this many random words


@lru_cache
def _bias(L: int, size: int) -> tuple[int, int]:
    """The cheapest starting density for a subset of `size`, as numerator / 2**depth.

    It decides which masks a seed gives, so it uses integers alone and never looks at the CPU.
    """

    def cost(bias: tuple[int, int]) -> int:
        numerator, depth = bias
        start = L * numerator >> depth
        surplus = max(0, start - size) + math.isqrt(start) // 3
        flips = abs(start - size) + math.isqrt(start) // 3
        return depth * n_words(L) + _WORDS_PER_TRY * (flips + surplus * L // max(start, size))

    nearest = [((size << depth) // L | 1, depth) for depth in range(1, _MAX_DEPTH + 1)]
    return min([(0, 0), *nearest], key=cost)


@kernel
def _sample(
    masks: Words, key: np.uint64, first: int, L: int, size: int, numerator: int, depth: int
) -> None:
    # Independent bits, then uniform flips until `size` are set. No step tells one object from
    # another, so every subset is equally likely.
    W, one, low_half = masks.shape[1], np.uint64(1), np.uint64(0xFFFFFFFF)
    uneven = np.uint64((1 << 32) % L)  # Lemire's rejection makes positions exactly uniform
    for p in range(len(masks)):
        stream = random_word(key, np.uint64(first + p))
        for level in range(depth):
            union = np.uint64(0) - np.uint64(numerator >> level & 1)
            for word in range(W):
                old, new = masks[p, word], random_word(stream, np.uint64(level * W + word))
                masks[p, word] = old & new | union & (old | new)
        masks[p, W - 1] &= ~np.uint64(0) >> np.uint64(64 * W - L)
        surplus = -size
        for word in range(W):
            surplus += int(np.int64(popcount(masks[p, word])))
        unwanted, left, drawn = np.uint64(surplus > 0), np.uint64(abs(surplus)), depth * W
        while left:
            product = (random_word(stream, np.uint64(drawn)) >> np.uint64(32)) * np.uint64(L)
            drawn += 1
            at, shift = product >> np.uint64(38), product >> np.uint64(32) & np.uint64(63)
            flip = (masks[p, at] >> shift ^ unwanted ^ one) & np.uint64(
                product & low_half >= uneven
            )
            masks[p, at] ^= flip << shift
            left -= flip


def _train_side(smaller_side: Words, L: int, train_size: int) -> Words:
    if 2 * train_size > L:
        smaller_side ^= all_ones(L)
    return smaller_side


def random_masks(L: int, train_size: int, seed: int, start: int, stop: int) -> Words:
    """Random partitions `start` to `stop`; each depends on its number, the seed and the sizes."""
    size = min(train_size, L - train_size)
    masks = np.zeros((stop - start, n_words(L)), np.uint64)
    _sample(masks, stream_key(seed, L, train_size), int(start), L, size, *_bias(L, size))
    return _train_side(masks, L, train_size)


@kernel
def _enumerate(masks: Words, members: Integers) -> None:
    def toggle(p: int, member: int) -> None:
        masks[p, np.uint64(member >> 6)] ^= np.uint64(1) << np.uint64(member & 63)

    for i in range(len(members) - 1):
        toggle(0, members[i])
    for p in range(1, len(masks)):
        for word in range(masks.shape[1]):
            masks[p, word] = masks[p - 1, word]
        # The lowest member with room moves up, and those below it go back to the start.
        i, moved = 0, False
        while not moved:
            moved = members[i] + 1 != members[i + 1]
            toggle(p, members[i])
            members[i] = members[i] + 1 if moved else i
            toggle(p, members[i])
            i += 1


def all_masks(L: int, train_size: int, start: int, stop: int) -> Words:
    """Partitions `start` to `stop` of all of them, in colexicographic order of the smaller side."""
    size, rank = min(train_size, L - train_size), start
    members = np.full(size + 1, -1, np.int64)  # the last entry stops the carry
    for i in range(size, 0, -1):
        member = bisect.bisect_right(range(L), rank, key=lambda n: math.comb(n, i)) - 1
        members[i - 1] = member
        rank -= math.comb(member, i)
    masks = np.zeros((stop - start, n_words(L)), np.uint64)
    _enumerate(masks, members)
    return _train_side(masks, L, train_size)

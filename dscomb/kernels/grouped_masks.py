"""Uniform train masks with a given count in each of four groups of objects."""

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.bits import all_ones, ones_in
from dscomb.kernels.hashing import random_word
from dscomb.kernels.jit import Integers, Words, inner, int64, kernel, plain
from dscomb.kernels.vectors import popcount

_DEPTH = 8  # binary digits of a group's starting density


@inner
def _flip_some(
    mask: Words, candidates: Words, n_flips: int, stream: np.uint64, taken: NDArray[np.bool_]
) -> None:
    """Flip a uniform subset of the candidates. `taken` is scratch, and stays all False."""
    ranks, first = np.empty(n_flips, np.int64), ones_in(candidates) - n_flips
    for i in range(n_flips):  # Floyd's sampling
        rank = int64(random_word(stream, np.uint64(i)) % np.uint64(first + i + 1))
        ranks[i] = first + i if taken[rank] else rank
        taken[ranks[i]] = True
    ranks.sort()
    word, passed, one = 0, 0, np.uint64(1)
    for i in range(n_flips):
        rank = int64(ranks[i])
        while passed + int64(popcount(candidates[word])) <= rank:
            word, passed = word + 1, passed + int64(popcount(candidates[word]))
        bits = candidates[word]
        for _ in range(rank - passed):
            bits &= bits - one
        mask[word] ^= bits & ~(bits - one)
        taken[rank] = False


@kernel
def _sample(
    masks: Words, low: Words, high: Words, ones: Words, counts: Integers, key: np.uint64, first: int
) -> None:
    # Independent bits, then uniform flips. No step tells two objects of a group apart.
    W, zero = len(ones), np.uint64(0)
    (members, bits), taken = np.empty((2, W), np.uint64), np.zeros(64 * W, np.bool_)
    for p in range(len(masks)):
        stream, mask, lows, highs = (
            random_word(key, np.uint64(first + p)),
            masks[p],
            low[p],
            high[p],
        )
        for group in range(4):
            not_low, not_high = zero - np.uint64(~group & 1), zero - np.uint64(~group >> 1 & 1)
            for word in range(W):
                members[word] = (lows[word] ^ not_low) & (highs[word] ^ not_high) & ones[word]
            density = (counts[p, group] << _DEPTH) // (ones_in(members) + 1)
            for word in range(W):
                train = zero
                for level in range(_DEPTH if members[word] else 0):
                    new = random_word(stream, np.uint64(4 + word * _DEPTH + level))
                    train = train & new | (zero - np.uint64(density >> level & 1)) & (train | new)
                bits[word] = train & members[word]
                mask[word] |= bits[word]
            surplus = ones_in(bits) - counts[p, group]
            for word in range(W if surplus < 0 else 0):
                bits[word] ^= members[word]
            _flip_some(mask, bits, abs(surplus), random_word(stream, np.uint64(group)), taken)


def grouped_masks(low: Words, high: Words, counts: Integers, L: int, key: int, first: int) -> Words:
    """A mask for each pair of rows, whose bits are the binary digits of an object's group.

    Mask number `first + i` depends only on that number, the key, its rows and its counts.
    """
    masks = np.zeros(low.shape, np.uint64)
    rows = plain(low, np.uint64), plain(high, np.uint64), all_ones(L)[0]
    _sample(masks, *rows, plain(counts, np.int64), np.uint64(key), int(first))
    return masks

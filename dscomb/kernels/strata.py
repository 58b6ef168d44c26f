"""Train masks that split each class in proportion."""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.hashing import random_word, stream_key
from dscomb.kernels.jit import Integers, Words, int64, kernel, plain
from dscomb.kernels.sampling import random_masks
from dscomb.kernels.vectors import popcount


class Classes(NamedTuple):
    """Class c has `members[bounds[c]:bounds[c + 1]]`. The same objects are the `bits` of the
    `words` from `spans[c]` to `spans[c + 1]`.
    """

    members: Integers
    bounds: Integers
    words: Integers
    bits: Words
    spans: Integers


def list_classes(codes: Integers) -> Classes:
    members = plain(codes.argsort(kind="stable"), np.int64)
    bounds = np.append(0, np.bincount(codes).cumsum())
    starts = np.union1d(bounds[:-1], np.flatnonzero(np.diff(members >> 6)) + 1)
    bits = np.bitwise_or.reduceat(np.uint64(1) << (members & 63).astype(np.uint64), starts)
    return Classes(members, bounds, members[starts] >> 6, bits, starts.searchsorted(bounds))


@kernel
def _balance(masks: Words, classes: Classes, size: int, key: np.uint64, first: int) -> None:
    members, bounds, words, bits, spans = classes
    L, one = len(members), np.uint64(1)
    for p in range(len(masks)):
        mask, stream = masks[p], random_word(key, np.uint64(first + p))
        # One random offset rounds all quotas: they add up, and each object has the same chance.
        offset, drawn = int64(random_word(stream, np.uint64(0)) % np.uint64(L)), 1
        for c in range(len(bounds) - 1):
            start, stop = bounds[c], bounds[c + 1]
            surplus = (start * size + offset) // L - (stop * size + offset) // L
            for at in range(spans[c], spans[c + 1]):
                surplus += int64(popcount(mask[words[at]] & bits[at]))
            unwanted, left = np.uint64(surplus > 0), abs(surplus)
            while left:
                rank = int64(random_word(stream, np.uint64(drawn)) % np.uint64(stop - start))
                word, shift = members[start + rank] >> 6, np.uint64(members[start + rank] & 63)
                flip = (mask[word] >> shift ^ unwanted ^ one) & one
                mask[word] ^= flip << shift
                left, drawn = left - int64(flip), drawn + 1


def stratified_masks(classes: Classes, size: int, seed: int, start: int, stop: int) -> Words:
    """Uniform masks, and then uniform flips within each class until it has its quota."""
    L = len(classes.members)
    masks = random_masks(L, size, seed, start, stop)
    fixed = Classes(*(plain(array, array.dtype) for array in classes))
    _balance(masks, fixed, int(size), stream_key(seed, L, size, 1), int(start))
    return masks

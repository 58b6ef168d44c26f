"""How many errors classifiers share with a few others, in either encoding."""

import math

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.bits import count_common, unpack
from dscomb.kernels.flips import OBJECT, Flips, walk
from dscomb.kernels.jit import Integers, Words, int64, kernel, lean, plain
from dscomb.kernels.vectors import popcount

Counts = NDArray[np.int32]


@lean
def shared_errors(words: Words, a: int, others: Words, b: int) -> int:
    total = np.uint64(0)
    for word in range(words.shape[1]):
        total += popcount(words[a, word] & others[b, word])
    return int64(total)


@kernel
def _share_packed(words: Words, rows: Integers, others: Words, shared: Counts) -> None:
    for i, a in enumerate(rows):
        for b in range(len(others)):
            shared[i, b] = shared_errors(words, a, others, b)


@kernel
def _share_along(
    changes: Counts, stops: Integers, marks: NDArray[np.bool_], now: Counts, shared: Counts
) -> None:
    start = 0
    for i, stop in enumerate(stops):
        for at in range(start, stop):
            changed, sign = changes[at] & OBJECT, -1 if changes[at] < 0 else 1
            for b in range(len(now)):
                now[b] += sign * marks[changed, b]
        for b in range(len(now)):
            shared[i, b] = now[b]
        start = stop


def count_shared(block: Words | Flips, rows: Integers, others: Words) -> Counts:
    """By row and other: the errors that both have. The rows of flips are in rising order."""
    shared, others = np.empty((len(rows), len(others)), np.int32), plain(others, np.uint64)
    if isinstance(block, Flips):
        marks = plain(unpack(others, 64 * others.shape[1]).T, np.bool_)
        first, stops = count_common(others, block.first), plain(block.ends[rows], np.int64)
        _share_along(walk(block).changes.changes, stops, marks, first.astype(np.int32), shared)
    else:
        _share_packed(plain(block, np.uint64), plain(rows, np.int64), others, shared)
    return shared


@lean
def keep_best(scores: NDArray[np.float64], kept: Integers, score: float, item: int) -> None:
    """Insert an item into a short list by falling score, if it beats the last."""
    place = len(kept)
    while place > 0 and scores[place - 1] < score:
        place -= 1
        if place + 1 < len(kept):
            scores[place + 1], kept[place + 1] = scores[place], kept[place]
    if place < len(kept):
        scores[place], kept[place] = score, item


@kernel
def _strongest(
    errors: Counts, shared: Counts, other_errors: Counts, weight: float, duels: Counts
) -> None:
    scores, kept = np.empty(duels.shape[1]), np.empty(duels.shape[1], np.int64)
    for a, m in enumerate(errors):
        scores[:] = -math.inf
        for b, m_b in enumerate(other_errors):
            own, theirs = weight * (m - shared[a, b]), m_b - shared[a, b]
            keep_best(scores, kept, (own - theirs) / math.sqrt(own + theirs + 1), b)
        for place, b in enumerate(kept):
            duels[a, place, 0], duels[a, place, 1] = (
                m - shared[a, b],
                other_errors[b] - shared[a, b],
            )


def strongest(
    errors: Integers, shared: Counts, other_errors: Integers, weight: float, count: int
) -> Counts:
    """For each classifier a, pairs (|a \\ b|, |b \\ a|) for the `count` others b that are likeliest
    to beat it, if an error of a's own counts `weight` times.
    """
    duels = np.empty((len(errors), min(count, len(other_errors)), 2), np.int32)
    _strongest(plain(errors, np.int32), shared, plain(other_errors, np.int32), float(weight), duels)
    return duels

"""The order b <= a on packed error vectors: the edges of the SC-graph, and inferiority."""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.jit import Integers, Words, inner, int64, kernel, plain
from dscomb.kernels.lanes import Halves, as_halves, transpose
from dscomb.kernels.vectors import Code, Value, aligned_zeros, lowest_bit, vector, vector_code

_LANES = 64
_WINDOW = 16 * _LANES  # rows of a stack whose first words stay in the L1 cache for all queries


@inner
def _block_size(n_halves: int) -> int:
    """An odd number of kilobytes, or the starts of all blocks would compete for few cache sets."""
    return ((n_halves + 3) // 4 | 1) * 4 * _LANES


@kernel
def to_lanes(halves: Halves, rows: Integers) -> Halves:
    """These rows as [block, half word, lane]."""
    n_blocks, n_halves, stride = -(-len(rows) // _LANES), halves.shape[1], int64(_LANES)
    lanes = aligned_zeros(4 * n_blocks * _block_size(n_halves)).view(np.uint32)
    block_rows = np.empty(_LANES, np.int64)
    for block in range(n_blocks):
        for lane in range(_LANES):
            block_rows[lane] = rows[min(block * _LANES + lane, len(rows) - 1)]
        at = block * _block_size(n_halves)
        transpose(halves, block_rows, int64(0), n_halves, lanes, at, stride)
    return lanes


@vector_code
def _inside(
    code: Code, lanes: Value, lanes_at: Value, words: Value, words_at: Value, *some: Value
) -> Value:
    """A bit for each lane that, in some words, has no error that the row lacks."""
    kind = vector(32, _LANES)
    outside = kind(0)
    for word in some:
        row = code.bitcast(code.offset(words, words_at, word), kind.element.as_pointer())
        for half in range(2):
            errors = code.read(kind, lanes, lanes_at, code.times(word, 2 * _LANES), half * _LANES)
            correct = code.not_(code.broadcast(code.read(kind.element, row, half), _LANES))
            outside = code.or_(outside, code.and_(errors, correct))
    return code.lane_bits(code.icmp_signed("==", outside, kind(0)))


@inner
def find_below(words: Words, a: int, lanes: Halves, start: int, stop: int, found: Integers) -> int:
    """Write into `found`, until it is full, the lanes `start` to `stop` that are <= row `a`."""
    W, n_found = words.shape[1], 0
    size = _block_size(2 * W)
    for block in range(start // _LANES, -(-stop // _LANES) if start < stop else 0):
        alive = _inside(lanes, block * size, words, a * W, 0)  # one word mostly settles it
        if not alive:
            continue
        first = block * _LANES
        alive &= ~np.uint64(0) << np.uint64(max(start - first, 0))
        alive &= ~np.uint64(0) >> np.uint64(max(first + _LANES - stop, 0))
        for word in range(1, W, 2):
            alive &= _inside(lanes, block * size, words, a * W, word, min(word + 1, W - 1))
            if not alive:
                break
        while alive:
            found[n_found] = first + int64(lowest_bit(alive))
            alive &= alive - np.uint64(1)
            n_found += 1
            if n_found == len(found):
                return n_found
    return n_found


class Stack(NamedTuple):
    """Some rows of packed words, also in lanes."""

    words: Words
    rows: Integers
    lanes: Halves


class Queries(NamedTuple):
    """Some rows of packed words, each with the stretch of a stack in which to look below it."""

    words: Words
    rows: Integers
    starts: Integers
    stops: Integers


def stack(words: Words, rows: Integers) -> Stack:
    words, rows = plain(words, np.uint64), plain(rows, np.int64)
    return Stack(words, rows, to_lanes(as_halves(words), rows))


def _plain(upper: Queries, lower: Stack) -> tuple[Queries, Stack]:
    return (
        Queries(plain(upper.words, np.uint64), *(plain(array, np.int64) for array in upper[1:])),
        Stack(*map(plain, lower, (np.uint64, np.int64, np.uint32), strict=True)),
    )


@kernel
def _any_below(upper: Queries, lower: Stack) -> bool:
    (words, rows, starts, stops), found = upper, np.empty(1, np.int64)
    for low in range(0, len(lower.rows), _WINDOW):
        for i, a in enumerate(rows):
            start, stop = max(starts[i], low), min(stops[i], low + _WINDOW)
            if start < stop and find_below(words, a, lower.lanes, start, stop, found):
                return True
    return False


def any_below(upper: Queries, lower: Stack) -> bool:
    return _any_below(*_plain(upper, lower))


@kernel
def _edges(upper: Queries, lower: Stack) -> Integers:
    words, rows, starts, stops = upper
    edges, found = [int64(0) for _ in range(0)], np.empty(len(lower.rows), np.int64)
    for i, a in enumerate(rows):
        for j in range(find_below(words, a, lower.lanes, starts[i], stops[i], found)):
            b, word = lower.rows[found[j]], 0
            while words[a, word] == lower.words[b, word]:
                word += 1
            edges.append(found[j])
            edges.append(int64(i))
            edges.append(64 * word + int64(lowest_bit(words[a, word] ^ lower.words[b, word])))
    return np.array(edges)


def find_edges(upper: Queries, lower: Stack) -> Integers:
    """Rows (place in the stack, query, object), where each stretch has one error fewer."""
    return _edges(*_plain(upper, lower)).reshape(-1, 3)


@kernel
def _intersect(upper: Queries, lower: Stack, cores: Words) -> None:
    words, rows, starts, stops = upper
    found, is_empty = np.empty(_WINDOW, np.int64), np.zeros(len(rows), np.int64)
    for low in range(0, len(lower.rows), _WINDOW):
        for i, a in enumerate(rows):
            start, stop = max(starts[i], low), min(stops[i], low + _WINDOW)
            if start >= stop or is_empty[i]:
                continue
            for j in range(find_below(words, a, lower.lanes, start, stop, found)):
                b, left = np.uint64(lower.rows[found[j]]), np.uint64(0)
                for word in range(cores.shape[1]):
                    cores[i, word] &= lower.words[b, word]
                    left |= cores[i, word]
                if not left:
                    is_empty[i] = 1
                    break


def intersect_below(upper: Queries, lower: Stack, cores: Words) -> None:
    """Keep in each query's core only the errors that all rows below it have."""
    _intersect(*_plain(upper, lower), cores)

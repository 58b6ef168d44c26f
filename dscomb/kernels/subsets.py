"""The order b <= a on error vectors: the edges of the SC-graph, and inferiority."""

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Integers, Words, kernel, plain
from dscomb.kernels.vectors import (
    Code,
    Value,
    aligned_zeros,
    lowest_bit,
    popcount,
    vector,
    vector_code,
)

_LANES = 64
_STRIDE = 4  # half words between two looks at whether any lane is left

Lanes = NDArray[np.uint32]


def to_lanes(words: Words) -> Lanes:
    """Error vectors as [block, half word, lane]. Spare lanes and half words are zero."""
    n_blocks, n_halves = -(-len(words) // _LANES), 2 * words.shape[1]
    padded = np.zeros((n_blocks, _LANES, n_halves + -n_halves % _STRIDE), np.uint32)
    padded.reshape(-1, padded.shape[2])[: len(words), :n_halves] = words.view(np.uint32)
    lanes = aligned_zeros(padded.size, np.uint32).reshape(n_blocks, padded.shape[2], _LANES)
    lanes[:] = padded.transpose(0, 2, 1)
    return lanes


@vector_code
def _inside(code: Code, lanes: Value, lanes_at: Value, correct: Value, half: Value) -> Value:
    """A bit for each lane that has no error where `correct` is set, within one stride."""
    kind = vector(32, _LANES)
    outside = kind(0)
    for step in range(_STRIDE):
        errors = code.read(kind, lanes, lanes_at, code.times(half, _LANES), step * _LANES)
        mask = code.broadcast(code.read(kind.element, correct, half, step), _LANES)
        outside = code.or_(outside, code.and_(errors, mask))
    return code.lane_bits(code.icmp_signed("==", outside, kind(0)))


@kernel
def _below(words: Words, a: int, lanes: Lanes, start: int, stop: int, found: Integers) -> int:
    """Write into `found` the vectors `start` to `stop` of `lanes` that are <= row `a`."""
    n_halves, n_found = lanes.shape[1], 0
    correct = np.zeros(n_halves, np.uint32)
    for word in range(words.shape[1]):
        correct[2 * word] = ~words[a, word]
        correct[2 * word + 1] = ~words[a, word] >> np.uint64(32)
    for block in range(start // _LANES, -(-stop // _LANES)):
        alive = ~np.uint64(0)
        for half in range(0, n_halves, _STRIDE):
            alive &= _inside(lanes, block * n_halves * _LANES, correct, half)
            if not alive:
                break
        while alive:
            b = block * _LANES + np.int64(lowest_bit(alive))
            alive &= alive - np.uint64(1)
            if start <= b < stop:
                found[n_found] = b
                n_found += 1
    return n_found


@kernel
def _edges(words: Words, lanes: Lanes, first: int, starts: Integers, stops: Integers) -> Integers:
    edges = [np.int64(0) for _ in range(0)]
    found = np.empty(len(words), np.int64)
    for i in range(len(starts)):
        a = first + i
        for j in range(_below(words, a, lanes, starts[i], stops[i], found)):
            b, word = found[j], 0
            while words[a, word] == words[b, word]:
                word += 1
            edges.append(b)
            edges.append(np.int64(a))
            edges.append(64 * word + np.int64(lowest_bit(words[a, word] ^ words[b, word])))
    return np.array(edges).reshape(-1, 3)


def find_edges(words: Words, errors: Integers, lanes: Lanes, start: int, stop: int) -> Integers:
    """Rows (lower, upper, object) for the edges that end in vectors `start` to `stop`.

    The vectors are distinct and sorted by `errors`, and `lanes` holds them all.
    """
    starts, stops = (np.searchsorted(errors, errors[start:stop] - drop) for drop in (1, 0))
    return _edges(plain(words, np.uint64), plain(lanes, np.uint32), int(start), starts, stops)


@kernel
def _inferiority(
    words: Words, roots: Words, lanes: Lanes, starts: Integers, stops: Integers
) -> Integers:
    inferiority = np.zeros(len(words), np.int64)
    found, shared = np.empty(len(roots), np.int64), np.empty(words.shape[1], np.uint64)
    for a in range(len(words)):
        for word in range(len(shared)):
            shared[word] = words[a, word]
        for j in range(_below(words, a, lanes, starts[a], stops[a], found)):
            b = np.uint64(found[j])
            for word in range(len(shared)):
                shared[word] &= roots[b, word]
        for word in range(len(shared)):
            inferiority[a] += np.int64(popcount(words[a, word] ^ shared[word]))
    return inferiority


def find_inferiority(
    words: Words, errors: Integers, roots: Words, root_errors: Integers, lanes: Lanes
) -> Integers:
    """For each vector a, the size of the union of a \\ b over the roots b <= a.

    The roots are sorted by their errors, and `lanes` holds them.
    """
    stops = np.searchsorted(root_errors, errors)
    words, roots = plain(words, np.uint64), plain(roots, np.uint64)
    return _inferiority(words, roots, plain(lanes, np.uint32), np.zeros_like(stops), stops)

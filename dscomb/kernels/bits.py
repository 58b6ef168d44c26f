"""Packed bit rows: packing, selecting, counting and telling equal rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dscomb.kernels.hashing import random_word
from dscomb.kernels.jit import Integers, Words, inner, int64, kernel, plain
from dscomb.kernels.vectors import popcount

_TAKE_ROWS = 64


def n_words(n_bits: int) -> int:
    return -(-n_bits // 64)


def pack(bits: NDArray[np.bool_]) -> Words:
    """Pack each row; the spare bits of its last word are zero."""
    packed = np.zeros((len(bits), 8 * n_words(bits.shape[1])), np.uint8)
    n_bytes = -(-bits.shape[1] // 8)
    if abs(bits.strides[1]) <= abs(bits.strides[0]):
        packed[:, :n_bytes] = np.packbits(bits, axis=1, bitorder="little")
    else:  # packbits is many times slower across the grain of an array
        across = np.zeros((n_bytes, len(bits)), np.uint8)
        for bit in range(8):
            plane = bits.T[bit::8]
            across[: len(plane)] |= plane * np.uint8(1 << bit)
        packed[:, :n_bytes] = across.T
    return packed.view(np.uint64)


def unpack(words: Words, n_bits: int) -> NDArray[np.bool_]:
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=n_bits, bitorder="little").view(np.bool_)


def all_ones(n_bits: int) -> Words:
    """One packed row of ones."""
    return pack(np.ones((1, n_bits), bool))


@kernel
def _toggle_runs(words: Words, runs: Integers) -> None:
    for i in range(runs.shape[1]):
        row, start, stop = runs[0, i], runs[1, i], runs[2, i]
        while start < stop:
            length = min(stop - start, 64 - start % 64)
            ones = ~np.uint64(0) >> np.uint64(64 - length)
            words[row, start // 64] ^= ones << np.uint64(start % 64)
            start += length


def toggled_runs(n_rows: int, n_bits: int, *runs: ArrayLike) -> Words:
    """Rows of zeros, in which some runs are flipped: their rows, their starts and their stops."""
    words = np.zeros((n_rows, n_words(n_bits)), np.uint64)
    _toggle_runs(words, plain(np.array(runs), np.int64))
    return words


@kernel
def _take(words: Words, positions: Integers, taken: Words) -> None:
    # With many rows side by side, moving one bit of each is a vector operation.
    source = np.zeros((words.shape[1], _TAKE_ROWS), np.uint64)
    target = np.zeros(_TAKE_ROWS, np.uint64)
    for first in range(0, len(words), _TAKE_ROWS):
        n_rows = min(_TAKE_ROWS, len(words) - first)
        for row in range(n_rows):
            for word in range(words.shape[1]):
                source[word, row] = words[first + row, word]
        for word in range(taken.shape[1]):
            for bit in range(min(64, len(positions) - 64 * word)):
                position = np.uint64(positions[64 * word + bit])
                at, shift = position >> np.uint64(6), position & np.uint64(63)
                for row in range(n_rows):
                    target[row] |= (source[at, row] >> shift & np.uint64(1)) << np.uint64(bit)
            for row in range(n_rows):
                taken[first + row, word] = target[row]
                target[row] = 0


def take_bits(words: Words, positions: Integers) -> Words:
    """The bits at `positions` of each row, packed again."""
    taken = np.empty((len(words), n_words(len(positions))), np.uint64)
    _take(plain(words, np.uint64), plain(positions, np.int64), taken)
    return taken


@inner
def ones_in(row: Words) -> int:
    total = 0
    for word in range(len(row)):
        total += int64(popcount(row[word]))
    return total


@kernel
def _count_common(words: Words, other: Words) -> Integers:
    ones = np.empty(len(words), np.int64)
    for row in range(len(words)):
        total = np.uint64(0)
        for word in range(words.shape[1]):
            total += popcount(words[row, word] & other[word])
        ones[row] = total
    return ones


def count_common(words: Words, other: Words) -> Integers:
    """For each row, the bits that are set in it and in one other row."""
    return _count_common(plain(words, np.uint64), plain(other, np.uint64))


def count_ones(words: Words) -> Integers:
    return count_common(words, np.full(words.shape[1], ~np.uint64(0)))


@kernel
def _merge_equal(words: Words) -> tuple[Integers, Words]:
    twins, fingerprints = np.empty(len(words), np.int64), np.empty(len(words), np.uint64)
    n_slots = 2
    while n_slots < 2 * len(words):
        n_slots *= 2
    slots = np.full(n_slots, -1, np.int32)
    for row in range(len(words)):
        fingerprint = np.uint64(0)
        for word in range(words.shape[1]):
            fingerprint += random_word(words[row, word], np.uint64(word))
        fingerprints[row] = fingerprint
        slot = np.int64(fingerprint & np.uint64(n_slots - 1))
        while slots[slot] >= 0:
            other = slots[slot]
            difference = fingerprints[other] ^ fingerprint
            for word in range(0 if difference else words.shape[1]):
                difference |= words[other, word] ^ words[row, word]
            if not difference:
                break
            slot = (slot + 1) & (n_slots - 1)
        if slots[slot] < 0:
            slots[slot] = row
        twins[row] = slots[slot]
    return twins, fingerprints


def merge_equal(words: Words) -> tuple[Integers, Words]:
    """For each row, the first row that equals it, and a hash of its content."""
    return _merge_equal(plain(words, np.uint64))

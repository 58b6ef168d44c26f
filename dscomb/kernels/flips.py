"""The flips encoding: a first row, and for each next row the bits in which it differs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.bits import count_ones, merge_equal, take_bits, unpack
from dscomb.kernels.hashing import random_word
from dscomb.kernels.jit import Integers, Words, int64, kernel, plain

Objects = NDArray[np.int32]

# A change is an object, plus `DOWN` if the error on it goes away.
DOWN = np.iinfo(np.int32).min  # the sign bit
OBJECT = np.iinfo(np.int32).max  # the other bits
_LOOKAHEAD = 64  # changes after the last, which are read but not counted


@dataclass(frozen=True)
class Flips:
    """Row i is `first` with the bits `objects[:ends[i]]` flipped. `ends[0]` is 0, and no step from
    one row to the next names a bit twice.
    """

    first: Words
    ends: Integers
    objects: Objects

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, rows: slice) -> Flips:
        ends = self.ends[rows]
        return Flips(self._after(ends[0]), ends - ends[0], self.objects[ends[0] : ends[-1]])

    def _after(self, n_flips: int) -> Words:
        row = np.array(self.first, np.uint64)
        toggle(row, plain(self.objects, np.int32), 0, int(n_flips))
        return row

    @staticmethod
    def concatenate(parts: Sequence[Flips]) -> Flips:
        if len(parts) == 1:
            return parts[0]
        ends: list[Integers] = []
        objects: list[Integers] = []
        n_flips, last = 0, parts[0].first
        for part in parts:
            step = np.flatnonzero(unpack((last ^ part.first)[None], 64 * len(last)))
            ends.append(part.ends + n_flips + len(step))
            objects += [step, part.objects]
            n_flips, last = ends[-1][-1], part._after(len(part.objects))
        return Flips(parts[0].first, np.concatenate(ends), np.concatenate(objects, dtype=np.int32))

    def packed(self) -> Words:
        words = np.empty((len(self), len(self.first)), np.uint64)
        words[0] = self.first
        _fill(words, plain(self.ends, np.int64), plain(self.objects, np.int32))
        return words

    def take(self, positions: Integers) -> Flips:
        """The bits at `positions`, which may repeat."""
        arrays = plain(self.ends, np.int64), plain(self.objects, np.int32)
        ends, objects = _take(*arrays, plain(positions, np.int64), 64 * len(self.first))
        return Flips(take_bits(self.first[None], positions)[0], ends, objects)


@kernel
def toggle(row: Words, changes: Objects, start: int, stop: int) -> None:
    """Flip the objects of changes `start` to `stop`."""
    for at in range(np.uint64(start), np.uint64(stop)):
        position = np.uint64(changes[at] & OBJECT)
        row[position >> np.uint64(6)] ^= np.uint64(1) << (position & np.uint64(63))


@kernel
def _fill(words: Words, ends: Integers, objects: Objects) -> None:
    for row in range(1, len(words)):
        for word in range(words.shape[1]):
            words[row, word] = words[row - 1, word]
        toggle(words[row], objects, ends[row - 1], ends[row])


@kernel
def _take(
    ends: Integers, objects: Objects, positions: Integers, n_bits: int
) -> tuple[Integers, Objects]:
    # The new places of each old bit, as linked lists.
    heads, links = np.full(n_bits, -1, np.int32), np.empty(len(positions), np.int32)
    copies = np.zeros(n_bits, np.int32)
    for place, position in enumerate(positions):
        links[place], heads[position] = heads[position], place
        copies[position] += 1
    total = 0
    for position in objects:
        total += copies[position]
    new_ends, taken, n_taken = np.zeros_like(ends), np.empty(total, np.int32), 0
    for row in range(1, len(ends)):
        for at in range(ends[row - 1], ends[row]):
            place = heads[objects[at]]
            while place >= 0:
                taken[n_taken], place = place, links[place]
                n_taken += 1
        new_ends[row] = n_taken
    return new_ends, taken


class Changes(NamedTuple):
    """Row i is the row before it, or the origin, with `changes[bounds[i]:bounds[i + 1]]`."""

    origin: Words
    bounds: Integers
    changes: Objects


class Walk(NamedTuple):
    """Flips without the rows that repeat their predecessor, and what is known of each row."""

    changes: Changes
    rows: Integers  # their positions in the flips
    errors: Integers
    downs: Integers  # the `DOWN` changes so far
    fingerprints: Words  # those of the packed rows, or none


@kernel
def _trace(
    row: Words, bounds: Integers, changes: Objects, downs: Integers, fingerprints: Words
) -> None:
    n_downs = 0
    for i in range(1, len(downs)):
        drift = np.uint64(0)
        for at in range(bounds[i], bounds[i + 1]):
            word, bit = np.uint64(changes[at] >> 6), np.uint64(changes[at] & 63)
            old = row[word]
            row[word] = old ^ np.uint64(1) << bit
            is_down = int64(old >> bit & np.uint64(1))
            changes[at] |= DOWN * is_down
            n_downs += is_down
            if len(fingerprints):
                drift += random_word(row[word], word) - random_word(old, word)
        downs[i] = n_downs
        if len(fingerprints):
            fingerprints[i] = fingerprints[i - 1] + drift


def walk(flips: Flips, *, with_fingerprints: bool = False) -> Walk:
    first = plain(flips.first, np.uint64)
    rows = np.flatnonzero(np.diff(flips.ends, prepend=-1))
    bounds = np.append(0, flips.ends[rows])
    changes = np.append(flips.objects, np.zeros(_LOOKAHEAD, np.int32))
    downs = np.zeros(len(rows), np.int64)
    fingerprints = merge_equal(first[None])[1].repeat(len(rows) * with_fingerprints)
    _trace(first.copy(), bounds, changes, downs, fingerprints)
    errors = count_ones(first[None]) + bounds[1:] - 2 * downs
    return Walk(Changes(first, bounds, changes), rows, errors, downs, fingerprints)

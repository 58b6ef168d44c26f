"""Lazy rows of bits: the classifiers of an error matrix, or the train masks of partitions."""

import copy
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from dscomb.data.cluster import Check
from dscomb.data.memory import budget, check_memory
from dscomb.data.tasks import Lazy, compute, constant, spans, task
from dscomb.kernels.bits import n_words, take_bits, unpack
from dscomb.kernels.flips import Flips
from dscomb.kernels.jit import Integers, Words

Block = Words | Flips  # a run of rows, in either encoding
Reader = Callable[[int, int], Block]  # gives rows `start` to `stop`
Span = tuple[int, int]

CHUNK_BYTES = 2**24


def most_rows(n_bits: int, n_bytes: int = CHUNK_BYTES) -> int:
    """How many packed rows fit into `n_bytes`; one at least."""
    return max(1, n_bytes // (8 * n_words(n_bits)))


def flips_bytes(n_rows: int, n_flips: int) -> int:
    return 8 * n_rows + 4 * n_flips


def read_block(reader: Reader, start: int, stop: int) -> Block:
    return reader(start, stop)


def read_packed(reader: Reader, start: int, stop: int) -> Words:
    block = reader(start, stop)
    return block.packed() if isinstance(block, Flips) else block


def join(blocks: Sequence[Any]) -> Block:
    """Consecutive blocks of one encoding, as one."""
    if isinstance(blocks[0], Flips):
        return Flips.concatenate(blocks)
    words: Words = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
    return words


def overlaps(starts: Sequence[int], start: int, stop: int) -> Iterator[tuple[int, slice]]:
    """Each chunk that has some of the rows `start` to `stop`, and where they lie in it."""
    for index in range(bisect_right(starts, start) - 1, bisect_left(starts, stop)):
        yield index, slice(max(start - starts[index], 0), stop - starts[index])


def digest_arrays(*arrays: NDArray[Any], new_hash: Callable[[], Any] = xxhash.xxh3_128) -> str:
    """The hash of their values, little-endian."""
    state = new_hash()
    for values in arrays:
        state.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
    return str(state.hexdigest())


def _digest_block(reader: Reader, start: int, stop: int) -> str:
    block = reader(start, stop)
    if isinstance(block, Flips):
        return f"{len(block)} {digest_arrays(block.first, block.ends, block.objects)}"
    return digest_arrays(block)


def _slice(block: Block, start: int, stop: int) -> Block:
    return block[start:stop]


def hold(*blocks: Block) -> Reader:
    """A reader of rows that are in memory."""
    return partial(_slice, join(blocks))


class BitRows(ABC):
    """`n_rows` rows of `n_bits`, any run of which a task can read.

    They are packed, and stored in chunks of `chunk_rows`. Or they are flips: then
    `flip_chunks` has, for each chunk, its number of rows and about how many flips it has.
    """

    def __init__(
        self,
        n_rows: int,
        n_bits: int,
        chunk_rows: int | None = None,
        flip_chunks: Sequence[tuple[int, int]] = (),
    ) -> None:
        self.n_rows, self.n_bits, self.flip_chunks = n_rows, n_bits, flip_chunks
        self.chunk_rows = min(chunk_rows or n_rows, n_rows, most_rows(n_bits))
        self.grain = self.chunk_rows if chunk_rows else 1  # fewer rows take as long to read
        self.row_limit = n_rows  # the longest run that the user allows

    @property
    @abstractmethod
    def reader(self) -> Lazy[Reader]:
        """What a task calls to fetch rows by itself, so that they never pile up in a graph."""

    @cached_property
    def _held(self) -> Lazy[Reader]:
        return task(hold, *(task(read_block, self.reader, *run) for run in self.runs(CHUNK_BYTES)))

    @property
    def rereader(self) -> Lazy[Reader]:
        """A reader for many passes, which makes the rows only once if the budget can hold them."""
        return self._held if self.n_bytes <= budget() // 8 else self.reader

    def block(self, start: int, stop: int) -> Lazy[Words]:
        """Rows `start` to `stop`, packed."""
        return task(read_packed, self.reader, start, stop)

    @property
    def chunks(self) -> list[Lazy[Words]]:
        """All rows, packed, in runs of `chunk_rows`."""
        return [self.block(*span) for span in spans(self.n_rows, self.chunk_rows)]

    @property
    def packed_bytes(self) -> int:
        return 8 * n_words(self.n_bits) * self.n_rows

    @property
    def n_flips(self) -> int:
        return sum(n_flips for _, n_flips in self.flip_chunks)

    @property
    def n_bytes(self) -> int:
        return flips_bytes(self.n_rows, self.n_flips) if self.flip_chunks else self.packed_bytes

    def runs(self, n_bytes: int) -> list[Span]:
        """Cut the rows into runs of up to about `n_bytes`, or of one chunk if that is larger."""
        if not self.flip_chunks:
            # Short rows count as longer ones, for what a task keeps about each.
            size = most_rows(max(self.n_bits, 256), n_bytes)
            size = max(size // self.grain, 1) * self.grain if size < self.n_rows else size
            return spans(self.n_rows, min(size, self.row_limit))
        stops, size = [0], n_bytes
        for n_rows, n_flips in self.flip_chunks:
            size += flips_bytes(n_rows, n_flips)
            if size > n_bytes:
                stops.append(stops[-1])
                size = flips_bytes(n_rows, n_flips)
            stops[-1] += n_rows
        return [(a + i, a + j) for a, b in pairwise(stops) for i, j in spans(b - a, self.row_limit)]

    def _standard_runs(self) -> list[Span]:
        """Runs that depend on neither the budget nor `rechunk`."""
        if self.flip_chunks:
            return self.rechunk(self.n_rows).runs(CHUNK_BYTES)
        return spans(self.n_rows, most_rows(self.n_bits))

    def content(self) -> Sequence[Any]:
        """Hashes, arrays or other rows that fix the bits of each row, for a checkpoint's keys."""
        reads = [task(_digest_block, self.reader, *run) for run in self._standard_runs()]
        return compute(reads, "Hashing")

    def for_writing(self, scratch: Path) -> BitRows:
        """The same rows, in a form whose chunks can be made one by one within the memory budget."""
        return self

    def rechunk(self, chunk_rows: int) -> BitRows:
        other = copy.copy(self)
        other.row_limit = min(chunk_rows, self.n_rows)
        other.chunk_rows = min(other.row_limit, most_rows(self.n_bits))
        return other

    def to_numpy(self) -> NDArray[np.bool_]:
        check_memory(
            self.n_rows * self.n_bits + 2 * self.packed_bytes, "Unpacking this to an array"
        )
        return unpack(np.concatenate(compute(self.chunks, "Reading")), self.n_bits)


class MadeRows(BitRows):
    """Rows that a worker generates or reads by itself, with `make(start, stop)`.

    `digests` fix their content without reading it, and `check` tells whether a worker can read it.
    """

    def __init__(
        self,
        make: Reader,
        n_rows: int,
        n_bits: int,
        chunk_rows: int | None = None,
        flip_chunks: Sequence[tuple[int, int]] = (),
        *,
        digests: Sequence[str] | None = None,
        check: Check | None = None,
    ) -> None:
        super().__init__(n_rows, n_bits, chunk_rows, flip_chunks)
        self._make, self._digests = constant(make, check), digests

    @property
    def reader(self) -> Lazy[Reader]:
        return self._make

    def content(self) -> Sequence[Any]:
        return self._digests or super().content()


def smaller_encoding(make: Reader, flip_chunks: Sequence[tuple[int, int]], n_bits: int) -> BitRows:
    """Rows that are made as flips, and are packed if that is smaller."""
    n_rows = sum(size for size, _ in flip_chunks)
    packed = MadeRows(partial(read_packed, make), n_rows, n_bits)
    flips = MadeRows(make, n_rows, n_bits, flip_chunks=flip_chunks)
    return min(packed, flips, key=lambda bits: bits.n_bytes)


class HeldRows(MadeRows):
    """Packed rows in this process's memory."""

    def __init__(self, words: Words, n_bits: int) -> None:
        super().__init__(hold(words), len(words), n_bits)

    @property
    def rereader(self) -> Lazy[Reader]:
        return self.reader

    def content(self) -> Sequence[Any]:
        [reader] = self.reader.arguments  # here, so that a finished run sends no matrix
        return [_digest_block(reader, *run) for run in self._standard_runs()]


def _take(block: Block, positions: Integers) -> Block:
    return block.take(positions) if isinstance(block, Flips) else take_bits(block, positions)


def _read_taken(
    reader: Reader, positions: Integers, cuts: Integers, start: int, stop: int
) -> Block:
    # A few bits of many rows may be small, while the rows themselves are not.
    edges = [start, *cuts[(start < cuts) & (cuts < stop)].tolist(), stop]
    return join([_take(reader(*span), positions) for span in pairwise(edges)])


class TakenRows(BitRows):
    """Some of the bits of other rows."""

    def __init__(self, parent: BitRows, positions: Integers) -> None:
        share = len(positions) / parent.n_bits
        flip_chunks = [(n_rows, int(n_flips * share)) for n_rows, n_flips in parent.flip_chunks]
        super().__init__(parent.n_rows, len(positions), parent.row_limit, flip_chunks)
        self.grain, self.row_limit = parent.grain, parent.row_limit
        self._parent, self._positions = parent, positions

    @cached_property
    def reader(self) -> Lazy[Reader]:
        cuts = np.array([start for start, _ in self._parent.runs(CHUNK_BYTES)])
        return task(partial, _read_taken, self._parent.rereader, self._positions, cuts)

    def content(self) -> Sequence[Any]:
        return [self._parent, self._positions]

    def for_writing(self, scratch: Path) -> BitRows:
        parent = self._parent.for_writing(scratch)
        if parent is self._parent:
            return self
        return TakenRows(parent, self._positions).rechunk(min(self.row_limit, parent.chunk_rows))

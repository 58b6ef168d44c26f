"""The distinct classifiers of a matrix, in an order that its encoding and columns cannot change."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dscomb.data.rows import Block, Reader, Span
from dscomb.data.tasks import Lazy, spans, task
from dscomb.kernels.bits import count_ones, merge_equal, n_words
from dscomb.kernels.flips import Flips, walk
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.overlaps import count_shared, packed_rows

_COUNTS, _LEAST_LANES = 2**18, 16  # held at a time


class Census(NamedTuple):
    """By rising hash of the error vector."""

    columns: Integers
    errors: Integers


def _survey(reader: Reader, run: Span) -> tuple[Integers, Integers, Words]:
    block = reader(*run)
    if isinstance(block, Flips):
        _, rows, errors, _, fingerprints = walk(block, with_fingerprints=True)
        return run[0] + rows, errors, fingerprints
    return np.arange(*run), count_ones(block), merge_equal(block)[1]


def _merge(*surveys: tuple[Integers, Integers, Words]) -> Census:
    columns, errors, fingerprints = map(np.concatenate, zip(*surveys, strict=True))
    firsts = np.unique(fingerprints, return_index=True)[1]
    return Census(columns[firsts], errors[firsts])


def plan_census(reader: Lazy[Reader], runs: Sequence[Span]) -> Lazy[Census]:
    return task(_merge, *(task(_survey, reader, run) for run in runs))


class Columns(NamedTuple):
    """A task's access to chosen columns of a matrix, run by run."""

    reader: Reader
    runs: Sequence[Span]
    n_objects: int

    def _blocks(self, columns: Integers) -> Iterator[tuple[Block, Integers, Integers]]:
        """Each run that has some of the columns, its rows that they are, and which they are."""
        order = columns.argsort()
        edges = columns[order].searchsorted(self.runs)
        for run, (start, stop) in zip(self.runs, edges, strict=True):
            if start < stop:
                yield self.reader(*run), columns[order[start:stop]] - run[0], order[start:stop]

    def vectors(self, columns: Integers) -> Words:
        found = np.empty((len(columns), n_words(self.n_objects)), np.uint64)
        for block, rows, which in self._blocks(columns):
            found[which] = packed_rows(block, rows)
        return found

    def shared(
        self, columns: Integers, others: Words
    ) -> Iterator[tuple[Integers, slice, Integers]]:
        """Tiles of counts: some of the columns, some of the `others`, and the bits set in both."""
        for block, rows, which in self._blocks(columns):
            for span in spans(len(others), max(_COUNTS // len(rows), _LEAST_LANES)):
                yield which, slice(*span), count_shared(block, rows, others[slice(*span)])

    def common(self, columns: Integers, vector: Words) -> Integers:
        """The errors that each column shares with this vector."""
        found = np.empty(len(columns), np.int64)
        for which, _, counts in self.shared(columns, vector[None]):
            found[which] = counts[:, 0]
        return found

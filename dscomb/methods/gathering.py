"""Fetching a few chosen classifiers, packed, from a matrix of any size and either encoding."""

import numpy as np

from dscomb.data.memory import task_bytes
from dscomb.data.rows import BitRows, Reader, Span
from dscomb.data.tasks import Lazy, concatenate, task
from dscomb.kernels.bits import n_words
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.overlaps import packed_rows

_RUN_COPIES = 4


def reading_runs(rows: BitRows) -> list[Span]:
    return rows.runs(task_bytes() // _RUN_COPIES)


def rows_in(run: Span, columns: Integers) -> Integers:
    """Where in a run those of these rising columns lie that it has."""
    return columns[slice(*columns.searchsorted(run))] - run[0]


def _fetch(reader: Reader, run: Span, columns: Integers, width: int) -> Words:
    own = rows_in(run, columns)
    if not len(own):
        return np.empty((0, width), np.uint64)
    return packed_rows(reader(*run), own)


def plan_gathering(rows: BitRows, columns: Lazy[Integers]) -> Lazy[Words]:
    """These columns, which are in rising order. A run that has none of them is not read."""
    reader, width = rows.rereader, n_words(rows.n_bits)
    return task(
        concatenate, *(task(_fetch, reader, run, columns, width) for run in reading_runs(rows))
    )

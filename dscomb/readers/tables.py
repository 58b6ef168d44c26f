"""A table, parsed once and kept compactly.

What a cell means depends on the whole table: on its decimal mark, its classes and its ids. So the
few columns that decide this are held, and the rest wait in blocks, on disk if they are many.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dscomb.data.memory import budget
from dscomb.data.places import temporary_directory
from dscomb.readers.batches import Source, blocks_at_once
from dscomb.readers.codes import (
    Coded,
    encode_block,
    encode_column,
    end_to_end,
    load_blocks,
    save_block,
    stack,
)
from dscomb.readers.threads import map_ahead
from dscomb.readers.values import has_decimal_commas

_SPOOL_SHARE = 8  # of the budget


class Table:
    """The rows and the columns of a source that are not blank. Columns go by their positions.

    Attributes
    ----------
    names : the name of each column
    held : in full, the columns that were asked for. Without a spool, the others are forgotten
    indexes : the columns that pandas had as its index
    edges : the first row of each block, and then the number of rows
    decimal_comma : whether numbers are written with one
    """

    def __init__(self, source: Source, hold: Collection[int], spool: IO[bytes] | None) -> None:
        self._spool, self.indexes, self.decimal_comma = spool, source.indexes, False
        self._groups: dict[Any, list[int]] = defaultdict(list)  # the other columns, by their type
        self._filled_columns = np.array([bool(name) or not source.is_text for name in source.names])
        self._chunks: dict[int, list[Any]] = {i: [] for i in sorted(hold)}
        batches = map(self._grouped, filter(len, source.batches))
        coded = map_ahead(self._encode, batches, blocks_at_once(len(source.names)))
        self._filled_rows = list(itertools.starmap(self._take, coded))  # block by block
        kept = np.concatenate([np.zeros(0, bool), *self._filled_rows]) | (not source.is_text)
        self.held = {i: encode_column(self._chunks.pop(i)) for i in sorted(hold) if len(kept)}
        for i, column in self.held.items():
            kept |= self._survey(column[None], [i])
        if not kept.any():
            raise ValueError("The table is empty: it has no rows of data.")
        self._keep(kept)
        self.names = {i: name for i, name in enumerate(source.names) if self._filled_columns[i]}
        self.held = {i: column[kept] for i, column in self.held.items()}

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        self._filled_rows = np.split(kept, np.cumsum([*map(len, self._filled_rows)])[:-1])
        self.edges = [0, *itertools.accumulate(int(rows.sum()) for rows in self._filled_rows)]

    def keep_rows(self, is_kept: NDArray[np.bool_]) -> None:
        kept = np.concatenate(self._filled_rows)
        kept[kept.copy()] = is_kept
        self._keep(kept)
        self.held = {i: column[is_kept] for i, column in self.held.items()}

    def _grouped(self, batch: Any) -> Any:
        if self._spool is not None and not self._groups:
            is_array = isinstance(batch, np.ndarray)
            for i, kind in enumerate([None] * batch.shape[1] if is_array else batch.schema.types):
                if i not in self._chunks:
                    self._groups[kind].append(i)
        return batch

    def _encode(self, batch: Any) -> tuple[int, list[Any], list[Coded]]:
        """The part of the work that any thread may do."""
        held = [end_to_end(batch, [i]).dictionary_encode() for i in self._chunks]
        return len(batch), held, [encode_block(batch, group) for group in self._groups.values()]

    def _take(self, n_rows: int, held: list[Any], blocks: list[Coded]) -> NDArray[np.bool_]:
        """Put a batch away, and tell which rows are filled in the columns that are not held."""
        filled = np.zeros(n_rows, bool)
        for chunks, chunk in zip(self._chunks.values(), held, strict=True):
            chunks.append(chunk)
        for group, block in zip(self._groups.values(), blocks, strict=True):
            assert self._spool is not None
            filled |= self._survey(block, group)
            save_block(block, self._spool)
        return filled

    def _survey(self, block: Coded, columns: list[int]) -> Any:
        """Note the block's decimal commas and filled columns, and tell its filled rows."""
        self.decimal_comma = self.decimal_comma or has_decimal_commas(block.cells)
        blank = block.is_blank()
        self._filled_columns[columns] |= ~blank.all(axis=1)
        return ~blank.all(axis=0)

    def blocks(self, columns: Sequence[int]) -> Iterator[Coded]:
        """Some columns, in the blocks of rows that `edges` tells."""
        assert self._spool is not None
        saved = load_blocks(self._spool)
        held = sorted(self.held.keys() & set(columns))
        order = np.array([*itertools.chain(*self._groups.values()), *held])
        places = np.argsort(order)[np.searchsorted(np.sort(order), columns)]
        for kept, span in zip(self._filled_rows, itertools.pairwise(self.edges), strict=True):
            rows = slice(None) if kept.all() else kept
            parts = [block[:, rows] for block in itertools.islice(saved, len(self._groups))]
            for column in map(self.held.__getitem__, held):
                used, codes = np.unique(column.codes[slice(*span)], return_inverse=True)
                parts.append(Coded([column.cells[code] for code in used], codes[None]))
            yield stack(parts)[places]


@contextmanager
def scanned(source: Source, hold: Collection[int]) -> Iterator[Table]:
    in_memory = 1 + budget() // _SPOOL_SHARE
    with SpooledTemporaryFile(in_memory, dir=temporary_directory()) as spool:
        yield Table(source, hold, spool)

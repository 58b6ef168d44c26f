"""A table, parsed once and kept compactly.

What a cell means depends on the whole table: on its decimal mark, its classes and its ids. So the
few columns that decide this are held, and the rest wait in blocks, on disk if they are many.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dscomb.data.memory import budget
from dscomb.data.places import temporary_directory
from dscomb.readers.batches import Source, open_source
from dscomb.readers.codes import Coded, encode_block, encode_column, load_blocks, save_block, stack
from dscomb.readers.values import has_decimal_commas

_SPOOL_SHARE = 8  # of the budget


class Table:
    """The rows and the columns of a source that are not blank. Columns go by their positions.

    Attributes
    ----------
    names : the name of each column
    held : in full, the first column and those whose name `holds` accepts
    edges : the first row of each block, and then the number of rows
    decimal_comma : whether numbers are written with one
    """

    def __init__(self, source: Source, holds: Callable[[str], bool], spool: IO[bytes]) -> None:
        self._spool = spool
        self._groups: dict[Any, list[int]] = defaultdict(list)  # the other columns, by their type
        self._filled_columns = np.array([bool(name) or not source.is_text for name in source.names])
        self.decimal_comma = False
        self._chunks: dict[int, list[Any]] = {
            i: []
            for i, name in enumerate(source.names)
            if i <= source.first_filled or (name is not None and holds(name))
        }
        self._filled_rows = list(map(self._take, filter(len, source.batches)))  # block by block
        starts = np.cumsum([0, *map(len, self._filled_rows)])
        kept = np.concatenate([np.zeros(0, bool), *self._filled_rows]) | (not source.is_text)
        held = {i: encode_column(self._chunks.pop(i)) for i in list(self._chunks) if len(kept)}
        for i, coded in held.items():
            kept |= self._survey(Coded(coded.cells, coded.codes[None]), [i])
        if not kept.any():
            raise ValueError("The table is empty: it has no rows of data.")
        self._filled_rows = np.split(kept, starts[1:-1])
        self.edges = [0, *itertools.accumulate(int(rows.sum()) for rows in self._filled_rows)]
        self.names = {i: name for i, name in enumerate(source.names) if self._filled_columns[i]}
        self.held = {i: Coded(c.cells, c.codes[kept]) for i, c in held.items() if i in self.names}

    def _take(self, batch: Any) -> NDArray[np.bool_]:
        """Put a batch away, and tell which rows are filled in the columns that are not held."""
        columns, filled = batch.columns, np.zeros(len(batch), bool)
        for i, chunks in self._chunks.items():
            chunks.append(columns[i])
        if not self._groups:
            for i, kind in enumerate(batch.schema.types):
                if i not in self._chunks:
                    self._groups[kind].append(i)
        for group in self._groups.values():
            block = encode_block([columns[i] for i in group])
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
        saved = load_blocks(self._spool)
        held = sorted(self.held.keys() & set(columns))
        order = np.array([*itertools.chain(*self._groups.values()), *held])
        places = np.argsort(order)[np.searchsorted(np.sort(order), columns)]
        for kept, span in zip(self._filled_rows, itertools.pairwise(self.edges), strict=True):
            rows = slice(None) if kept.all() else kept
            parts = [
                Coded(block.cells, block.codes[:, rows])
                for block in itertools.islice(saved, len(self._groups))
            ]
            for column in map(self.held.__getitem__, held):
                used, codes = np.unique(column.codes[slice(*span)], return_inverse=True)
                parts.append(Coded([column.cells[code] for code in used], codes[None]))
            block = stack(parts)
            yield Coded(block.cells, block.codes[places])


@contextmanager
def scanned(
    path: Path, label: str | None, header: bool | None, holds: Callable[[str], bool]
) -> Iterator[Table]:
    in_memory = 1 + budget() // _SPOOL_SHARE
    with SpooledTemporaryFile(in_memory, dir=temporary_directory()) as spool:
        yield Table(open_source(path, label, header), holds, spool)

"""Rows that come from a Dask array."""

import itertools
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from dscomb.data.memory import check_memory
from dscomb.data.rows import BitRows, Reader, hold
from dscomb.data.slabs import SlabFile
from dscomb.data.tasks import Lazy, compute, constant, task
from dscomb.kernels.bits import n_words, pack
from dscomb.kernels.jit import Words

# The bits of a block of cells, given the row and the column of its corner.
ToBits = Callable[[NDArray[Any], int, int], NDArray[np.bool_]]


def _pack_block(to_bits: ToBits, cells: NDArray[Any], block_info: Any) -> Words:
    (top, _), (left, _) = block_info[0]["array-location"]
    return pack(to_bits(cells, top, left).T).T


def _spill_block(
    cells: NDArray[Any], shared: tuple[SlabFile, ToBits], block_info: Any
) -> NDArray[np.bool_]:
    file, to_bits = shared
    (top, _), (left, _) = block_info[0]["array-location"]
    file.write(block_info[0]["chunk-location"][0], left, to_bits(cells, top, left).T)
    return np.ones((1, 1), bool)


class DaskRows(BitRows):
    """One row for each column of a Dask array of cells."""

    def __init__(self, cells: Any, to_bits: ToBits) -> None:
        super().__init__(cells.shape[1], cells.shape[0], max(cells.chunks[1]))
        self._cells, self._to_bits = cells, to_bits

    @cached_property
    def _words(self) -> Any:
        """The packed rows, as a Dask array."""
        cells = self._cells.rechunk({0: 64 * n_words(max(self._cells.chunks[0]))})
        return cells.map_blocks(
            partial(_pack_block, self._to_bits),
            chunks=(tuple(map(n_words, cells.chunks[0])), cells.chunks[1]),
            meta=np.empty((0, 0), np.uint64),
        ).T

    @cached_property
    def reader(self) -> Lazy[Reader]:
        """A task cannot compute a Dask array, so all rows are held."""
        purpose = (
            f"Unless it is stored with to_zarr, a {self.n_bits:,} x {self.n_rows:,} Dask array"
        )
        check_memory(2 * self.packed_bytes, purpose)
        return task(hold, *self.chunks)

    @property
    def rereader(self) -> Lazy[Reader]:
        return self.reader

    def block(self, start: int, stop: int) -> Lazy[Words]:
        # Unfused, so that runs which share a block of the source compute it once.
        whole = self._words[start:stop].rechunk(-1).to_delayed(optimize_graph=False)
        return task(np.ascontiguousarray, whole[0, 0])

    def for_writing(self, scratch: Path) -> BitRows:
        """Spill each block by itself, since a chunk of rows may need a part of every one."""
        file = SlabFile(scratch, [0, *itertools.accumulate(self._cells.chunks[0])], self.n_rows)
        # Mapped, so that Dask fuses making a block with spilling it, and no blocks pile up.
        spills = self._cells.map_blocks(
            _spill_block,
            delayed((file, self._to_bits), traverse=False),
            chunks=(1, 1),
            meta=np.empty((0, 0), bool),
        )
        steps = [constant(True, file.check), *spills.to_delayed().flat]
        compute([task(bool, step) for step in steps], "Packing")
        return file.rows(self.row_limit if self.row_limit < self.n_rows else None)

"""Bit rows that arrive across the grain: in slabs, each with a run of the bits of every row."""

import itertools
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dscomb.data.memory import budget, task_bytes
from dscomb.data.places import LocalPlace, temporary_directory
from dscomb.data.rows import BitRows, HeldRows, MadeRows
from dscomb.kernels.bits import n_words, pack
from dscomb.kernels.jit import Words

Octets = NDArray[np.uint8]

_CHUNK_COPIES = 4  # held while a chunk is compressed and stored


def _pack_slab(bits: NDArray[np.bool_], first_bit: int) -> Octets:
    """Bits keep their places within a byte, so a slab may start anywhere."""
    if first_bit % 8:
        bits = np.pad(bits, ((0, 0), (first_bit % 8, 0)))
    return pack(bits).view(np.uint8)[:, : -(-bits.shape[1] // 8)]


def _join(slabs: Iterable[Octets], edges: Sequence[int], n_rows: int) -> Words:
    words = np.zeros((n_rows, n_words(edges[-1])), np.uint64)
    octets = words.view(np.uint8)
    for slab, first_bit in zip(slabs, edges[:-1], strict=True):
        octets[:, first_bit // 8 : first_bit // 8 + slab.shape[1]] |= slab
    return words


def _open_intact(path: str, flags: int) -> int:
    return os.open(path, flags & ~(os.O_TRUNC | os.O_CREAT))


class SlabFile:
    """Slab i holds bits `edges[i]` to `edges[i + 1]`. Any process may write a part, or read."""

    def __init__(self, path: Path, edges: Sequence[int], n_rows: int) -> None:
        self._path, self._edges, self._n_rows = path, edges, n_rows
        widths = (-(-stop // 8) - start // 8 for start, stop in itertools.pairwise(edges))
        self._row_offsets = [0, *itertools.accumulate(widths)]
        with self._access("write"):
            path.touch()

    def _access(self, verb: str) -> AbstractContextManager[None]:
        return LocalPlace(self._path).access(f"{verb} the scratch file")

    def check(self) -> None:
        if not os.access(self._path, os.R_OK):
            raise OSError(
                f"It does not see the scratch file {self._path}. Share that folder with every "
                "worker, under the same path (Dask's `temporary-directory` sets where temporary "
                "files go), or write the matrix to a store without the cluster."
            )

    def _locate(self, slab: int, row: int) -> tuple[int, int]:
        """Where a row of a slab lies in the file, and how many bytes it takes."""
        start, stop = self._row_offsets[slab : slab + 2]
        return start * self._n_rows + row * (stop - start), stop - start

    def write(self, slab: int, first_row: int, bits: NDArray[np.bool_]) -> None:
        # Write-only: a network file system would read whole pages, and write stale bytes back.
        with self._access("write"), open(self._path, "wb", opener=_open_intact) as file:
            file.seek(self._locate(slab, first_row)[0])
            file.write(_pack_slab(bits, self._edges[slab]).tobytes())

    def _slabs(self, start: int, stop: int) -> Iterator[Octets]:
        with self._access("read"), self._path.open("rb") as file:
            for slab in range(len(self._edges) - 1):
                offset, width = self._locate(slab, start)
                file.seek(offset)
                octets = np.frombuffer(file.read((stop - start) * width), np.uint8)
                yield octets.reshape(stop - start, width)

    def read(self, start: int, stop: int) -> Words:
        return _join(self._slabs(start, stop), self._edges, stop - start)

    def rows(self, chunk_rows: int | None = None) -> BitRows:
        """The rows, by default in the largest chunks that the budget allows."""
        n_bits = self._edges[-1]
        most = max(1, task_bytes() // (_CHUNK_COPIES * 8 * n_words(n_bits)))
        return MadeRows(self.read, self._n_rows, n_bits, chunk_rows or most, check=self.check)


def gather(slabs: Iterable[NDArray[np.bool_]], edges: Sequence[int], n_rows: int) -> BitRows:
    """Pack slabs into memory if they fit, or else into a file that lasts as long as the rows."""
    if 8 * n_words(edges[-1]) * n_rows <= budget() // 2:
        return HeldRows(
            _join(map(_pack_slab, slabs, edges, strict=False), edges, n_rows), edges[-1]
        )
    handle, name = tempfile.mkstemp(prefix="dscomb-", dir=temporary_directory())
    os.close(handle)
    file = SlabFile(Path(name), edges, n_rows)
    weakref.finalize(file, Path(name).unlink, missing_ok=True)  # a pickled copy owns nothing
    for index, bits in enumerate(slabs):
        file.write(index, 0, bits)
    return file.rows()

"""Cells as numbers into a list of their spellings, so that each spelling is interpreted once."""

import itertools
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_FEW = 16  # spellings that are listed faster than they are looked for


@dataclass(frozen=True)
class Coded:
    """A column, or a block with one row for each column, whose cell i is `cells[codes[i]]`."""

    cells: list[Any]  # some may be unused
    codes: NDArray[np.integer]

    def __getitem__(self, where: Any) -> Coded:
        return Coded(self.cells, self.codes[where])

    def is_blank(self) -> NDArray[np.bool_]:
        blank = np.array([isinstance(cell, str) and not cell.strip() for cell in self.cells], bool)
        return blank[self.codes] if blank.any() else np.zeros(self.codes.shape, bool)


def encode_column(chunks: Sequence[Any]) -> Coded:
    """The cells of Arrow arrays of one type, end to end."""
    array = pa.chunked_array(chunks).dictionary_encode().combine_chunks()
    spellings, codes = array.dictionary, array.indices
    if pa.types.is_float32(spellings.type):  # its 0.7 would be below a threshold of 0.7
        spellings = spellings.cast(pa.string()).cast(pa.float64())
    cells = spellings.to_pylist()
    if codes.null_count:
        cells, codes = [*cells, None], codes.fill_null(len(cells))
    return Coded(cells, codes.to_numpy())


def end_to_end(batch: Any, columns: Sequence[int]) -> Any:
    """Some columns of a batch, which have one type, as one plain Arrow array."""
    if isinstance(batch, np.ndarray):
        cells = batch.T[columns].ravel()
        array = pa.array(cells.astype(cells.dtype.newbyteorder("="), copy=False))
    else:
        arrays = batch.select(columns).columns
        if pa.types.is_dictionary(arrays[0].type):  # together they may outgrow their type of index
            arrays = [array.dictionary_decode() for array in arrays]
        array = pa.concat_arrays(arrays)
    return array.cast(pa.float32()) if pa.types.is_float16(array.type) else array


def _encode_range(array: Any) -> Coded | None:
    """Single characters and small integers are their own codes, which spares hashing them."""
    spell: Callable[[int], Any] = int
    numbers = None
    if array.null_count:
        return None
    if pa.types.is_string(array.type):
        _, offsets, text = array.buffers()
        starts = np.frombuffer(offsets, np.int32, len(array) + 1)
        if starts[-1] == len(array) and (starts[1:] > starts[:-1]).all():
            numbers, spell = np.frombuffer(text, np.uint8, len(array)), chr
    elif pa.types.is_integer(array.type):
        numbers = array.to_numpy()
    elif pa.types.is_boolean(array.type):
        numbers, spell = array.to_numpy(zero_copy_only=False).view(np.uint8), bool
    if numbers is None:
        return None
    span = range(int(numbers.min()), int(numbers.max()) + 1)
    if span.stop - span.start > _FEW:
        return None
    return Coded(list(map(spell, span)), numbers - span.start)


def encode_block(batch: Any, columns: Sequence[int]) -> Coded:
    """Columns of one type, coded all at once."""
    array = end_to_end(batch, columns)
    coded = _encode_range(array) or encode_column([array])
    codes = coded.codes.astype(_code_type(len(coded.cells)), copy=False)
    return Coded(coded.cells, codes.reshape(len(columns), -1))


def _code_type(n_spellings: int) -> np.dtype[Any]:
    return np.min_scalar_type(n_spellings)


def stack(blocks: Sequence[Coded]) -> Coded:
    """Blocks of the same rows of a table, or pieces of a column, as one."""
    cells = [cell for block in blocks for cell in block.cells]
    firsts = itertools.accumulate((len(block.cells) for block in blocks), initial=0)
    codes = [
        block.codes.astype(_code_type(len(cells)), copy=False) + first
        for block, first in zip(blocks, firsts, strict=False)
    ]
    return Coded(cells, np.concatenate(codes))


def save_block(block: Coded, file: IO[bytes]) -> None:
    """Append a block in as few bits a cell as its spellings need: one for 0 and 1."""
    codes = block.codes.astype(_code_type(len(block.cells)), copy=False)
    n_planes = (len(block.cells) - 1).bit_length()
    planes = [np.packbits(codes & (1 << bit) != 0) for bit in range(n_planes)]
    pickle.dump((block.cells, codes.shape, planes), file)


def load_blocks(file: IO[bytes]) -> Iterator[Coded]:
    """The blocks that were saved, in order."""
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        cells, shape, planes = pickle.load(file)
        codes = np.zeros(shape, _code_type(len(cells)))
        for plane in reversed(planes):
            codes += codes
            codes |= np.unpackbits(plane, count=codes.size).reshape(shape)
        yield Coded(cells, codes)

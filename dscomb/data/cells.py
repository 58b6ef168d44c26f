"""From the arrays that users hold to checked, packed bits."""

import numbers
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from numpy.typing import NDArray

from dscomb.data.arguments import real_number
from dscomb.data.dask_rows import DaskRows
from dscomb.data.memory import check_memory
from dscomb.data.rows import BitRows, HeldRows
from dscomb.data.tasks import spans
from dscomb.kernels.bits import n_words, pack

Cells = NDArray[Any]
# Given a block of cells and the slice of its rows: which cells are 1, and which make no sense.
Meaning = Callable[[Cells, slice], tuple[NDArray[np.bool_], NDArray[np.bool_]]]

_SLAB_CELLS = 2**22  # bounds the temporaries


@dataclass(frozen=True)
class Grid:
    """A two-dimensional array with the labels of its rows and columns."""

    values: Any  # numpy or dask
    rows: pd.Index
    columns: pd.Index


def as_array(array: Any) -> Any:
    """A numpy or dask array, in which masked cells are None."""
    if is_dask_collection(array) and hasattr(array, "chunks"):
        return array
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        return np.where(array.mask, np.array(None), array.data)
    return np.asarray(array)


def as_grid(array: Any, argument: str, axes: tuple[str, str]) -> Grid:
    """Take a nested list, or a numpy, pandas, xarray or dask array, with `axes` down and across."""
    labels: list[Any] = [None, None]
    xarray = sys.modules.get("xarray")
    if isinstance(array, pd.DataFrame):
        labels = [array.index, array.columns]
    elif xarray and isinstance(array, xarray.DataArray):
        if array.ndim == 2 and (array.dims[0] == axes[1] or array.dims[1] == axes[0]):
            array = array.T
        labels, array = [array.indexes.get(dim) for dim in array.dims], array.data
    try:
        values = as_array(array)
    except ValueError as error:
        raise ValueError(f"The rows of `{argument}` differ in length.") from error
    layout = f"{axes[0]}s in rows and {axes[1]}s in columns"
    if values.ndim != 2:
        raise ValueError(f"`{argument}` must be 2-D, with {layout}; its shape is {values.shape}.")
    if np.isnan(values.shape).any():
        raise ValueError(f"`{argument}` has unknown chunk sizes; call its compute_chunk_sizes().")
    if 0 in values.shape:
        raise ValueError(f"`{argument}` is empty: its shape is {values.shape}. It needs {layout}.")
    rows, columns = (
        pd.RangeIndex(size) if index is None else index
        for size, index in zip(values.shape, labels, strict=True)
    )
    return Grid(values, rows, columns)


def check_order(labels: Any, argument: str, objects: pd.Index, owner: str) -> None:
    """Refuse a Series that names the objects, but in another order."""
    if not isinstance(labels, pd.Series) or isinstance(objects, pd.RangeIndex):
        return
    if not labels.index.equals(objects) and labels.index.isin(objects).all():
        raise ValueError(
            f"`{argument}` and {owner} list the same objects in different orders. Reorder it with "
            f"{argument}.loc[...] to match them by name, or pass {argument}.to_numpy() by position."
        )


def as_labels(y: Any, grid: Grid, argument: str) -> Cells:
    """The true labels, one for each row of the grid that was passed as `argument`."""
    labels = np.asarray(as_array(y))
    if labels.shape not in {(len(grid.rows),), (len(grid.rows), 1)}:
        raise ValueError(
            f"`y` has shape {labels.shape}, but `{argument}` has {len(grid.rows):,} rows: "
            "give one label for each object."
        )
    check_order(y, "y", grid.rows, f"`{argument}`")
    missing = np.flatnonzero(pd.isna(labels))
    if len(missing):
        raise ValueError(f"The label of object {show(grid.rows[missing[0]])} is missing.")
    return labels.ravel()


def show(value: Any) -> str:
    """A cell or label, as a message quotes it."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 80 else text[:77] + "..."


def describe_cell(value: Any, row: Any, column: Any) -> str:
    found = "missing (empty or NaN)" if pd.isna(value) is True else show(value)
    return f"The cell in row {show(row)}, column {show(column)} is {found}"


def binary(one: int, cells: Cells, _: slice) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The meaning of 0/1 cells, of which those equal to `one` are set."""
    if cells.dtype == bool:
        return cells if one else ~cells, np.zeros((1, 1), bool)
    if cells.dtype == object:
        cells = np.where(pd.isna(cells), np.nan, cells)  # pandas' NA cannot be compared
    ones = cells == one
    return ones, ~(ones | (cells == 1 - one))


def reaching(
    threshold: float, one: int, cells: Cells, _: slice
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The meaning of scores, which count as 1 from the threshold up."""
    if cells.dtype.kind not in "biuf":
        is_number = np.frompyfunc(_is_number, 1, 1)(cells).astype(bool)
        cells = np.where(is_number, cells.astype(object), np.nan).astype(float)
    return (cells >= threshold) == bool(one), np.isnan(cells)


def check_threshold(threshold: Any) -> float:
    return float(real_number(threshold, "threshold")[0])


def binary_rule(error: int) -> str:
    """What 0/1 cells must be, when `error` marks an error."""
    one, zero = ("error", "correct") if error else ("correct", "error")
    return f"cells must be 1 ({one}) or 0 ({zero})"


def class_rule(label: Any) -> str:
    return f"predictions must be classes like the label {label!r}, not scores"


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number | np.bool_)


def foreign_to(classes: Iterable[Any]) -> Callable[[Any], bool]:
    """A test for what is no prediction: scores, or text against numbers, would all be errors."""
    known = frozenset(classes)
    kinds = set(map(_is_number, known))
    return lambda value: (
        value not in known
        and (_is_number(value) not in kinds or (_is_number(value) and value % 1 != 0))
    )


def checked_bits(
    grid: Grid, meaning: Meaning, rule: str, cells: Cells, top: int, left: int
) -> NDArray[np.bool_]:
    """The bits of a block whose corner is at (top, left); a bad cell is refused with `rule`."""
    bits, bad = meaning(cells, slice(top, top + len(cells)))
    if bad.any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        place = grid.rows[top + row], grid.columns[left + column]
        raise ValueError(f"{describe_cell(cells[row, column], *place)}, but {rule}.")
    return bits


def pack_columns(grid: Grid, meaning: Meaning, rule: str) -> BitRows:
    """One bit row for each column. A dask array stays lazy, and is checked as it is read."""
    (n_bits, n_rows), values = grid.values.shape, grid.values
    if isinstance(values, np.ndarray):
        check_memory(8 * n_rows * n_words(n_bits), f"A packed {n_bits:,} x {n_rows:,} matrix")
        words = np.empty((n_rows, n_words(n_bits)), np.uint64)
        height = 64 * max(8, _SLAB_CELLS // 64 // n_rows)
        for top, bottom in spans(n_bits, height):
            for left, right in spans(n_rows, _SLAB_CELLS // (bottom - top)):
                bits = checked_bits(grid, meaning, rule, values[top:bottom, left:right], top, left)
                words[left:right, top // 64 : n_words(bottom)] = pack(bits.T)
        return HeldRows(words, n_bits)
    labels = Grid(None, grid.rows, grid.columns)
    return DaskRows(values, partial(checked_bits, labels, meaning, rule))

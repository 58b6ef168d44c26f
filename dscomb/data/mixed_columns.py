"""Features that are numbers or categories, and may be missing."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dscomb.data.cells import Cells, describe_cell, show
from dscomb.kernels.jit import Integers

_FEW_NUMBERS = 12  # may be codes among texts, as in 1, 2, "more"


class Categories(NamedTuple):
    codes: Integers  # -1 where missing
    names: list[Any]  # in an order that does not depend on the rows


def feature_name(label: Any) -> str:
    return label if isinstance(label, str) else f"x{label}"


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real | np.bool_)


def as_categories(column: pd.Series) -> Categories:
    try:
        codes, found = pd.factorize(column.array)
    except TypeError as error:
        raise TypeError(
            f"In column {show(column.name)}, each argument must be a string or a number: {error}."
        ) from None
    names = [name.item() if isinstance(name, np.generic) else name for name in found.tolist()]
    order = sorted(range(len(names)), key=lambda i: str(names[i]))
    places = np.full(len(names) + 1, -1)
    places[order] = range(len(names))
    return Categories(places[codes], [names[i] for i in order])


def as_feature(column: pd.Series) -> Cells | Categories:
    """Numbers, with NaN for a missing one, unless the column holds text or is categorical."""
    column = column.infer_objects() if column.dtype == object else column
    dtype = column.dtype
    if dtype.kind in "biuf":
        return column.to_numpy() if isinstance(dtype, np.dtype) else as_numbers(column)
    if dtype.kind in "cmM":
        raise ValueError(
            f"Column {show(column.name)} is {dtype}; turn it into real numbers or text."
        )
    found = as_categories(column)
    if isinstance(dtype, pd.CategoricalDtype):
        return found
    if all(map(is_number, found.names)):
        return as_numbers(column)
    if len(found.names) > _FEW_NUMBERS:
        _check_no_numbers(column, found)
    return found


def _check_no_numbers(column: pd.Series, found: Categories) -> None:
    """One stray "?" turns a column of numbers into text, which would lose their order."""
    is_text = pd.to_numeric(pd.Series(found.names, dtype=object), errors="coerce").isna().to_numpy()
    if (~is_text).sum() > max(_FEW_NUMBERS, int(is_text.sum())):
        row = int(np.append(is_text | ~is_text.any(), False)[found.codes].argmax())
        raise ValueError(
            f"{describe_cell(column.iloc[row], column.index[row], column.name)}, which is text, "
            "but the column seems to hold numbers. Make them numbers, and empty the cells that "
            "are missing. If they are categories, say so with .astype('category')."
        )


def as_numbers(column: pd.Series) -> Cells:
    if column.infer_objects().dtype.kind not in "biuf":
        for row, cell in column.dropna().items():
            if not is_number(cell):
                place = describe_cell(cell, row, column.name)
                raise ValueError(f"{place}, but the model was fitted on numbers there.")
    return np.asarray(column.to_numpy(float, na_value=np.nan))

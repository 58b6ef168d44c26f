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
    cells = column.to_numpy(object)
    try:
        codes, found = pd.factorize(cells)
    except TypeError as error:
        raise TypeError(
            f"In column {show(column.name)}, each argument must be a string or a number: {error}."
        ) from None
    names = found.tolist()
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
        raise ValueError(f"Column {show(column.name)} is {dtype}; turn it into real numbers or text.")
    found = as_categories(column)
    n_numbers = 0 if isinstance(dtype, pd.CategoricalDtype) else sum(map(is_number, found.names))
    if n_numbers == len(found.names):
        return as_numbers(column)
    if n_numbers > _FEW_NUMBERS:
        return as_numbers(column, "the rest of the column is numbers")
    return found


def as_numbers(column: pd.Series, reason: str = "the model was fitted on numbers there") -> Cells:
    if column.dtype.kind not in "biuf":
        for row, cell in column.dropna().items():
            if not is_number(cell):
                place = describe_cell(cell, row, column.name)
                raise ValueError(f"{place}, but {reason}. Empty the cell if its value is missing.")
    return np.asarray(column.to_numpy(float, na_value=np.nan))

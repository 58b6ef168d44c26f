"""Checks of the features and labels that families and learners are built on."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.arguments import MAX_OBJECTS, whole_number
from dscomb.data.cells import Cells, Grid, as_grid, as_labels, describe_cell, show
from dscomb.data.mixed_columns import is_number
from dscomb.kernels.jit import Floats

_LARGEST = 1e150  # whose squares can be added up


def _refuse(grid: Grid, feature: Cells, index: int, bad: Any, needs: str) -> None:
    for row in np.flatnonzero(bad)[:1]:
        cell = describe_cell(feature[row], grid.rows[row], grid.columns[index])
        raise ValueError(f"{cell}, but {needs} there. Encode, fill or drop it.")


def numeric_feature(grid: Grid, values: Cells, index: int, who: str) -> Cells:
    """One column of the grid's `values`, in its own type. `who` is a plural."""
    feature = values[:, index]
    if feature.dtype.kind in "biuf":
        bad = np.isnan(feature)
    else:
        bad = pd.isna(feature) | ~np.array([*map(is_number, feature)])
    _refuse(grid, feature, index, bad, f"{who} need a number")
    return np.array(feature.tolist()) if feature.dtype == object else feature


def as_points(X: Any, y: Any, who: str, most: int = MAX_OBJECTS) -> tuple[Floats, Cells]:
    """Coordinates between which distances can be taken, and their labels."""
    grid = as_grid(X, "X", ("object", "feature"))
    whole_number(len(grid.rows), "len(X)", 2, most)
    labels, values = as_labels(y, grid, "X"), np.asarray(grid.values)
    if (
        values.dtype.kind not in "biuf"
        or not -_LARGEST < float(values.min()) <= float(values.max()) < _LARGEST
    ):
        for index in range(len(grid.columns)):
            feature = numeric_feature(grid, values, index, who)
            bad = np.abs(feature.astype(float)) >= _LARGEST
            _refuse(grid, feature, index, bad, f"{who} need a number below {_LARGEST:.0e}")
    return np.ascontiguousarray(values, float), labels


def first_few(classes: list[Any]) -> str:
    return ", ".join(map(show, classes[:5])) + ", ..." * (len(classes) > 5)


def is_greater_class(labels: Cells, who: str) -> NDArray[np.bool_]:
    classes = pd.unique(labels).tolist()
    if set(classes) <= {0, 1} or set(classes) == {-1}:
        return np.asarray(labels == 1)
    if len(classes) != 2 or isinstance(classes[0], str) != isinstance(classes[1], str):
        raise ValueError(
            f"{who.capitalize()} need labels of two classes, but there are {len(classes):,}: "
            f"{first_few(classes)}."
        )
    return np.asarray(labels == max(classes))

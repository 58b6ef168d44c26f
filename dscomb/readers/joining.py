"""Outcomes that come one by one, joined on their item into a matrix."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dscomb.data.cells import show
from dscomb.data.matrix import ErrorMatrix, check_shape
from dscomb.data.memory import check_memory
from dscomb.data.slabs import gather
from dscomb.data.text import counted
from dscomb.kernels.jit import Floats, Integers
from dscomb.readers.marking import ERROR, MISSING, Referee, mark_scores
from dscomb.readers.names import listed
from dscomb.readers.rules import Polarity, Rules, option

_BYTES_A_CELL = 4  # its marks, and their temporaries

ASK_REPEATS = (
    f"Give {option('repeated', 'first')}, 'last', 'mean', or 'keep' for a row for each repeat."
)
NO_REPEATS = "No cell is repeated."


class Records(NamedTuple):
    """One entry for each outcome of a model on an item."""

    items: pd.Categorical  # its categories are all the items, including those with no record
    models: pd.Categorical  # likewise
    values: Floats  # NaN for a missing outcome
    id_name: Hashable
    columns: Mapping[str, Any]  # further values for each record, such as its item's group


class _Cells(NamedTuple):
    """The cells that have a record, each once."""

    items: Integers  # the item of each row of the matrix
    places: Integers  # a cell's model times the number of rows, plus its row
    values: Floats


def _places(records: Records, rows: Any, n_rows: int) -> Integers:
    n_models = len(records.models.categories)
    check_shape(n_rows, n_models)
    check_memory(_BYTES_A_CELL * n_rows * n_models, f"Joining {n_rows:,} x {n_models:,} cells")
    places: Integers = records.models.codes * np.int64(n_rows) + rows
    return places


def describe_outcome(value: Any, item: Any, model: Any) -> str:
    found = "missing" if pd.isna(value) is True else show(value)
    return f"The cell of item {show(item)} and model {show(model)} is {found}"


def _in_own_rows(records: Records, cells: _Cells) -> _Cells:
    """Row k of an item holds each model's kth record of it."""
    turns = pd.Series(cells.places).groupby(cells.places, sort=False).cumcount().to_numpy()
    heights = np.ones(len(cells.items), np.int64)
    np.maximum.at(heights, records.items.codes, turns + 1)
    rows = (heights.cumsum() - heights)[records.items.codes] + turns
    items = cells.items.repeat(heights)
    return _Cells(items, _places(records, rows, len(items)), cells.values)


def _without_repeats(records: Records, cells: _Cells, rules: Rules) -> tuple[_Cells, str]:
    """Apply the rule for repeats, and say what it did."""
    codes, places = pd.factorize(cells.places)
    counts = np.bincount(codes)
    repeated = counted(int((counts > 1).sum()), "repeated cell")
    if rules.repeated is None:
        first = int((counts > 1)[codes].argmax())
        raise ValueError(
            f"The cell of item {show(records.items[first])} and model "
            f"{show(records.models[first])} is repeated: it has {counts[codes[first]]} values "
            f"({repeated} in all). {ASK_REPEATS}"
        )
    if rules.repeated == "keep":
        return _in_own_rows(records, cells), f"Kept the values of {repeated} in rows of their own."
    if rules.repeated == "mean":
        merged = _Cells(cells.items, places, np.bincount(codes, cells.values) / counts)
    else:
        kept = ~pd.Index(codes).duplicated(rules.repeated)
        merged = _Cells(cells.items, cells.places[kept], cells.values[kept])
    return merged, f"Took the {rules.repeated} value of {repeated}."


def _cells(records: Records, rules: Rules) -> tuple[_Cells, list[str]]:
    n_items = len(records.items.categories)
    places = _places(records, records.items.codes, n_items)
    cells = _Cells(np.arange(n_items), places, np.asarray(records.values, float))
    is_filled = np.zeros(n_items * len(records.models.categories), bool)
    is_filled[places] = True
    if np.count_nonzero(is_filled) == len(places):
        return cells, [NO_REPEATS] if rules.repeated else []
    cells, note = _without_repeats(records, cells, rules)
    return cells, [note]


def item_values(items: pd.Categorical, column: Any, name: str) -> Any:
    """For each item, the one value that its records have in a column, or None."""
    codes, seen = pd.factorize(pd.Series(column))
    values = np.array([*seen, None], object)
    agreed = np.full(len(items.categories), -1)
    np.maximum.at(agreed, items.codes, codes)
    for record in np.flatnonzero((codes >= 0) & (codes != agreed[items.codes]))[:1]:
        raise ValueError(
            f"Item {show(items[record])} has both {show(values[codes[record]])} and "
            f"{show(values[agreed[items.codes[record]]])} as its {name!r}. An item must have one."
        )
    return values[agreed]


def _column(records: Records, items: Integers, name: str) -> Any:
    if name not in records.columns:
        known = ", ".join(map(show, records.columns)) or "nothing else"
        raise ValueError(f"The items have no {name!r} to be grouped by. They have {known}.")
    return item_values(records.items, records.columns[name], name)[items]


def join_records(records: Records, values: Polarity, rules: Rules, name: str | None) -> ErrorMatrix:
    """Join on the item, in the order of the categories, and apply the rules or refuse."""
    if not len(records.values):
        raise ValueError("There is no outcome of any model on any item.")
    if min(records.items.codes.min(), records.models.codes.min()) < 0:
        raise ValueError("An outcome names no item, or no model.")
    cells, notes = _cells(records, rules)
    objects = records.items.categories.take(cells.items).rename(records.id_name)
    models = records.models.categories
    marks = np.full((len(models), len(objects)), ERROR | MISSING, np.uint8)
    marks.ravel()[cells.places] = mark_scores(cells.values, values, rules.threshold)

    def describe(model: int, row: int) -> str:
        [value] = cells.values[cells.places == model * len(objects) + row].tolist() or [None]
        cell = describe_outcome(value, objects[row], models[model])
        if value is not None:
            return cell
        # A misspelled name shows as one model, or one item, too many.
        size = f"{counted(len(objects), 'item')} and {counted(len(models), 'model')}"
        return f"{cell}, among {size} ({listed(models)})"

    referee = Referee(values, rules)
    bits = gather([referee.errors(marks, describe)], [0, len(objects)], len(models))
    errors = ErrorMatrix(bits, name, objects, models).with_notes(*notes)
    return referee.finish(errors, partial(_column, records, cells.items))

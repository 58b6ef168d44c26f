"""Which columns of a wide table hold ids, notes, labels, groups and data."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dscomb.data.cells import Cells, show
from dscomb.readers import names as named
from dscomb.readers.batches import Source
from dscomb.readers.columns import (
    as_ids,
    check_filled,
    closing_totals,
    interpret,
    is_among,
    scheme_labels,
    tidy,
)
from dscomb.readers.request import Request
from dscomb.readers.rules import option
from dscomb.readers.tables import Table
from dscomb.readers.values import is_missing

ASK_LONG = (
    "If each row is one model on one item, name the columns with item=, model= and score= "
    "(--item, --model, --score)."
)
ASK_LAYOUT = f"If each row is a model, give transpose=True (--transpose). {ASK_LONG}"


class Roles(NamedTuple):
    objects: pd.Index  # the labels of the rows, which may repeat
    labels: Cells  # just 0 and 1, without a label column
    columns: list[int]  # the positions of the data
    names: pd.Index
    scheme: Any  # the group or the class of each row, or None
    notes: list[str]


def columns_to_hold(source: Source, request: Request) -> set[int]:
    """Those whose cells are needed to tell if they are data."""
    names = dict(enumerate(source.names))
    return {
        *range(min(source.first_filled + 1, len(names))),
        *source.indexes,
        *(named.position(names, name) for name in request.columns),
        *(i for i, name in names.items() if named.may_have_role(name)),
    }


def _holds_ids(values: list[Any], is_data: Callable[[Any], bool]) -> bool:
    """Whether a first column of any name is texts, or all different whole numbers, unlike data."""
    distinct = set(values)
    n_strangers = sum(not is_data(value) and not is_missing(value) for value in distinct)
    if all(isinstance(value, str) for value in distinct):
        return n_strangers == len(distinct) >= min(3, len(values))
    is_whole = all(
        isinstance(v, str) or (isinstance(v, int | float) and v % 1 == 0) for v in distinct
    )
    return is_whole and len(distinct) == len(values) and n_strangers >= max(2, len(values) / 2)


def _labels(table: Table, request: Request) -> Cells:
    if request.label is None:
        return np.array([0, 1])
    return interpret(table.held[named.position(table.names, request.label)], table.decimal_comma)


class _Casting:
    """Gives out the roles, and keeps in `free` the held columns that have none yet."""

    def __init__(self, table: Table, request: Request, features: bool, categories: bool) -> None:
        self._table, self._request = table, request
        self._features, self._categories = features, categories
        self._names, self._cells = table.names, cache(self._interpret)
        self.free = [i for i in table.held if i in table.names]
        self.take(request.label)
        self._classes = set(_labels(table, request).tolist())

    def _interpret(self, i: int) -> Cells:
        return interpret(self._table.held[i], self._table.decimal_comma)

    def take(self, name: str | None) -> int | None:
        found = None if name is None else named.position(self._names, name)
        self.free = [i for i in self.free if i != found]
        return found

    def _is_data(self, value: Any) -> bool:
        return not isinstance(value, str) if self._features else value in self._classes

    def _has_data(self, i: int) -> bool:
        return any(value is not None and self._is_data(value) for value in self._cells(i).tolist())

    def _is_distinct(self, i: int) -> bool:
        return len(pd.unique(self._table.held[i].codes)) == self._table.edges[-1]

    def _is_id(self, i: int) -> bool:
        if i in self._table.indexes:
            return True
        if not named.is_id_name(self._names[i]):
            is_first = i == next(iter(self._names))
            is_first &= not self._categories or self._is_distinct(i)
            return is_first and _holds_ids(self._cells(i).tolist(), self._is_data)
        # A classifier or a feature may bear such a name too.
        if self._request.rules.threshold is not None and self._cells(i).dtype.kind == "f":
            return bool((self._cells(i) % 1 == 0).all())
        return self._is_distinct(i) or not all(map(self._is_data, self._cells(i).tolist()))

    def _check_not_models(self, ids: list[int]) -> None:
        for i in self.free:
            name = self._names[i]
            if named.matches(named.MODEL[0], name) and (i in ids or not self._has_data(i)):
                if self._request.rules.threshold is not None and self._cells(i).dtype.kind == "f":
                    continue
                raise ValueError(
                    f"Column {show(name)} seems to name models, among the columns "
                    f"{named.listed(self._names.values())}. {ASK_LAYOUT} If it names the items, "
                    f"give {option('item', name)}."
                )

    def _may_be_scores(self, i: int) -> bool:
        """Under a threshold, whole numbers are scores unless a name or their run says otherwise."""
        if self._request.rules.threshold is None or i in self._table.indexes:
            return False
        if named.is_id_name(self._names[i]) or self._cells(i).dtype == object:
            return False
        return bool((np.diff(np.sort(self._cells(i))) != 1).any())

    def take_ids(self) -> int | None:
        """Choose the column of ids, and take its equals out of the data too."""
        request = self._request
        chosen = self.take(request.model if request.transpose else request.item)
        ids = list(filter(self._is_id, self.free))
        if request.transpose:  # the first column is not the only one that may name the models
            ids += [i for i in self.free if named.matches(named.MODEL[0], self._names[i])]
        elif not self._features:
            self._check_not_models(ids)
        sure = [i for i in ids if not self._may_be_scores(i)]
        if chosen is None and ids and not sure:
            raise ValueError(
                f"The first column, {show(self._names[ids[0]] or 1)}, may hold ids or scores. "
                "Name it with item= (--item) if it holds ids, or else add a column of ids."
            )
        if chosen is None and sure:
            titled = [i for i in sure if not named.is_unnamed(self._names[i])] or sure
            chosen = ([i for i in titled if self._is_distinct(i)] or titled)[-1]
        spare = [i for i in sure if self._is_distinct(i) or i in self._table.indexes]
        self.free = [i for i in self.free if i != chosen and i not in spare]
        return chosen

    def take_notes(self) -> None:
        is_scores = self._request.rules.threshold is not None
        self.free = [
            i
            for i in self.free
            if not named.is_notes_name(self._names[i])
            or self._has_data(i)
            or (is_scores and self._cells(i).dtype != object)
        ]


def _objects(table: Table, ids: int | None, request: Request) -> tuple[pd.Index, list[str]]:
    """The ids of the rows, of which totals may be dropped, and a note on that."""
    if ids is None:
        return pd.RangeIndex(1, table.edges[-1] + 1), []
    column, name = tidy(table.held[ids]), named.id_name(table.names[ids])
    totals = closing_totals(column)
    notes = named.settle_totals(totals, "row", request.totals)
    if notes:
        table.keep_rows(~is_among(column, totals))
        column = tidy(table.held[ids])
    check_filled(column, "model" if request.transpose else "item", name)
    return as_ids(column.cells).take(column.codes).rename(name), notes


def _check_no_label(names: Iterable[Any]) -> None:
    """Predictions of two classes would pass for outcomes, and their label for a model."""
    for name in filter(partial(named.matches, named.LABEL), names):
        raise ValueError(
            f"Column {show(name)} seems to hold true classes. If the others hold predictions, give "
            f"{option('label', name)} and no `values`. If they hold outcomes, give "
            f"{option('stratify', name)}, or remove it. If it is a model, rename it."
        )


def find_roles(
    table: Table, request: Request, *, features: bool = False, categories: bool = False
) -> Roles:
    """The data may be `features`, and those may be `categories`."""
    casting = _Casting(table, request, features, categories)
    grouping = casting.take(request.rules.column)
    casting.take_notes()
    objects, notes = _objects(table, casting.take_ids(), request)
    free = set(casting.free)
    data = {
        i: name or number
        for number, (i, name) in enumerate(table.names.items(), 1)
        if i in free or i not in table.held
    }
    if not data:
        raise ValueError("The table has no columns besides ids and labels.")
    if request.label is None and not request.transpose:
        _check_no_label(data.values())
    totals = {i: name for i, name in data.items() if not features and named.is_total_name(name)}
    if len(totals) < len(data) and (
        dropped := named.settle_totals(list(totals.values()), "column", request.totals)
    ):
        data, notes = {i: name for i, name in data.items() if i not in totals}, notes + dropped
    is_class = request.rules.stratify is not None
    scheme = None
    if grouping is not None:
        scheme = scheme_labels(table.held[grouping], is_class, table.decimal_comma)
    labels = _labels(table, request)  # anew, without the totals
    return Roles(objects, labels, list(data), pd.Index(list(data.values())), scheme, notes)

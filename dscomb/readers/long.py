"""Long tables, with a row for each outcome of a model on an item, as one error matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dscomb.data.matrix import ErrorMatrix
from dscomb.kernels.jit import Floats
from dscomb.readers.batches import Source
from dscomb.readers.codes import Coded, stack
from dscomb.readers.columns import (
    as_ids,
    check_filled,
    closing_totals,
    interpret,
    is_among,
    scheme_labels,
    tidy,
)
from dscomb.readers.fields import find_fields
from dscomb.readers.joining import Records, describe_outcome, item_values, join_records
from dscomb.readers.names import (
    SCORE,
    id_name,
    is_total_name,
    is_unnamed,
    listed,
    matches,
    settle_totals,
)
from dscomb.readers.request import Request
from dscomb.readers.scoring import Numbers, Predictions, check_classes, is_a_class
from dscomb.readers.selecting import BENCHMARK, Columns, keep_rows, select
from dscomb.readers.tables import Table
from dscomb.readers.values import cell_value, fold


class Part(NamedTuple):
    """The rows of one table."""

    name: str | None
    columns: Columns
    titles: dict[str, str]  # the names of the columns, by their roles
    notes: list[str]

    def of_model(self, name: str) -> Part:
        models = Coded([name], self.columns["model"].codes)
        return self._replace(name=name, columns=self.columns | {"model": models})


def _without_totals(columns: Columns, rule: str | None) -> tuple[Columns, list[str]]:
    notes = []
    for role in ("item", "model"):
        names = columns[role].cells
        totals = (
            closing_totals(columns[role]) if role == "item" else list(filter(is_total_name, names))
        )
        if len(totals) < len(names) and (dropped := settle_totals(totals, role, rule)):
            columns = keep_rows(columns, ~is_among(columns[role], totals))
            notes += dropped
    return columns, notes


def _check_not_row_numbers(ids: Coded) -> None:
    if any(ids.cells == list(map(str, range(n, n + len(ids.codes)))) for n in (0, 1)):
        raise ValueError(
            "Its only ids are the numbers of its rows, in an unnamed column, and tables are never "
            "joined by the order of rows. If these numbers are ids, say so: item='' (--item '')."
        )


def read_part(source: Source, request: Request, name: str | None, *, one_of_many: bool) -> Part:
    """A table that is `one_of_many` needs no column of models: its name is its model's."""
    roles, benchmarks = find_fields(source, request, may_be_one_model=one_of_many)
    titles = {role: source.names[i] or "" for role, i in roles.items()}
    roles |= {BENCHMARK + fold(source.names[i] or ""): i for i in benchmarks}
    table = Table(source, set(roles.values()), None)
    columns = {role: table.held[i] for role, i in roles.items()}
    columns.setdefault("model", Coded([name], np.zeros(table.edges[-1], np.uint8)))
    for role, column in columns.items():
        if role in ("item", "model"):
            columns[role] = tidy(column)
        elif table.decimal_comma and role in ("score", "label"):  # other files may have points
            columns[role] = Coded([cell_value(cell, True) for cell in column.cells], column.codes)
    columns, notes = _without_totals(columns, request.totals)
    for role in ("item", "model"):
        check_filled(columns[role], role, titles.get(role, ""))
    if "model" not in roles and request.item is None and is_unnamed(titles["item"]):
        _check_not_row_numbers(columns["item"])
    return Part(name, columns, titles, [*source.notes, *notes])


def _describe_columns(parts: Sequence[Part]) -> str:
    models, outcomes = (
        dict.fromkeys(part.titles[role] for part in parts if role in part.titles)
        for role in ("model", "score")
    )
    if len(measures := {fold(name) for name in outcomes if matches(SCORE[0], name)}) > 1:
        raise ValueError(
            f"The tables name their outcomes {listed(sorted(measures))}, which may be different "
            "measures. If they are the same, give these columns one name."
        )
    origin = f"column {listed(models)}" if models else "the names of the files"
    return f"Took the models from {origin}, and the outcomes from column {listed(outcomes)}."


def _concatenate(parts: Sequence[Part]) -> Columns:
    first = parts[0]
    for part in parts:
        if odd := sorted(part.columns.keys() ^ first.columns.keys()):
            raise ValueError(
                f"Of the tables {first.name!r} and {part.name!r}, only one has a column for "
                f"{listed([role.removeprefix(BENCHMARK) for role in odd])}, so their rows cannot "
                "be matched."
            )
    if len(parts) == 1:
        return first.columns
    columns = {role: stack([part.columns[role] for part in parts]) for role in first.columns}
    return columns | {role: tidy(columns[role]) for role in ("item", "model")}


def _scores(columns: Columns, items: pd.Categorical, request: Request) -> tuple[Floats, list[str]]:
    scoring: Numbers | Predictions = Numbers(request, False)
    if request.label is not None:
        labels = item_values(items, interpret(columns["label"], False), request.label)
        scoring = Predictions(request, False, labels, items.categories)
    cells, models = columns["score"], columns["model"]
    scored = scoring.score(cells[None], items.codes)
    if scored.foreign:
        row = scored.foreign[1]
        value, model = scoring.value(cells.cells[cells.codes[row]]), models.cells[models.codes[row]]
        raise ValueError(f"{describe_outcome(value, items[row], model)}, but {scoring.rule}.")
    if request.label is not None:
        n_classes = np.bincount(models.codes[is_a_class(scored)[0]], minlength=len(models.cells))
        check_classes(pd.Index(models.cells), n_classes > 0)
    return scored.scores[scored.codes[0]], scoring.notes


def join_parts(parts: Sequence[Part], request: Request, name: str | None) -> ErrorMatrix:
    found = dict.fromkeys([_describe_columns(parts), *(note for p in parts for note in p.notes)])
    columns, notes = select(_concatenate(parts), request)
    items = pd.Categorical.from_codes(columns["item"].codes, as_ids(columns["item"].cells))
    models = pd.Categorical.from_codes(columns["model"].codes, pd.Index(columns["model"].cells))
    rules, further = request.rules, {}
    if rules.column is not None:
        further[rules.column] = scheme_labels(columns["scheme"], rules.groups is None, False)
    scores, remarks = _scores(columns, items, request)
    records = Records(items, models, scores, id_name(parts[0].titles["item"]), further)
    errors = join_records(records, request.values or "correct", rules, name)
    return errors.with_notes(*remarks, *found, *notes)

"""A wide table as an error matrix: a row for each item and a column for each model, or reversed."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.cells import describe_cell, show
from dscomb.data.matrix import ErrorMatrix, check_shape
from dscomb.data.memory import check_memory
from dscomb.data.slabs import gather
from dscomb.readers.batches import Source
from dscomb.readers.codes import Coded, stack
from dscomb.readers.joining import ASK_REPEATS, NO_REPEATS, Records, join_records
from dscomb.readers.marking import Referee, mark_scores
from dscomb.readers.names import listed
from dscomb.readers.request import Request
from dscomb.readers.roles import ASK_LONG, Roles, columns_to_hold, find_roles
from dscomb.readers.rules import option
from dscomb.readers.scoring import Numbers, Predictions, Scored, check_classes, is_a_class
from dscomb.readers.tables import Table, scanned

_BYTES_A_RECORD = 80  # while repeats are merged


class _Wide:
    """The cells in blocks of items, each with a row for each model."""

    def __init__(self, table: Table, roles: Roles, request: Request) -> None:
        self._table, self._roles, self._request = table, roles, request
        self._values, self._rules = request.values or "correct", request.rules
        self.items, self.models, self._edges = roles.objects, roles.names, table.edges
        if request.transpose:
            self.items, self.models = roles.names, roles.objects.rename(None)
            if any(table.names.values()):
                self.items = self.items.rename("(header)")
            self._edges = [0, len(self.items)]
        check_shape(len(self.items), len(self.models))
        self.scoring: Numbers | Predictions = Numbers(request, table.decimal_comma)
        if request.label is not None:
            self.scoring = Predictions(request, table.decimal_comma, roles.labels, self.items)

    def _describe(self, block: Coded, top: int, model: int, row: int) -> str:
        value = self.scoring.value(block.cells[block.codes[model, row]])
        place = self.items[top + row], self.models[model]
        return describe_cell(value, *(reversed(place) if self._request.transpose else place))

    def _ask_role(self, model: int) -> str:
        """For a column whose very first cell is no outcome."""
        if self._request.transpose:
            return ""
        groups = option("groups", str(self.models[model]))
        return f" If the column is no model, remove it, or name the groups of items by {groups}."

    def _scored(self) -> Iterator[tuple[Scored, Any]]:
        """Each block's scores, and what describes its cells."""
        blocks = self._table.blocks(self._roles.columns)
        if self._request.transpose:
            blocks = iter([stack([Coded(block.cells, block.codes.T) for block in blocks])])
        has_class = np.full(len(self.models), self._request.label is None)
        for block, top in zip(blocks, self._edges, strict=False):
            scored = self.scoring.score(block, slice(top, top + block.codes.shape[1]))
            describe = partial(self._describe, block, top)
            if scored.foreign:  # a bad cell in an earlier row comes first
                yield scored._replace(codes=scored.codes[:, : scored.foreign[1]]), describe
                hint = self._ask_role(scored.foreign[0]) if top + scored.foreign[1] == 0 else ""
                raise ValueError(f"{describe(*scored.foreign)}, but {self.scoring.rule}.{hint}")
            if not has_class.all():
                has_class |= is_a_class(scored).any(axis=1)
            yield scored, describe
        check_classes(self.models, has_class)

    def streamed(self, name: str | None) -> ErrorMatrix:
        referee = Referee(self._values, self._rules)

        def slabs() -> Iterator[NDArray[np.bool_]]:
            for scored, describe in self._scored():
                marks = mark_scores(scored.scores, self._values, self._rules.threshold)
                errors = referee.errors(marks.take(scored.codes), describe)
                if not scored.foreign:
                    yield errors

        bits = gather(slabs(), self._edges, len(self.models))
        errors = ErrorMatrix(bits, name, self.items, self.models)
        noted = errors.with_notes(NO_REPEATS) if self._rules.repeated else errors
        return referee.finish(noted, lambda _: self._roles.scheme)

    def _refuse_repeats(self) -> None:
        item, model = self.items[0], self.models[0]
        if self.items.has_duplicates:
            item = twice = self.items[self.items.duplicated()][0]
        else:
            model = twice = self.models[self.models.duplicated()][0]
        raise ValueError(
            f"The name {show(twice)} is repeated, so the cell of item {show(item)} and model "
            f"{show(model)} has several values. {ASK_REPEATS} The table was taken as wide, with "
            f"the models {listed(self.models)}. {ASK_LONG}"
        )

    def joined(self, name: str | None) -> ErrorMatrix:
        """With repeated names, the table is as good as a long one."""
        if self._rules.repeated is None:
            self._refuse_repeats()
        L, D = len(self.items), len(self.models)
        check_memory(_BYTES_A_RECORD * L * D, f"Merging the repeats among {L:,} x {D:,} cells")
        scores = np.hstack([scored.scores.take(scored.codes) for scored, _ in self._scored()])
        items, models = (pd.Categorical(axis, axis.unique()) for axis in (self.items, self.models))
        rows, column = np.tile(np.arange(L), D), self._rules.column
        records = Records(
            items.take(rows),
            models.repeat(L),
            scores.ravel(),
            self.items.name,
            {} if column is None else {column: self._roles.scheme[rows]},
        )
        return join_records(records, self._values, self._rules, name)


def read_wide(source: Source, request: Request, name: str | None) -> ErrorMatrix:
    request.refuse("metric", "filter", "tasks", to="a wide table")
    with scanned(source, columns_to_hold(source, request)) as table:
        roles = find_roles(table, request)
        wide = _Wide(table, roles, request)
        has_repeats = wide.items.has_duplicates or wide.models.has_duplicates
        errors = wide.joined(name) if has_repeats else wide.streamed(name)
    return errors.with_notes(*wide.scoring.notes, *source.notes, *roles.notes)

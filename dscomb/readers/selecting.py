"""The metrics, filters and benchmarks of a long table, which must not get mixed up."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.readers.codes import Coded
from dscomb.readers.columns import is_among, tidy
from dscomb.readers.names import listed
from dscomb.readers.request import Request
from dscomb.readers.rules import option

Columns = dict[str, Coded]  # by their roles; those of the item and the model are tidy

BENCHMARK = "benchmark:"  # and the column's name, since there may be several


def keep_rows(columns: Columns, is_kept: NDArray[np.bool_]) -> Columns:
    kept = {role: column[is_kept] for role, column in columns.items()}
    return kept | {role: tidy(kept[role]) for role in ("item", "model")}


def _rows_of(wanted: list[str], columns: list[Coded], noun: str) -> NDArray[np.bool_]:
    """The rows that have a wanted name in any of these columns."""
    known = dict.fromkeys(name for column in columns for name in column.cells)
    for name in [name for name in wanted if name not in known][:1]:
        raise ValueError(f"No row has the {noun} {name!r}. They have {listed(known)}.")
    found = [is_among(column, wanted) for column in columns]
    rows: NDArray[np.bool_] = np.logical_or.reduce(found)
    return rows


def _choose(columns: Columns, role: str, request: Request) -> Columns:
    if role not in columns:
        request.refuse(
            role, to=f"a table with no column of {role}s; score= (--score) picks a column"
        )
        return columns
    column, wanted = tidy(columns[role]), getattr(request, role)
    if wanted is not None:
        return keep_rows(columns, _rows_of([wanted], [column], role))
    if len(column.cells) > 1:
        raise ValueError(
            f"The rows have several {role}s: {listed(column.cells)}. Choose one, as in "
            f"{option(role, column.cells[0])}."
        )
    return columns


def _within(benchmark: Coded, items: Coded) -> Coded:
    """The ids, each after its benchmark if two benchmarks share any."""
    codes, pairs = pd.factorize(benchmark.codes * np.int64(len(items.cells)) + items.codes)
    if len(pairs) == len(items.cells):
        return items
    places = zip(*np.divmod(pairs, len(items.cells)), strict=True)
    ids = [f"{benchmark.cells[first]}/{items.cells[second]}" for first, second in places]
    return Coded(ids, codes)


def select(columns: Columns, request: Request) -> tuple[Columns, list[str]]:
    """The rows that were asked for, with ids that tell benchmarks apart, and notes."""
    roles, notes = [role for role in columns if role.startswith(BENCHMARK)], []
    if not roles:
        request.refuse("tasks", to="a table without a column of benchmarks or tasks")
    if request.tasks is not None:
        wanted = [request.tasks] if isinstance(request.tasks, str) else list(request.tasks)
        if not wanted:
            raise ValueError("`tasks` must name one benchmark at least.")
        columns = keep_rows(columns, _rows_of(wanted, [tidy(columns[r]) for r in roles], "task"))
    columns = _choose(_choose(columns, "metric", request), "filter", request)
    for role in reversed(roles):
        benchmark = tidy(columns[role])
        if len(benchmark.cells) > 1:
            columns = columns | {"item": _within(benchmark, columns["item"])}
            notes.append(
                f"Pooled the items of {len(benchmark.cells):,} benchmarks in column "
                f"{role.removeprefix(BENCHMARK)!r}: {listed(benchmark.cells)}. "
                "Choose among them with tasks= (--tasks)."
            )
    return columns, notes

"""From the runs of any tool to a matrix."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dscomb.data.cells import show
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.text import counted
from dscomb.readers.joining import Records, join_records
from dscomb.readers.logs.candidates import name_candidates
from dscomb.readers.logs.choosing import Task, choose_tasks, describe, polarity
from dscomb.readers.logs.items import all_items, compare_items
from dscomb.readers.logs.runs import NO_FILTER, Logs, Request, Run, Tool
from dscomb.readers.names import listed
from dscomb.readers.rules import Rules, option


class _Part(NamedTuple):
    """The records of one run."""

    rows: Any
    values: Any
    labels: Any


def _check_coverage(tasks: list[Task], names: dict[Run, str], rules: Rules) -> None:
    """Refuse by task and by file what the join would refuse cell by cell."""
    everyone = set(names.values())
    for task in tasks:
        absent = sorted(everyone - {names[run] for run in task.runs})
        if absent and rules.missing is None:
            under = "" if task.filter == NO_FILTER else f" with {show(task.filter)}"
            raise ValueError(
                f"Task {show(task.name)}{under} is missing for {listed(absent)}. Choose tasks "
                f"with `tasks` (--tasks), keep the items that all models have with "
                f"{option('missing', 'drop')}, or give {option('missing', 'wrong')}."
            )
        if rules.repeated is None:
            _refuse_reruns(task, names)


def _refuse_reruns(task: Task, names: dict[Run, str]) -> None:
    earlier: dict[str, list[Run]] = {}
    for run in task.runs:
        for other in earlier.setdefault(names[run], []):
            if not set(other.ids).isdisjoint(run.ids):
                raise ValueError(
                    f"The run of {show(names[run])} is repeated, with no change of settings: "
                    f"{other.path} and {run.path}. Remove one, or give "
                    f"{option('repeated', 'last')} for the newest, 'first', 'mean' or 'keep'."
                )
        earlier[names[run]].append(run)


def _check_column(runs: list[Run], column: str, tool: Tool) -> None:
    if not any(label is not None for run in runs for label in run.labels):
        fields = {name for run in runs for name in run.fields} | {"task" for r in runs if r.task}
        fields.update(tool.from_id)
        known = ", ".join(map(show, sorted(fields - {column}))) or "nothing else"
        raise ValueError(f"The items have no {show(column)} to be grouped by. They have {known}.")


def _part(run: Run, metric: str, items: pd.Index) -> _Part:
    rows = items.get_indexer(pd.Index(run.ids, dtype=object))
    values = np.asarray(run.scores[metric]) if metric in run.scores else np.full(len(rows), np.nan)
    kept = rows >= 0
    labels = np.array(run.labels, object)[kept] if run.column else None
    if run.lists_all:
        return _Part(rows[kept], values[kept], labels)
    unsolved = np.setdiff1d(np.arange(len(items)), rows)
    return _Part(
        np.concatenate([rows[kept], unsolved]),
        np.concatenate([values[kept], np.zeros(len(unsolved))]),
        None if labels is None else np.concatenate([labels, np.full(len(unsolved), None)]),
    )


def _records(logs: Logs, tasks: list[Task], names: dict[Run, str], ids: list[str]) -> Records:
    items = pd.Index(ids, dtype=object)
    models: pd.Index[Any] = pd.Index(sorted(set(names.values())))
    parts = {run: _part(run, task.metric, items) for task in tasks for run in task.runs}
    rows = np.concatenate([part.rows for part in parts.values()])
    owners = models.get_indexer(pd.Index([names[run] for run in parts]))
    columns = {}
    if (column := tasks[0].runs[0].column) is not None and column in logs.tool.from_id:
        columns[column] = np.array(list(map(logs.tool.from_id[column], ids)), object)[rows]
    elif column is not None:
        _check_column(list(parts), column, logs.tool)
        columns[column] = np.concatenate([part.labels for part in parts.values()])
    return Records(
        pd.Categorical.from_codes(rows, items.infer_objects()),
        pd.Categorical.from_codes(owners.repeat([len(p.rows) for p in parts.values()]), models),
        np.concatenate([part.values for part in parts.values()]),
        logs.tool.id_name,
        columns,
    )


def _remarks(runs: list[Run]) -> Iterator[str]:
    for remark, count in sum((run.remarks for run in runs), Counter[str]()).items():
        yield f"{counted(count, 'outcome')} {remark}."


def assemble(logs: Logs, request: Request, name: str) -> ErrorMatrix:
    tasks = choose_tasks(logs, request)
    values = polarity(tasks)
    names, model_notes = name_candidates(tasks)
    content_notes = compare_items(tasks)
    _check_coverage(tasks, names, request.rules)
    ids, item_notes = all_items(list(names), request)
    records, remarks = _records(logs, tasks, names, ids), list(_remarks(list(names)))
    try:
        errors = join_records(records, values, request.rules, name)
    except ValueError as error:  # the remarks say why cells are missing
        raise ValueError(" ".join([str(error), *remarks])) from None
    notes = logs.notes + model_notes + content_notes + item_notes + remarks
    errors.notes = (*describe(logs.tool, tasks, values), *notes, *errors.notes)
    return errors

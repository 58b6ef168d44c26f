"""Which items the matrix has, and whether all the logs mean the same by an id."""

import os
from collections import Counter
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from dscomb.data.cells import show
from dscomb.data.matrix import check_shape
from dscomb.data.text import counted
from dscomb.readers.files import naming
from dscomb.readers.logs.choosing import Task, natural
from dscomb.readers.logs.finding import local_path, open_utf8
from dscomb.readers.logs.runs import Items, Request, Run
from dscomb.readers.rules import option

_HEADERS = {"id", "instance_id", "item", "doc_id"}


def _listed_ids(items: Any) -> list[str]:
    if not isinstance(items, str | os.PathLike):
        if not isinstance(items, Iterable):
            raise ValueError(f"`items` must be a count, ids or a file of ids, not {show(items)}.")
        return list(map(str, items))
    if not (path := local_path(items)).is_file():
        raise FileNotFoundError(f"There is no file of ids at {items}.")
    with naming(items), open_utf8(path) as file:
        ids = [item for line in file.read().decode().splitlines() if (item := line.strip('" \t'))]
    return ids[1:] if ids and ids[0].lower() in _HEADERS else ids


def _padded(seen: list[str], count: int, request: Request) -> tuple[list[str], list[str]]:
    if count < max(1, len(seen)):
        raise ValueError(f"The logs name {counted(len(seen), 'item')}, but `items` is {count:,}.")
    check_shape(count, 1)
    n_unnamed = count - len(seen)
    if n_unnamed and (request.rules.column or request.rules.group_before):
        raise ValueError(
            f"No log names {n_unnamed:,} of the items, so they have no group or class. Give "
            "their ids in `items` (--items FILE), not their number."
        )
    unnamed = [f"(unnamed {number})" for number in range(1, n_unnamed + 1)]
    return seen + unnamed, [f"Added {counted(n_unnamed, 'item')} that no log names."]


def _selected(seen: list[str], items: Items, runs: list[Run]) -> tuple[list[str], list[str]]:
    ids = set(_listed_ids(items))
    if not ids or (seen and ids.isdisjoint(seen)):
        example = f", which has ids such as {show(seen[0])}" if seen else ""
        raise ValueError(
            f"`items` lists no id of the logs{example}. A file needs one on each line."
        )
    for run in runs:
        # The list of another benchmark would pass for items that nobody solved.
        if not run.lists_all and (foreign := sorted(set(run.ids) - ids)):
            raise ValueError(
                f"{run.path} names {show(foreign[0])}, which `items` does not list. It must list "
                "all the items of this benchmark."
            )
    added, dropped = (counted(len(some), "item") for some in (ids - {*seen}, {*seen} - ids))
    return sorted(ids, key=natural), [f"The list added {added} and left out {dropped}."]


def all_items(runs: list[Run], request: Request) -> tuple[list[str], list[str]]:
    """The ids of the rows, and notes on them."""
    seen = sorted({item for run in runs for item in run.ids}, key=natural)
    items = request.items
    if isinstance(items, Integral) and not isinstance(items, bool):
        return _padded(seen, int(items), request)
    if items is not None:
        return _selected(seen, items, runs)
    if not any(run.lists_all for run in runs):
        raise ValueError(
            f"These logs name {counted(len(seen), 'item')}, but need not name one that nobody "
            "solved, and without those every score is too high. Give the benchmark's size, as in "
            f"{option('items', 500)}, or a file with an id on each line (--items FILE)."
        )
    return seen, []


def _differ(codes: Any, hashes: Any) -> Any:
    """Which records differ from the first record of their item."""
    first = np.unique(codes, return_index=True)[1]
    return hashes != hashes[first[codes]]


def _count_reworded(task: Task) -> int:
    """Refuse an id that stands for different items, and count those that are only reworded."""
    runs = [run for run in task.runs if any(run.questions)]
    if len(runs) < 2:
        return 0
    questions = np.concatenate([run.questions for run in runs])
    known = np.flatnonzero(questions)
    codes, ids = pd.factorize(np.array([item for run in runs for item in run.ids], object)[known])
    reworded = _differ(codes, questions[known])
    clashing = reworded & _differ(codes, np.concatenate([run.answers for run in runs])[known])
    if clashing.any():
        code = codes[clashing.argmax()]
        owners = np.repeat(np.arange(len(runs)), [len(run.ids) for run in runs])[known]
        one, other = (runs[owners[i]].path for i in ((codes == code).argmax(), clashing.argmax()))
        raise ValueError(
            f"The id {show(ids[code])} stands for one item in {one} and for another in {other}, "
            "so they cannot be joined. Were the data changed or shuffled between the runs? Leave "
            "out one of these files, or the task with `tasks` (--tasks)."
        )
    return len(np.unique(codes[reworded]))


def _count_shared(tasks: list[Task]) -> int:
    """The items that are in several tasks, as those of a benchmark under two prompts are."""
    firsts = (task.runs[0] for task in tasks)
    counts = Counter(k for run in firsts for k in set(zip(run.questions, run.answers, strict=True)))
    return sum(count > 1 for (question, _), count in counts.items() if question)


def compare_items(tasks: list[Task]) -> list[str]:
    notes = []
    if n_reworded := sum(map(_count_reworded, tasks)):
        notes.append(f"The runs word {counted(n_reworded, 'item')} differently.")
    if n_shared := _count_shared(tasks):
        notes.append(
            f"Several tasks share {counted(n_shared, 'item')}, whose copies count as independent."
        )
    return notes

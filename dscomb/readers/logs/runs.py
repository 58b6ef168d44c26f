"""What every tool's reader is asked, and what it gives back."""

import math
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from dscomb.data.cells import show
from dscomb.data.places import PathLike
from dscomb.readers.logs.finding import ToolName
from dscomb.readers.rules import Rules

Items = PathLike | int | Sequence[str] | None

NO_FILTER = "none"
ERRORED = "ended in an error"


def is_named(task: str, pattern: str) -> bool:
    return task == pattern or fnmatchcase(task, pattern)


class Request(NamedTuple):
    metric: str | None
    filter: str | None
    tasks: Sequence[str] | None
    items: Items
    rules: Rules

    @classmethod
    def checked(cls, metric: Any, filter: Any, tasks: Any, items: Items, rules: Rules) -> Self:
        for name, text in ("metric", metric), ("filter", filter):
            if not isinstance(text, str | None):
                raise ValueError(f"`{name}` must be a text, not {show(text)}.")
        if tasks is not None:
            is_many = isinstance(tasks, Iterable) and not isinstance(tasks, str)
            tasks = list(tasks) if is_many else [tasks]
            if not tasks or not all(isinstance(task, str) for task in tasks):
                raise ValueError(f"`tasks` must be one name or more, not {show(tasks)}.")
        return cls(metric, filter, tasks, items, rules)

    def wants(self, task: str) -> bool:
        return self.tasks is None or any(is_named(task, pattern) for pattern in self.tasks)


@dataclass(eq=False)
class Run:
    """The outcomes of one model on one task, under one filter, from one file."""

    path: Path
    model: str
    task: str = ""
    filter: str = NO_FILTER
    time: str = ""  # orders reruns
    # What tells two candidates of one name apart. A key that starts with _ is never shown.
    settings: Mapping[str, Any] = field(default_factory=dict)
    losses: frozenset[str] = frozenset()  # the metrics where lower is better
    lists_all: bool = True  # if not, the model is wrong on every item that the run leaves out
    column: str | None = None  # the field of the items to keep
    has_own_ids: bool = True  # whether another task may use an id for another item
    attempt: str = ""  # a retry shares it with the run that failed
    has_failed: bool = False

    ids: list[str] = field(default_factory=list)
    scores: dict[str, array[float]] = field(default_factory=dict)
    flaws: dict[str, str] = field(default_factory=dict)  # why a metric is no score
    questions: array[int] = field(default_factory=lambda: array("q"))  # hashes, if known
    answers: array[int] = field(default_factory=lambda: array("q"))
    labels: list[str | None] = field(default_factory=list)
    fields: set[str] = field(default_factory=set)
    remarks: Counter[str] = field(default_factory=Counter)  # "so many outcomes ..."

    @cached_property
    def prefix(self) -> str:
        """What makes an id unique among all the tasks."""
        return f"{self.task}/" if self.task and self.has_own_ids else ""

    def add(self, item: int | str, scores: Mapping[str, Any], fields: Mapping[str, Any]) -> None:
        """Record an outcome. A metric that is left out or None is missing."""
        for metric in scores:
            if metric not in self.scores:
                self.scores[metric] = array("d", [math.nan]) * len(self.ids)
        for metric, values in self.scores.items():
            value = scores.get(metric)
            try:
                values.append(math.nan if value is None else value)
            except TypeError, OverflowError:
                values.append(math.nan)
                if metric not in self.flaws:
                    self.flaws[metric] = f"for item {show(item)} it is {show(value)}"
        self.ids.append(sys.intern(f"{self.prefix}{item}"))
        if self.column is not None:
            label = self.task if self.column == "task" and self.task else fields.get(self.column)
            self.labels.append(None if label is None else sys.intern(str(label)))
            self.fields.update(fields)


def by_place(path: Path, named: Path) -> dict[str, str]:
    """Settings for a log that records none: one name in two folders is two candidates."""
    return {"folder": named.parent.name, "_path": str(path)}


class Tool(NamedTuple):
    name: ToolName
    read: Callable[[Sequence[Path], Request], Iterable[Run]]
    id_name: str
    totals: str | None = None  # the name of a file that every run has, with or without a log
    metric: str | None = None  # the one to take unasked
    filter_is: str = "filter"
    pools_tasks: bool = True  # if not, its tasks are overlapping sets of the same items
    from_id: Mapping[str, Callable[[str], str]] = {}  # fields that an item's id tells


class Logs(NamedTuple):
    tool: Tool
    runs: list[Run]
    notes: list[str]

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        tools, runs, notes = zip(*parts, strict=True)
        return cls(tools[0], [run for some in runs for run in some], [n for s in notes for n in s])

"""The tasks to read, and the filter and the metric of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from dscomb.data.cells import show
from dscomb.data.text import counted
from dscomb.readers.logs.runs import NO_FILTER, Logs, Request, Run, Tool, is_named
from dscomb.readers.names import listed
from dscomb.readers.rules import Polarity, option


class Task(NamedTuple):
    name: str
    filter: str
    metric: str
    runs: list[Run]  # oldest first


def natural(text: str) -> list[Any]:
    """A key that sorts 9 before 10."""
    parts = re.split("([0-9]+)", text)
    return [(len(part), part) if i % 2 else part for i, part in enumerate(parts)]


def _latest_attempts(runs: list[Run]) -> list[Run]:
    """Oldest first. A retry takes over the finished samples of a failed run, and so replaces it."""
    runs = sorted(runs, key=lambda run: (run.time, not run.has_failed, natural(str(run.path))))
    latest = {run.attempt: run for run in sorted(runs, key=lambda run: not run.has_failed)}
    return [r for r in runs if not (r.has_failed and r.attempt and latest[r.attempt] is not r)]


def _runs_by_task(logs: Logs, request: Request) -> dict[str, list[Run]]:
    names = sorted({run.task for run in logs.runs})
    for pattern in request.tasks or []:
        if not any(is_named(name, pattern) for name in names):
            known = f"They have {listed(names)}" if any(names) else "They name no tasks"
            raise ValueError(f"The logs have no task {show(pattern)}. {known}.")
    tasks: dict[str, list[Run]] = {name: [] for name in names if request.wants(name)}
    for run in _latest_attempts(logs.runs):
        tasks.get(run.task, []).append(run)
    if logs.tool.pools_tasks or len(tasks) == 1:
        return tasks
    if len(named := [name for name in tasks if name]) > 1:
        raise ValueError(
            f"The logs are of several benchmarks: {listed(named)}. Choose one, as in "
            f"{option('tasks', named[-1:])}."
        )
    return {named[0]: [run for runs in tasks.values() for run in runs]}


def _choose(option_name: str, noun: str, asked: str | None, task: str, known: Iterable[str]) -> str:
    """The first of the names asked for that the task has, or else its only one."""
    names = list(dict.fromkeys(known))
    choices = ", ".join(map(show, names))
    owner = f"Task {show(task)}" if task else "The log"
    if asked is None and len(names) == 1:
        return names[0]
    if asked is None:
        raise ValueError(
            f"{owner} has more than one {noun}: {choices}. Choose one, as in "
            f"{option(option_name, names[0])}."
        )
    for name in asked, *map(str.strip, asked.split(",")):
        if name in names:
            return name
    raise ValueError(
        f"{owner} has no {noun} {show(asked)}, only {choices}. Where tasks differ, "
        f"list one for each, as in {option(option_name, f'{asked},{names[0]}')}, or choose among "
        "them with `tasks` (--tasks)."
    )


def _task(tool: Tool, name: str, runs: list[Run], request: Request, is_filtered: bool) -> Task:
    filters = [run.filter for run in runs]
    asked = None if is_filtered and set(filters) == {NO_FILTER} else request.filter
    chosen = _choose("filter", tool.filter_is, asked, name, filters)
    runs = [run for run in runs if run.filter == chosen]
    metrics = [metric for run in runs for metric in run.scores]
    if not metrics:
        raise ValueError(
            f"{runs[0].path}: No item has a score. Did the run fail, or log no samples?"
        )
    metric = _choose("metric", "metric", request.metric or tool.metric, name, metrics)
    for run in runs:
        if metric in run.flaws:
            others = sorted(run.scores.keys() - run.flaws.keys())
            raise ValueError(
                f"{run.path}: The metric {show(metric)} is not one number for each item: "
                f"{run.flaws[metric]}. "
                + (f"Choose another with `metric` (--metric): {listed(others)}." if others else "")
                + ("" if others else "Leave the task out with `tasks` (--tasks).")
            )
    return Task(name, chosen, metric, runs)


def choose_tasks(logs: Logs, request: Request) -> list[Task]:
    tasks = _runs_by_task(logs, request)
    is_filtered = any(run.filter != NO_FILTER for runs in tasks.values() for run in runs)
    return [_task(logs.tool, name, runs, request, is_filtered) for name, runs in tasks.items()]


def polarity(tasks: list[Task]) -> Polarity:
    by_kind = {any(task.metric in run.losses for run in task.runs): task for task in tasks}
    if len(by_kind) > 1:
        loss, gain = (
            f"{show(by_kind[k].metric)} of {show(by_kind[k].name)}" for k in (True, False)
        )
        raise ValueError(
            f"Lower is better for {loss}, but higher for {gain}. Read them apart, with `tasks` "
            "(--tasks)."
        )
    return "errors" if True in by_kind else "correct"


def describe(tool: Tool, tasks: list[Task], values: Polarity) -> Iterator[str]:
    names = defaultdict(list)
    for task in tasks:
        names[task.metric, task.filter].append(task.name)
    for (metric, chosen), some in names.items():
        under = "" if chosen == NO_FILTER else f", {tool.filter_is} {show(chosen)}"
        on = f", on {counted(len(some), 'task')}: {listed(some)}" if any(some) else ""
        better = "lower" if values == "errors" else "higher"
        yield f"Read {tool.name} logs: metric {show(metric)} ({better} is better){under}{on}."
    if len(tasks) > 1:
        yield "The tasks are pooled, so each weighs as much as it has items."

"""Typed Dask tasks, run on the active scheduler, with progress."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.task_spec import DataNode, Task, TaskRef

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
ProgressHook = Callable[[str, int, int], None]
Check = Callable[[], object]  # raises an OSError on a worker that cannot reach some store

_FAN_IN = 8
_hook: ContextVar[ProgressHook | None] = ContextVar("progress", default=None)


@dataclass(frozen=True, eq=False)
class Lazy(Generic[T_co]):
    """A value to be computed. It gets its key only in `compute`, so no run meets a stale result."""

    function: Callable[..., T_co] | None  # None for data: the sole argument
    arguments: tuple[Any, ...] = field(repr=False)
    check: Check | None = None


def task(function: Callable[..., T], *arguments: Any) -> Lazy[T]:
    """A call whose `Lazy` and `Delayed` arguments are computed first."""
    return Lazy(function, arguments)


def constant(value: T, check: Check | None = None) -> Lazy[T]:
    """Data that several tasks share, and that travels to a cluster once.

    Every worker of a cluster runs the `check` before any task that needs the data is sent.
    """
    return Lazy(None, (value,), check)


def reduce_tree(combine: Callable[..., T], parts: Sequence[Lazy[T]]) -> Lazy[T]:
    """Combine parts, in order, a few at a time."""
    while len(parts) > 1:
        parts = [task(combine, *parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(total)` into (start, stop) pairs of `size`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


@contextmanager
def progress(hook: ProgressHook) -> Iterator[None]:
    """Call ``hook(stage, done, total)`` as the tasks of the enclosed dscomb calls finish.

    Examples
    --------
    >>> import dscomb
    >>> seen = []
    >>> with dscomb.progress(lambda stage, done, total: seen.append(done == total)):
    ...     _ = dscomb.Partitions.random(10).to_numpy()
    >>> seen[-1]
    True
    """
    token = _hook.set(hook)
    try:
        yield
    finally:
        _hook.reset(token)


class _Graph:
    def __init__(self) -> None:
        self.nodes: dict[Any, Any] = {}
        self.steps: set[Any] = set()
        self._keys: dict[Lazy[Any], tuple[str, int]] = {}
        self._layers: set[str] = set()
        self._run = uuid.uuid4().hex

    def add(self, value: Lazy[Any]) -> tuple[str, int]:
        if value in self._keys:
            return self._keys[value]
        name = getattr(value.function, "__name__", "chunk").strip("_")
        key = self._keys[value] = f"{name}-{self._run}", len(self._keys)
        if value.function is None:
            self.nodes[key] = DataNode(key, value.arguments[0])
        else:
            self.nodes[key] = Task(key, value.function, *map(self._refer, value.arguments))
            self.steps.add(key)
        return key

    def _refer(self, argument: Any) -> Any:
        if isinstance(argument, Delayed):
            for name, layer in argument.dask.layers.items():
                if name not in self._layers:
                    self._layers.add(name)
                    self.nodes.update(layer)
            return TaskRef(argument.key)
        return TaskRef(self.add(argument)) if isinstance(argument, Lazy) else argument


def _evaluate(value: Any, known: dict[Lazy[Any], Any]) -> Any:
    if not isinstance(value, Lazy):
        return value.compute() if isinstance(value, Delayed) else value
    if value not in known:
        arguments = [_evaluate(argument, known) for argument in value.arguments]
        known[value] = arguments[0] if value.function is None else value.function(*arguments)
    return known[value]


def compute(values: Sequence[Lazy[T]], stage: str, *, is_light: bool = False) -> list[T]:
    """Run one graph on the active scheduler: threads, or the cluster once a `Client` exists.

    Light work, which a local scheduler would only slow down, runs in this thread.
    """
    get, hook = get_scheduler() or dask.threaded.get, _hook.get()
    if is_light and hook is None and get in (dask.threaded.get, dask.local.get_sync):
        known: dict[Lazy[Any], Any] = {}
        return [_evaluate(value, known) for value in values]
    graph = _Graph()
    keys = [graph.add(value) for value in values]
    if hook is None:
        return list(get(graph.nodes, keys))
    waiting = set(graph.steps)

    def finished(key: Any, *_: Any) -> None:
        waiting.discard(key)
        hook(stage, len(graph.steps) - len(waiting), len(graph.steps))

    finished(None)
    client = getattr(get, "__self__", None)
    if client is None:
        with Callback(posttask=finished):
            return list(get(graph.nodes, keys))

    from distributed import as_completed  # slow to import, and needed only with a cluster

    # Callbacks never fire on a cluster. Each step's future is dropped once seen, to free its data.
    results, steps = client.get(graph.nodes, [keys, list(graph.steps)], sync=False)
    steps = as_completed(steps)
    for future in steps:
        if future.status != "finished":
            break
        finished(future.key)
    return list(client.gather(results))

"""Typed Dask tasks, run on the active scheduler, with progress."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, Token
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

import dask.local
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.context import thread_state
from dask.delayed import Delayed
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client
from numpy.typing import NDArray

from dscomb.data import memory
from dscomb.data.cluster import Check, Cluster
from dscomb.data.sealing import sealed_task

T_co = TypeVar("T_co", covariant=True)  # inferred, a dataclass's would be invariant
ProgressHook = Callable[[str, int, int], None]

_FAN_IN = 8
# A round ends with idle threads, so each thread gets many tiles. The scheduler holds them all.
_TILES_A_THREAD, _LEAST_ROUND, _MOST_ROUND = 32, 2**10, 2**16
_get: ContextVar[Callable[..., Any] | None] = ContextVar("scheduler", default=None)
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_hook: ContextVar[ProgressHook | None] = ContextVar("progress", default=None)


@dataclass(frozen=True, eq=False)
class Lazy(Generic[T_co]):  # noqa: UP046
    """A value to be computed. It gets its key only in `compute`, so no run meets a stale result."""

    function: Callable[..., T_co] | None  # None for data: the sole argument
    arguments: tuple[Any, ...] = field(repr=False)
    check: Check | None = None


def task[T](function: Callable[..., T], *arguments: Any) -> Lazy[T]:
    """A call whose `Lazy` and `Delayed` arguments are computed first."""
    return Lazy(function, arguments)


def constant[T](value: T, check: Check | None = None) -> Lazy[T]:
    """Data that several tasks share, and that travels to a cluster once.

    Every worker of a cluster runs the `check` before any task that needs the data is sent.
    """
    return Lazy(None, (value,), check)


def reduce_tree[T](combine: Callable[..., T], parts: Sequence[Lazy[T]]) -> Lazy[T]:
    """Combine parts, in order, a few at a time."""
    while len(parts) > 1:
        parts = [task(combine, *parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def concatenate(*parts: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate(parts)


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


@dataclass
class Stage:
    """Progress over several graphs: the steps that are done, and about how many follow this one."""

    name: str
    done: int = 0
    later: int = 0


def _plain_task(key: Any, function: Any, *arguments: Any) -> Any:
    return Task(key, function, *arguments) if function else DataNode(key, arguments[0])


class _Graph:
    def __init__(self, cluster: Cluster | None) -> None:
        self.nodes: dict[Any, Any] = {}
        self.steps: set[Any] = set()
        self.constants: dict[Lazy[Any], Any] = {}
        self.checks: set[Check] = set()
        self._shared = cluster.shared if cluster else {}
        self._task = sealed_task if cluster else _plain_task
        self._keys: dict[Lazy[Any], Any] = {}
        self._layers: set[str] = set()
        self._run = uuid.uuid4().hex

    def add(self, value: Lazy[Any]) -> Any:
        if value in self._keys:
            return self._keys[value]
        if value.check:
            self.checks.add(value.check)
        if value in self._shared:
            return self._shared[value].key
        name = getattr(value.function, "__name__", "chunk").strip("_")
        key = self._keys[value] = f"{name}-{self._run}", len(self._keys)
        if value.function is None:
            self.nodes[key], self.constants[value] = self._task(key, None, *value.arguments), key
        else:
            self.nodes[key] = self._task(key, value.function, *map(self._refer, value.arguments))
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


def _scheduler() -> Callable[..., Any]:
    if getattr(thread_state, "key", None):  # inside a task, which has one thread of its worker
        return dask.local.get_sync
    return _get.get() or get_scheduler() or dask.threaded.get


@contextmanager
def session() -> Iterator[Cluster | None]:
    """Find the scheduler once, and check a cluster. The enclosed graphs share constants there."""
    if _get.get():
        yield _cluster.get()
        return
    get = _scheduler()
    client = getattr(get, "__self__", None)
    cluster = Cluster(client) if isinstance(client, Client) else None
    machines = cluster.machines if cluster else memory.workers.get()
    tokens: list[Token[Any]] = [_get.set(get), _cluster.set(cluster), memory.workers.set(machines)]
    try:
        yield cluster
    finally:
        for token in tokens:
            token.var.reset(token)
        if cluster:
            cluster.shared.clear()


@contextmanager
def without_graphs() -> Iterator[None]:
    """Run the enclosed work in this thread and in silence, whatever the scheduler."""
    tokens: list[Token[Any]] = [_get.set(_evaluate), _cluster.set(None)]
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


def total_threads() -> int:
    """How many tasks run at once, within a `session`."""
    if _get.get() is _evaluate:
        return 1
    return max(1, cluster.n_threads() if (cluster := _cluster.get()) else memory.n_threads())


def round_tiles() -> int:
    """How many tiles go into one graph."""
    return min(max(_TILES_A_THREAD * total_threads(), _LEAST_ROUND), _MOST_ROUND)


def compute[T](
    values: Sequence[Lazy[T]], stage: Stage | str, *, is_light: bool = False, writes: bool = False
) -> list[T]:
    """Run one graph on the active scheduler: threads, or the cluster once a `Client` exists.

    Light work, which a local scheduler would only slow down, runs in this thread. Work that
    `writes` ends its running tasks before it fails or is interrupted, so that it can be cleaned up.
    """
    get, hook = _scheduler(), _hook.get()
    is_local = get in (dask.threaded.get, dask.local.get_sync)
    if not values or _get.get() is _evaluate or (is_light and is_local and hook is None):
        known: dict[Lazy[Any], Any] = {}
        return [_evaluate(value, known) for value in values]
    stage = Stage(stage) if isinstance(stage, str) else stage
    with session() as cluster:
        graph = _Graph(cluster)
        keys, waiting = [graph.add(value) for value in values], graph.steps if hook else set()

        def report(name: str) -> None:
            if hook:
                hook(name, stage.done, stage.done + len(waiting) + stage.later)

        def finished(key: Any, *_: Any) -> None:
            if key in waiting:
                waiting.remove(key)
                stage.done += 1
                report(stage.name)

        if cluster:  # where callbacks never fire
            report("Waiting for workers" if hook and not cluster.n_threads() else stage.name)
            return cluster.run(graph.nodes, keys, graph.constants, graph.checks, waiting, finished)
        report(stage.name)
        with Callback(posttask=finished) if hook else nullcontext(), ExitStack() as stack:
            if writes and get is dask.threaded.get:
                get = partial(get, pool=stack.enter_context(ThreadPoolExecutor(memory.n_threads())))
            return list(get(graph.nodes, keys))

"""The memory budget, from which tile sizes follow."""

from collections.abc import Collection
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

import dask
import psutil
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

_DEFAULT_BUDGET = 2**30
_LEAST_A_THREAD = 2**26  # smaller tiles would read a store many times over


class Machine(NamedTuple):
    """A process that runs tasks."""

    n_bytes: int  # 0 for a worker without a limit
    n_threads: int


workers: ContextVar[Collection[Machine]] = ContextVar("workers", default=())


@cache
def _own_bytes() -> int:
    return int(psutil.virtual_memory().total)


def _own() -> Machine:
    return Machine(_own_bytes(), int(dask.config.get("num_workers", None) or CPU_COUNT))


def _limit(machine: Machine) -> int:
    return machine.n_bytes or _own_bytes()


def _budget(machine: Machine) -> int:
    given = dask.config.get("dscomb.memory", None)
    if given is None:
        return min(max(_DEFAULT_BUDGET, _LEAST_A_THREAD * machine.n_threads), _limit(machine) // 4)
    try:
        n_bytes = parse_bytes(given)
    except ValueError, AttributeError:
        n_bytes = 0
    if n_bytes < 1:
        raise ValueError(f"The setting dscomb.memory must be a size such as '4GB', not {given!r}.")
    return n_bytes


def n_threads() -> int:
    """How many tasks one process runs at once, at most."""
    return max(machine.n_threads for machine in workers.get() or [_own()])


def budget() -> int:
    """The bytes of matrices, masks and scratch that a call may hold at once in one process.

    Workers can only lower it. So tiles, and a checkpoint of them, mostly suit any cluster.
    """
    return min(map(_budget, [_own(), *workers.get()]))


def task_bytes() -> int:
    """One running task's share of the budget. Half of the budget is kept for what tasks share."""
    return min(_budget(each) // (2 * each.n_threads) for each in [_own(), *workers.get()])


def check_memory(n_bytes: int, purpose: str) -> None:
    """Refuse at once what would exhaust this machine or, within a call on a cluster, a worker."""
    limit = min(map(_limit, workers.get()), default=_own_bytes())
    if n_bytes > limit:
        raise ValueError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, and "
            f"{'a worker' if workers.get() else 'this machine'} has {limit / 1e9:,.1f} GB."
        )

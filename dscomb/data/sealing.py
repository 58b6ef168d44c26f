"""Tasks for a cluster, sealed so that only the client's version of dscomb unpacks them.

A worker that cannot unpickle a task dies, and the call hangs. It may have joined after any check.
Sealed, the task is bytes and functions of the standard library, and it fails in the usual way.
"""

import ctypes
import operator
import os
import pkgutil
import platform
from functools import cache
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef
from distributed.protocol import pickle

import dscomb

_FIND_UNSEAL = Task(None, pkgutil.resolve_name, f"{__name__}:unseal")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


@cache
def _reuse_freed_memory() -> None:
    """Dask starts its workers with a malloc that returns every block above 128 kB to the system.

    That halves the speed of some kernels. These are the most that glibc would choose by itself.
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**26)


def unseal(version: str, sealed: bytes, n_buffers: int, *rest: Any) -> Any:
    if version != dscomb.__version__:
        raise ImportError(f"This task is for dscomb {version}, not {dscomb.__version__}.")
    _reuse_freed_memory()
    function, given, positions = pickle.loads(sealed, buffers=rest[:n_buffers])
    for position, value in zip(positions, rest[n_buffers:], strict=True):
        given[position] = value
    return function(*given) if function else given[0]


def sealed_task(key: Any, function: Any, *arguments: Any) -> Task:
    """Without a function, it gives its one argument."""
    inputs = {i: value for i, value in enumerate(arguments) if isinstance(value, TaskRef)}
    given = [None if i in inputs else value for i, value in enumerate(arguments)]
    buffers: list[Any] = []  # arrays stay outside, or they would be copied
    sealed = pickle.dumps((function, given, list(inputs)), buffer_callback=buffers.append)
    arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
    header = dscomb.__version__, sealed, len(arrays)
    return Task(key, operator.call, _FIND_UNSEAL, *header, *arrays, *inputs.values())

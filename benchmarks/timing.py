"""What the benchmarks share."""

import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np

import dscomb
from dscomb.kernels import counting, cpu


def best_times(repeats: int, **runs: Callable[[], Any]) -> tuple[dict[str, float], dict[str, Any]]:
    """The least time and the result of each run. Runs take turns, so that noise hits all alike."""
    times, results = dict.fromkeys(runs, float("inf")), {}
    for _ in range(repeats):
        for name, run in runs.items():
            start = time.perf_counter()
            results[name] = run()
            times[name] = min(times[name], time.perf_counter() - start)
    return times, results


def print_setup(*packages: str) -> None:
    """Name the machine, after compiling the kernels so that no timing includes that."""
    dscomb.compare(dscomb.ErrorMatrix.from_errors(np.eye(8)), draws=1)
    print(
        f"CPU target {cpu.CPU_NAME}, {8 * cpu.VECTOR_BYTES}-bit vectors, {counting.KERNEL} kernel; "
        f"Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "dask", *packages))
    )


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))

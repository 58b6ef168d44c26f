"""What the benchmarks share."""

import multiprocessing
import platform
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import workloads

import dscomb
from dscomb.kernels import counting, cpu


def best_times(
    repeats: int, pause: float = 0, /, **runs: Callable[[], Any]
) -> tuple[dict[str, float], dict[str, Any]]:
    """The least time and the result of each run. Runs take turns, so that noise hits all alike."""
    times, results = dict.fromkeys(runs, float("inf")), {}
    for _ in range(repeats):
        for name, run in runs.items():
            time.sleep(pause)
            start = time.perf_counter()
            results[name] = run()
            times[name] = min(times[name], time.perf_counter() - start)
    return times, results


def _with_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, int]:
    result, status = function(*arguments), Path("/proc/self/status").read_text()
    return result, 1024 * int(status.split("VmHWM:")[1].split()[0])


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> tuple[Any, int]:
    """The result, and the peak resident bytes of the whole process, as Linux records them."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def load_kernels() -> None:
    for errors in (
        dscomb.ErrorMatrix.from_errors(np.eye(600)),
        workloads.noisy_matrix(600, 600),
        workloads.stumps(1100, 1),
    ):
        dscomb.compare(errors, draws=1)


def print_setup(*packages: str) -> None:
    """Name the machine, after compiling the kernels so that no timing includes that."""
    load_kernels()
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

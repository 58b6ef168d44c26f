"""Each feature through each interface: one thread, threads, a local cluster, the command line."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import psutil
import workloads
from distributed import Client
from timing import best_times, print_head, print_row, print_setup
from workloads import noisy_matrix, stumps

import dscomb
from dscomb.readers.inputs import example

rng = np.random.default_rng(0)


def jobs() -> dict[str, Callable[[], object]]:
    estimate, bound = dscomb.estimate, dscomb.bound
    found = {
        "estimate, 1,000 × 2, 10⁷ partitions": partial(
            estimate, noisy_matrix(1000, 2), partitions=10**7
        ),
        "estimate, 1,000 × 10⁶, 10 partitions": partial(
            estimate, noisy_matrix(1000, 10**6), partitions=10
        ),
        "estimate, 10⁶ × 200": partial(estimate, noisy_matrix(10**6, 200)),
    }
    for title, errors in {
        "3,000 × 30,000": noisy_matrix(3000, 30_000),
        "stumps, 300,000 × 1,800,006": stumps(300_000, 3),
    }.items():
        found[f"estimate, {title}"] = job = partial(estimate, errors)
        found[f"{title}, ℓ = 0.9 L"] = partial(job, train_size=0.9)
        for learner in ("optimistic", "random", "discrepancy"):
            found[f"{title}, {learner}"] = partial(job, learner=learner)
    return found | {
        "SC-bound, stumps, 20,000 × 120,006": partial(bound, stumps(20_000, 3)),
        "SC-bound, 1,000 × 200,000": partial(bound, noisy_matrix(1000, 200_000)),
        "SC-bound, 10⁶ × 200": partial(bound, noisy_matrix(10**6, 200)),
        "rival bound, stumps, 20,000 × 120,006": partial(bound, stumps(20_000, 3), method="rival"),
        "rival bound, 1,000 × 200,000": partial(bound, noisy_matrix(1000, 200_000), method="rival"),
        "rival bound, 10⁶ × 200": partial(bound, noisy_matrix(10**6, 200), method="rival"),
        "cover bound, breast-cancer stumps": partial(bound, example(), method="cover"),
        "importance sampling, stumps, 20,000 × 120,006, ε = 0.045": partial(
            estimate, stumps(20_000, 3), sampling="importance", eps=0.045
        ),
        "both observable bounds, 3,000 × 30,000": partial(
            dscomb.observable_bound,
            noisy_matrix(3000, 30_000),
            n_test=3000,
            method=["inversion", "permutational"],
        ),
        "Rademacher complexity, 3,000 × 30,000": partial(
            dscomb.rademacher, noisy_matrix(3000, 30_000)
        ),
        "compare, breast-cancer stumps": partial(dscomb.compare, example()),
        "report, 500 × 30": partial(dscomb.report, noisy_matrix(500, 30)),
        "report, 3,000 × 30,000": partial(dscomb.report, noisy_matrix(3000, 30_000)),
        "report with details, 3,000 × 30,000": partial(
            dscomb.report, noisy_matrix(3000, 30_000), details=True
        ),
    }


def in_python(jobs: dict[str, Callable[[], object]]) -> None:
    print_head("job", "one thread", "threads", "two worker processes")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, set_as_default=False, **loopback) as client:
        schedulers = {"one": "synchronous", "threads": "threads", "cluster": client}
        for title, job in jobs.items():

            def on(scheduler: object, job: Callable[[], object] = job) -> None:
                with dask.config.set(scheduler=scheduler):
                    job()

            times, _ = best_times(2, **{name: partial(on, s) for name, s in schedulers.items()})
            print_row(title, *(f"{seconds:.3f} s" for seconds in times.values()))


def peak_memory(line: str, folder: str) -> int:
    """Run a command, and sample its resident memory with that of its workers."""
    command, peak = [sys.executable, "-m", "dscomb", *line.split()], 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.05)
        assert process.returncode == 0, line
    return peak


def on_the_command_line() -> None:
    print_head("command", "time", "peak memory")
    with tempfile.TemporaryDirectory() as folder:
        for L, D in [(1000, 100), (10_000, 1000), (100_000, 1000)]:
            table = pd.DataFrame(rng.integers(0, 2, (L, D), np.uint8)).add_prefix("model ")
            table.to_csv(Path(folder, f"{L}x{D}.csv"))
        X, y = workloads.features(10**6, 1)
        pd.DataFrame({"x": X[:, 0], "y": y}).to_csv(Path(folder, "feature.csv"), index=False)
        for line in [
            "--help",
            "estimate 1000x100.csv --values correct",
            "estimate 1000x100.csv --values correct --workers 2",
            "report 1000x100.csv --values correct",
            "report 1000x100.csv --values correct --html report.html --overwrite",
            "report 100000x1000.csv --values correct",
            "report 100000x1000.csv --values correct --workers 2",
            "compare",
            "compare --workers 2",
            "convert 10000x1000.csv small.zarr --values correct --overwrite",
            "convert 100000x1000.csv large.zarr --values correct --overwrite",
            "estimate large.zarr",
            "estimate feature.csv --family stumps --label y",
            "convert feature.csv stumps.zarr --family stumps --label y --overwrite",
            "bound stumps.zarr",
            "bound stumps.zarr --method rival",
        ]:
            times, peaks = best_times(2, run=partial(peak_memory, line, folder))
            print_row(f"`dscomb {line}`", f"{times['run']:.1f} s", f"{peaks['run'] / 1e9:.2f} GB")


if __name__ == "__main__":
    print_setup("distributed")
    on_the_command_line()
    in_python(jobs())

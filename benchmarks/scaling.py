"""Worker processes against threads, the costs of a task and a checkpoint, and a model of scale."""

import argparse
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import partial

import dask
import psutil
import workloads
from distributed import Client
from timing import best_times, in_fresh_process, load_kernels, print_head, print_row, print_setup
from workloads import noisy_matrix

import dscomb
from dscomb.data import tasks
from dscomb.data.sealing import sealed_task
from dscomb.methods.tallying import Tallier

Job = Callable[..., object]


@contextmanager
def workers(count: int) -> Iterator[Client]:
    """Processes of one thread, with their kernels loaded. The scheduler is in this process."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=count, threads_per_worker=1, set_as_default=False, **loopback) as client:
        for address in client.nthreads():
            client.submit(load_kernels, workers=address, pure=False).result()
        yield client


def on(scheduler: object, job: Job, **options: object) -> object:
    """With progress, as on the command line."""
    with dask.config.set(scheduler=scheduler), dscomb.progress(lambda *_: None):
        return job(**options)


def with_checkpoint(scheduler: object, job: Job) -> object:
    with tempfile.TemporaryDirectory() as folder:
        return on(scheduler, job, checkpoint=folder)


def speedups(repeats: int) -> None:
    jobs: dict[str, Job] = {
        "`estimate`, 10,000 × 4,000 × 10⁶": partial(
            dscomb.estimate, noisy_matrix(10_000, 4000), partitions=10**6
        ),
        "`estimate`, stumps, L = 10⁵, 3 × 10⁶ partitions": partial(
            dscomb.estimate, workloads.stumps(10**5, 1), partitions=3 * 10**6
        ),
        "SC-bound, 1,000 × 800,000": partial(dscomb.bound, noisy_matrix(1000, 800_000)),
        "SC-bound, stumps, 10⁶ × 8,000,008": partial(dscomb.bound, workloads.stumps(10**6, 4)),
    }
    print_head("job", "one thread", "two threads", "one worker", "two workers")
    with workers(1) as one, workers(2) as two:
        for title, job in jobs.items():
            places = {"thread": "synchronous", "threads": "threads", "one": one, "two": two}
            times, found = best_times(
                repeats, **{k: partial(on, v, job) for k, v in places.items()}
            )
            assert found["two"].identical(found["threads"])
            print_row(
                title,
                f"{times['thread']:.1f} s",
                f"{times['threads']:.1f} s, {times['thread'] / times['threads']:.2f}×",
                f"{times['one']:.1f} s",
                f"{times['two']:.1f} s, {times['one'] / times['two']:.2f}×",
            )


def overheads(repeats: int) -> None:
    jobs: dict[str, Job] = {
        "`estimate`, 3,000 × 30,000 × 1,100,000": partial(
            dscomb.estimate, noisy_matrix(3000, 30_000), partitions=1_100_000
        ),
        "SC-bound, 1,000 × 1,500,000": partial(dscomb.bound, noisy_matrix(1000, 1_500_000)),
    }
    print_head("job", "two threads", "two workers", "two workers and a checkpoint")
    with workers(2) as two:
        for title, job in jobs.items():
            times, _ = best_times(
                repeats,
                threads=partial(on, "threads", job),
                cluster=partial(on, two, job),
                saving=partial(with_checkpoint, two, job),
            )
            base = times.pop("threads")
            more = (f"{seconds:.1f} s, {seconds / base - 1:+.1%}" for seconds in times.values())
            print_row(title, f"{base:.1f} s", *more)


RESUMED_JOBS: dict[str, Callable[[], Job]] = {
    "`estimate`, 3,000 × 30,000 × 500,000": lambda: partial(
        dscomb.estimate, noisy_matrix(3000, 30_000), partitions=500_000
    ),
    "SC-bound, 1,000 × 800,000": lambda: partial(dscomb.bound, noisy_matrix(1000, 800_000)),
    "`compare`, stumps, L = 300,000": lambda: partial(dscomb.compare, workloads.stumps(300_000, 1)),
}


def run_and_die(title: str, folder: str, seconds: float) -> None:
    job = RESUMED_JOBS[title]()
    load_kernels()
    threading.Timer(seconds, psutil.Process().kill).start()
    job(checkpoint=folder)


def resuming(_: int) -> None:
    print_head("job", "plain", "with a checkpoint", "killed halfway and resumed", "once more")
    for title, make in RESUMED_JOBS.items():
        job = make()
        times, found = best_times(2, plain=job, saving=partial(with_checkpoint, "threads", job))
        with tempfile.TemporaryDirectory() as folder:
            half, resumed = times["plain"] / 2, partial(job, checkpoint=folder)
            with suppress(BrokenProcessPool):
                in_fresh_process(run_and_die, title, folder, half)
            later, again = best_times(1, rest=resumed, again=resumed)
        assert again["rest"].identical(found["plain"])
        seconds = *times.values(), half + later["rest"], later["again"]
        print_row(title, *(f"{value:.2f} s" for value in seconds))


def billion(_: int) -> None:
    """Tiles of few partitions, as a large matrix has, give the graphs of a job of many hours."""
    print_head("partitions", "tiles", "time", "most tasks at once", "client and scheduler")
    errors, process, size = noisy_matrix(100, 100), psutil.Process(), 50_000
    peaks = {"tasks": 0, "bytes": 0}

    def watch(*_: object) -> None:
        peaks["tasks"] = max(peaks["tasks"], len(two.cluster.scheduler.tasks))
        peaks["bytes"] = max(peaks["bytes"], process.memory_info().rss)

    with workers(2) as two, dask.config.set(scheduler=two), dscomb.progress(watch):
        for count in (10**8, 10**9):
            drawn = dscomb.Partitions.random(100, count=count).rechunk(size)
            times, _ = best_times(1, run=partial(dscomb.estimate, errors, partitions=drawn))
            figures = (
                f"{times['run']:.0f} s",
                f"{peaks['tasks']:,}",
                f"{peaks['bytes'] / 1e9:.2f} GB",
            )
            print_row(f"{count:,}", f"{count // size:,}", *figures)


def model(_: int) -> None:
    """Measure what the client and the scheduler spend on a tile, and how long a worker does."""
    errors, n_tiles = noisy_matrix(10_000, 4000), 4096
    drawn = dscomb.Partitions.random(10_000, count=10**8)
    tile, _ = Tallier(errors.bits, drawn, "pessimistic", 0).plan_round(1)
    times, found = best_times(
        3, tile=partial(on, "synchronous", partial(tasks.compute, [tile], ""))
    )
    sent = len(pickle.dumps(sealed_task("key", tile.function, *tile.arguments[2:4])))
    print_head("measured, for `estimate` of 10,000 × 4,000", "")
    print_row("a tile on a worker", f"{times['tile']:.2f} s")
    print_row("its task; its tally", f"{sent:,} B; {len(pickle.dumps(found['tile'])):,} B")

    # Tiles of one partition, so that the workers' time is nothing.
    empty, first = dscomb.Partitions.random(10_000, count=n_tiles).rechunk(1), []
    with workers(2) as two, dask.config.set(scheduler=two):
        start, cpu = time.perf_counter(), time.process_time()
        with dscomb.progress(lambda _, done, total: done and first.append(time.perf_counter())):
            dscomb.estimate(noisy_matrix(10_000, 4), partitions=empty)
        central = (time.process_time() - cpu) / n_tiles
    serial = (first[0] - start) / min(tasks.round_tiles(), n_tiles)
    print_row("client and scheduler, a tile", f"{1000 * central:.2f} ms")
    print_row("of that, before its round starts", f"{1000 * serial:.2f} ms")

    print_head("model: worker threads", "speed-up", "efficiency")
    for count in (10, 100, 1000):
        n_tiles = min(max(tasks._TILES_A_THREAD * count, tasks._LEAST_ROUND), tasks._MOST_ROUND)
        working = max((n_tiles / count + 0.5) * times["tile"], n_tiles * (central - serial))
        speedup = n_tiles * times["tile"] / (n_tiles * serial + working)
        print_row(f"{count:,}", f"{speedup:,.0f}×", f"{speedup / count:.0%}")


PARTS = {part.__name__: part for part in (billion, speedups, overheads, resuming, model)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    print_setup("distributed")
    for name in arguments.only:
        PARTS[name](arguments.repeats)

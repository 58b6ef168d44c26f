"""Real processes that die, join and disagree, on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import dscomb
from dscomb import ErrorMatrix, Partitions, bound, compare, estimate
from dscomb.data import memory, tasks
from dscomb.data.rows import MadeRows
from dscomb.methods import picking

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@contextmanager
def own_cluster(n_workers, **options):
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **LOOPBACK, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def short_rounds(monkeypatch):
    monkeypatch.setattr(tasks, "_LEAST_ROUND", 20)
    monkeypatch.setattr(tasks, "_TILES_A_THREAD", 1)


def at_step(step, action):
    """A progress hook that acts once, so many steps into a stage."""
    pending = [action]
    return dscomb.progress(lambda _, done, total: done == step and pending and pending.pop()())


def executed(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_workers_are_killed_and_join(short_rounds, noisy_stumps):
    held = ErrorMatrix.from_errors(noisy_stumps.to_numpy()).rechunk(60)
    drawn = Partitions.random(131).rechunk(50)
    jobs = [partial(estimate, held, partitions=drawn, learner="random"), partial(bound, held)]
    expected = [job() for job in jobs]
    with own_cluster(1) as client:
        # The only worker, and so the only copy of the matrix and of every partial result.
        for job, result in zip(jobs, expected, strict=True):
            [pid] = client.run(os.getpid).values()
            with at_step(12, partial(os.kill, pid, signal.SIGKILL)):
                xr.testing.assert_identical(job(), result)
            client.wait_for_workers(1)
            assert pid not in client.run(os.getpid).values()

        [first] = executed(client)
        with at_step(30, lambda: (client.cluster.scale(2), client.wait_for_workers(2))):
            xr.testing.assert_identical(jobs[0](), expected[0])
        [joined] = (count for address, count in executed(client).items() if address != first)
        assert joined > 5


def test_a_task_that_kills_its_workers_ends_in_a_plain_message():
    def die(start, stop):
        os.kill(os.getpid(), signal.SIGKILL)

    with (
        own_cluster(1, scheduler_kwargs={"allowed_failures": 1}),
        pytest.raises(OSError, match=r"2 workers died in turn.*dscomb\.memory"),
    ):
        estimate(ErrorMatrix(MadeRows(die, 3, 10)))


@contextmanager
def outside(role, *arguments, **options):
    """A process of Dask's own command line."""
    loopback = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"
    command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *loopback]
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_lost_scheduler_ends_in_a_plain_message(matrix, tmp_path):
    stages, file = [], str(tmp_path / "scheduler.json")
    with (
        outside("scheduler", "--port", "0", "--scheduler-file", file) as scheduler,
        Client(scheduler_file=file, timeout=2),
    ):

        def kill_it(stage, done, total):
            stages.append(stage)
            threading.Timer(0.3, scheduler.kill).start()

        with dscomb.progress(kill_it), pytest.raises(OSError, match="scheduler was lost"):
            estimate(matrix)
    assert stages == ["Waiting for workers"]


def other_dscomb(folder, kind):
    """The environment of a worker whose dscomb is not the client's."""
    package = folder / "dscomb"
    shutil.copytree(Path(dscomb.__file__).parent, package, ignore=shutil.ignore_patterns("__py*"))
    if kind == "older":
        (package / "_version.py").write_text('__version__ = "0.0.7"')
    else:
        (package / "__init__.py").write_text("raise ModuleNotFoundError('dscomb')")
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize(("kind", "has"), [("older", r"dscomb 0\.0\.7"), ("none", "no dscomb")])
def test_a_worker_with_another_dscomb_does_no_work(tmp_path, matrix, kind, has):
    message = rf"Worker tcp://127\.0\.0\.1:\d+ has {has}.*client has {dscomb.__version__}"
    with (
        own_cluster(0) as client,
        outside(
            "worker",
            client.scheduler.address,
            "--no-nanny",
            cwd=tmp_path,
            env=other_dscomb(tmp_path, kind),
        ),
    ):
        assert not client.nthreads()  # so it joins a call that is under way
        with pytest.raises(OSError, match=message):
            estimate(matrix, checkpoint=tmp_path / "saved")
        assert [path.name for path in tmp_path.glob("saved/*/*")] == ["about.txt"]
        seen = []
        with (
            dscomb.progress(lambda *event: seen.append(event)),
            pytest.raises(OSError, match=message),
        ):
            bound(matrix)
        assert not seen


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs Linux")
def test_a_checkpoint_that_workers_cannot_see_is_refused_at_once(
    cluster, tmp_path, matrix, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with Client(cluster) as client:
        before = executed(client)
        with pytest.raises(OSError, match=r"Worker .* cannot reach a store: .*checkpoint.*Share"):
            estimate(matrix, checkpoint="/proc/self/cwd/saved")  # another folder in each process
        assert executed(client) == before


RUN_AND_DIE = """
import os, signal, sys, dscomb
from distributed import Client

store, checkpoint, address = sys.argv[1:]
client = address and Client(address)
def hook(stage, done, total):
    if "draw" in stage and done > total // 2:
        os.kill(os.getpid(), signal.SIGKILL)
with dscomb.progress(hook):
    dscomb.compare(dscomb.open_zarr(store), draws=4, checkpoint=checkpoint)
"""


@pytest.mark.parametrize("where", ["threads", "cluster"])
def test_a_killed_client_resumes(request, tmp_path, noisy_stumps, monkeypatch, where):
    store, checkpoint = tmp_path / "matrix.zarr", tmp_path / "saved"
    noisy_stumps.to_zarr(store)
    address = request.getfixturevalue("cluster").scheduler_address if where == "cluster" else ""
    killed = subprocess.run([sys.executable, "-c", RUN_AND_DIE, store, checkpoint, address])
    assert killed.returncode == -signal.SIGKILL
    expected, counted, tile = compare(noisy_stumps, draws=4), [], picking._tile
    monkeypatch.setattr(picking, "_tile", lambda *given: counted.append(given[0]) or tile(*given))
    found = compare(dscomb.open_zarr(store), draws=4, checkpoint=checkpoint)
    xr.testing.assert_identical(found, expected)
    assert 131 not in [job.n_objects for job in counted]  # the whole sample was finished


FILL_THE_DISK = """
import resource, signal, sys, dscomb

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
errors = dscomb.open_zarr(sys.argv[1])
drawn = dscomb.Partitions.random(131).rechunk(20)
dscomb.estimate(errors)  # so that the kernels are cached
resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))  # a batch fits, and the total does not
dscomb.estimate(errors, partitions=drawn, learner="discrepancy", checkpoint=sys.argv[2])
"""


def test_a_run_resumes_after_the_disk_was_full(tmp_path, noisy_stumps, monkeypatch):
    store, checkpoint = tmp_path / "matrix.zarr", tmp_path / "saved"
    noisy_stumps.to_zarr(store)
    command = [sys.executable, "-c", FILL_THE_DISK, store, checkpoint]
    failed = subprocess.run(command, capture_output=True, text=True)
    assert f"OSError: Cannot write {checkpoint}" in failed.stderr.splitlines()[-1]
    assert not list(checkpoint.glob("*/.*"))
    expected = estimate(noisy_stumps, learner="discrepancy")
    monkeypatch.setattr(picking, "_tile", None)
    found = estimate(dscomb.open_zarr(store), learner="discrepancy", checkpoint=checkpoint)
    xr.testing.assert_identical(found, expected)


def wait_until_empty(cluster):
    for _ in range(300):
        if not cluster.scheduler.tasks:
            return
        time.sleep(0.05)
    pytest.fail(f"The scheduler still holds {len(cluster.scheduler.tasks)} tasks.")


def test_a_huge_job_keeps_the_scheduler_small_and_leaves_nothing_there(
    cluster, short_rounds, matrix
):
    sizes, totals = [], []

    def watch(stage, done, total):
        sizes.append(len(cluster.scheduler.tasks))
        totals.append(total)
        if done == 150:
            raise KeyboardInterrupt

    drawn = Partitions.random(70, count=10**10).rechunk(100)
    with Client(cluster):
        with dscomb.progress(watch), pytest.raises(KeyboardInterrupt) as kept:
            estimate(matrix, partitions=drawn)
        wait_until_empty(cluster)
    assert kept.traceback
    assert max(sizes) < 40
    assert min(totals) > 10**8


def test_rounds_give_the_same_result_and_send_a_matrix_once(
    cluster, short_rounds, cells, monkeypatch
):
    errors = {name: ErrorMatrix.from_errors(cells[:, :n]) for name, n in [("a", 5), ("b", 9)]}
    expected, graphs, events, get = estimate(errors), [], [], Client.get

    def spy(client, nodes, *arguments, **options):
        graphs.append([value for node in nodes.values() for value in node.args])
        return get(client, nodes, *arguments, **options)

    monkeypatch.setattr(Client, "get", spy)
    with Client(cluster), dscomb.progress(lambda *event: events.append(event)):
        found = estimate(errors, partitions=Partitions.random(70).rechunk(150))
    xr.testing.assert_identical(found, expected)
    assert len(graphs) > 6
    words = errors["a"].bits.reader.arguments[0](0, 5)
    arrays = [value for graph in graphs for value in graph if isinstance(value, np.ndarray)]
    assert sum(np.shares_memory(array, words) for array in arrays) == 1
    counting = [(done, total) for stage, done, total in events if stage == events[0][0]]
    assert [done for done, _ in counting] == sorted(done for done, _ in counting)
    assert [done == total for done, total in counting].index(True) == len(counting) - 1


def test_tiles_fit_the_smallest_worker():
    lazy = ErrorMatrix(MadeRows(np.zeros, 10**7, 10))
    with own_cluster(1, memory_limit="800MB"):
        with tasks.session():
            assert (memory.budget(), memory.task_bytes()) == (200_000_000, 100_000_000)
        with pytest.raises(ValueError, match=r"1\.2 GB of memory, and a worker has 0\.8"):
            bound(lazy)


def test_calls_work_inside_a_user_s_own_tasks(cluster, cells):
    def call(n):
        return estimate(ErrorMatrix.from_errors(cells[:n]), partitions=10**6)

    with Client(cluster) as client:
        found = client.gather(client.map(call, [30, 40, 50]))  # more than there are threads
    xr.testing.assert_identical(found[2], call(50))

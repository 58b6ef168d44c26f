"""Writers are real processes, which are killed or run out of space."""

import itertools
import multiprocessing
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from s3_server import MINIO, contents, open_result

from dscomb import ErrorMatrix, open_zarr
from dscomb.data.outputs import drafting, free_path
from dscomb.data.places import LocalPlace, S3Place
from dscomb.data.rows import MadeRows
from dscomb.results.export import result_writer

STORE = Path(__file__).parent / "stores/version-2/errors.zarr"
CHANGES = [(Path, "rename"), *itertools.product([LocalPlace, S3Place], ["write", "remove"])]

forks = multiprocessing.get_context("forkserver")  # imports once, and copies no thread
forks.set_forkserver_preload(
    ["boto3", "dask.array", "dscomb.data.opening", "obstore", "pytest", "xarray"]
)


def run(function, *arguments):
    """The exit code of a process that calls the function."""
    process = forks.Process(target=call_with, args=(dict(os.environ), function, *arguments))
    process.start()
    process.join(120)
    process.kill()
    return process.exitcode


def call_with(environment, function, *arguments):
    os.environ.clear()
    os.environ.update(environment)
    function(*arguments)


def save(kind, age, target, overwrite=True):
    if kind == "matrix":
        open_zarr(STORE).rechunk(2 if age == "new" else 3).to_zarr(target, overwrite=overwrite)
    else:
        values = {age: ("x", [1.0]), "both": ("x", [float(age == "new")])}
        result = xr.Dataset(values, attrs={"dscomb_version": "0"})
        result_writer(target, overwrite=overwrite)(result)


def age_of(kind, target):
    """Which whole store opens, if any."""
    try:
        found = open_zarr(target) if kind == "matrix" else open_result(target)
    except FileNotFoundError:
        return None
    except OSError as error:
        if "not written to the end" in str(error):
            return None
        raise
    if kind == "matrix":
        assert np.array_equal(found.to_numpy(), open_zarr(STORE).to_numpy())
        return {2: "new", 3: "old"}[found.bits.chunk_rows]
    age = "new" if found["both"][0] else "old"
    assert {name: array.values[0] for name, array in found.items()} == {
        age: 1,
        "both": age == "new",
    }
    return age


def save_until(step, fault, *arguments):
    """Meet the fault instead of making the change to the storage that has this number."""
    steps = itertools.count()

    def fragile(change):
        return lambda *given: fault() if next(steps) == step else change(*given)

    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="sync"):
        for owner, name in CHANGES:
            patch.setattr(owner, name, fragile(getattr(owner, name)))
        save(*arguments)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupt():
    raise KeyboardInterrupt


def files_in(folder):
    """Their names, but for the random part."""
    return sorted(re.sub("[0-9a-f]{32}", "", name) for name in contents(folder))


@pytest.fixture(params=["tmp_path", "s3"])
def root(request):
    return str(request.getfixturevalue(request.param))


@pytest.mark.filterwarnings("ignore:Object at dscomb-")  # Zarr passes over a half-deleted draft
@pytest.mark.parametrize("before", [None, "old"])
@pytest.mark.parametrize("kind", ["matrix", "result"])
def test_a_killed_write_leaves_the_old_store_or_the_new(root, kind, before):
    save(kind, "new", f"{root}/clean/out.zarr")
    clean, seen = files_in(f"{root}/clean"), []
    is_quick = kind == "result" and before and not root.startswith("s3://")
    for step in itertools.count(2, 1 if MINIO or is_quick else 5):
        target = f"{root}/{step}/out.zarr"
        if before:
            save(kind, before, target)
        status = run(save_until, step, die, kind, "new", target)
        if status == 0:
            break
        assert status == -signal.SIGKILL
        age = age_of(kind, target)
        if before and age is None:  # killed amid the exchange, which any next write undoes
            assert kind == "result" or not root.startswith("s3://")
            with pytest.raises(FileExistsError):
                free_path(target, overwrite=False)
            age = age_of(kind, target)
        assert age in (before, "new")
        seen.append(age)
        save(kind, "new", target, overwrite=age is not None)
        assert (age_of(kind, target), files_in(f"{root}/{step}")) == ("new", clean)
    assert before in seen


@pytest.mark.parametrize("kind", ["matrix", "result"])
def test_an_interrupted_write_cleans_up_after_itself(root, kind):
    target = f"{root}/out.zarr"
    save(kind, "old", target)
    before = contents(root)
    late = {"matrix": 6, "result": 17}[kind] if root.startswith("s3://") else 7 + (kind == "matrix")
    for step in 4, late:
        with pytest.raises(KeyboardInterrupt):
            save_until(step, interrupt, kind, "new", target)
        assert contents(root) == before


def test_of_two_writers_the_later_wins_and_the_earlier_fails(root):
    target = f"{root}/out.zarr"
    earlier = drafting(target, overwrite=True)
    draft = earlier.__enter__()
    save("matrix", "new", target)
    before = contents(root)
    for action in lambda: draft.write({"late": b""}), lambda: earlier.__exit__(None, None, None):
        with pytest.raises(OSError, match="another write"):
            action()
    assert contents(root) == before


def write_big(target, size):
    cells = np.random.default_rng(0).random((size, 1000)) < 0.5
    if target.suffix:
        values = {"Q": (("dataset", "eps"), np.random.default_rng(0).random((1, 20 * size)))}
        result = xr.Dataset(values, {"dataset": ["noise"]}, {"dscomb_version": "0"})
        result_writer(target, overwrite=True)(result)
    else:
        cells = da.from_array(cells, 500) if target.name == "dask" else cells
        ErrorMatrix.from_errors(cells).rechunk(500).to_zarr(target, overwrite=True)


def overflow(folder, cause, make_room):
    """Fail to write each kind of output, anew and over an old one; then succeed."""
    names = ["matrix", "dask", "out.zarr", "out.nc", "out.csv", "out.json"]
    dask.config.set(scheduler="sync")  # no task is still cleaning up when the error arrives
    for name in names:
        write_big(folder / name, 2)
        before = sorted(folder.rglob("*")), contents(folder)
        for target in folder / name, folder / f"first-{name}":
            with pytest.raises(OSError, match=rf"^Cannot write .*{folder}\S*: {cause}\.$"):
                write_big(target, 4000)
            assert (sorted(folder.rglob("*")), contents(folder)) == before
    make_room()
    for name in names:
        for target in folder / name, folder / "undisturbed" / name:
            write_big(target, 4000 if name in names[:2] else 100)
        assert contents(folder / name) == contents(folder / "undisturbed" / name)


def overflow_a_size_limit(folder):
    write_big(folder / "warm", 2)  # numba's cache is a file too
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    overflow(folder, "File too large", lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits))


def test_a_size_limit_costs_no_data(tmp_path):
    assert run(overflow_a_size_limit, tmp_path) == 0


def overflow_a_disk(folder):
    ballast = Path(folder, "ballast")
    ballast.write_bytes(bytes(3_700_000))
    overflow(Path(folder), "No space left on device", ballast.unlink)


def test_a_full_disk_costs_no_data(tmp_path):
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m none "$0" && "$@"', tmp_path]
    if sys.platform != "linux" or subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("this system gives a user no file system of their own")
    script = f"import {__name__} as tests; tests.overflow_a_disk({str(tmp_path)!r})"
    subprocess.run([*mount, sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)


def test_an_interrupted_write_outlives_none_of_its_tasks(tmp_path):
    started, running = threading.Event(), set()

    def make(start, stop):
        if start == 0:
            started.wait(10)
            raise KeyboardInterrupt
        running.add(start)
        started.set()
        time.sleep(0.3)
        running.remove(start)
        return np.zeros((1, 1), np.uint64)

    with dask.config.set(num_workers=2), pytest.raises(KeyboardInterrupt):
        ErrorMatrix(MadeRows(make, 2, 10, chunk_rows=1)).to_zarr(tmp_path / "store")
    assert started.is_set()
    assert not running
    assert not list(tmp_path.iterdir())

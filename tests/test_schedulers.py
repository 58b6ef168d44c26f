"""Results do not depend on how the work is cut up, or on where it runs."""

import importlib
import pkgutil
from contextlib import contextmanager

import dask
import dask.array as da
import naive
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from numba.core.dispatcher import Dispatcher

import dscomb
from dscomb import ErrorMatrix, Partitions, bound, compare, estimate, exact, open_zarr, sc_graph


@pytest.fixture(params=["synchronous", "threads", "distributed"])
def scheduler(request):
    @contextmanager
    def activate():
        if request.param == "distributed":
            with Client(request.getfixturevalue("cluster")):
                yield
        else:
            with dask.config.set(scheduler=request.param):
                yield

    return activate


def run_everything(errors, partitions):
    small = errors.take(slice(12))
    return [
        *(estimate(errors, partitions=partitions, learner=name) for name in naive.LEARNERS),
        exact(small, learner="random"),
        sc_graph(errors).drop_vars("classifier"),
        compare(errors, draws=2, partitions=300, methods="mc"),
    ], bound(errors, method=["vc", "uc", "sc"], by_layer=True)


@pytest.mark.parametrize("source", ["family", "memory", "dask", "zarr"])
def test_results_are_the_same_everywhere(scheduler, source, noisy_stumps, tmp_path):
    partitions = Partitions.random(131, 60, 1000)
    expected, expected_bounds = run_everything(noisy_stumps, partitions)
    cells, errors = noisy_stumps.to_numpy(), noisy_stumps.rechunk(37)
    with scheduler():
        if source == "memory":
            errors = ErrorMatrix.from_errors(cells, "stumps").rechunk(100)
            partitions = Partitions.from_masks(partitions.to_numpy())
        if source == "dask":
            errors = ErrorMatrix.from_errors(da.from_array(cells, chunks=(50, 64)), "stumps")
        if source == "zarr":
            errors.to_zarr(tmp_path / "errors")
            partitions.rechunk(170).to_zarr(tmp_path / "partitions")
            errors, partitions = open_zarr(tmp_path / "errors"), open_zarr(tmp_path / "partitions")
        found, bounds = run_everything(errors, partitions.rechunk(333))
    for pair in zip(found, expected, strict=True):
        xr.testing.assert_identical(*pair)
    xr.testing.assert_allclose(bounds, expected_bounds, rtol=1e-12, atol=0)


def test_progress_counts_up_to_the_total(scheduler, noisy_stumps):
    seen = []
    with scheduler(), dscomb.progress(lambda *event: seen.append(event)):
        result = estimate(noisy_stumps.rechunk(50), partitions=Partitions.random(131).rechunk(900))
    counting = [(done, total) for stage, done, total in seen if stage == seen[0][0]]
    assert [done for done, _ in counting] == list(range(counting[0][1] + 1))
    assert len(counting) > 10
    xr.testing.assert_identical(result, estimate(noisy_stumps))


def test_a_bad_cell_surfaces_on_every_scheduler(scheduler):
    cells = np.zeros((200, 6))
    cells[150, 4] = 2
    errors = ErrorMatrix.from_errors(da.from_array(cells, chunks=(64, 2)))
    with (
        scheduler(),
        dscomb.progress(lambda *_: None),
        pytest.raises(ValueError, match=r"row 150, column 4 is 2\.0"),
    ):
        estimate(errors)


def test_work_runs_on_the_cluster(cluster, matrix):
    with Client(cluster) as client:

        def executed():
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        before = executed()
        bound(matrix)
        assert executed() > before


def test_each_kernel_has_one_signature(noisy_stumps):
    # Two signatures of one function can collide in numba's cache, and then give wrong numbers.
    frozen = noisy_stumps.to_numpy()
    frozen.flags.writeable = False
    for errors in (noisy_stumps, ErrorMatrix.from_errors(frozen[::-1, ::2])):
        run_everything(errors, Partitions.random(np.int32(131), np.uint8(60), 50))
        dscomb.report(errors.with_strata(np.arange(131, dtype=np.int16) % 3), partitions=50)
        dscomb.report(errors, np.arange(131, dtype=np.uint8) // 3, partitions=50)
    kernels = {
        value
        for module in pkgutil.iter_modules(importlib.import_module("dscomb.kernels").__path__)
        for value in vars(importlib.import_module(f"dscomb.kernels.{module.name}")).values()
        if isinstance(value, Dispatcher)
    }
    assert sum(len(kernel.signatures) for kernel in kernels) >= 10
    assert [kernel for kernel in kernels if len(kernel.signatures) > 1] == []

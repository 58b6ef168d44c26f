"""The Rademacher complexity, against its definition."""

from itertools import product

import dask
import naive
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb import ErrorMatrix, estimate, families, rademacher
from dscomb.data.rows import MadeRows
from dscomb.kernels.bits import n_words, unpack
from dscomb.methods import picking
from dscomb.methods.rademacher import _sign_masks


def signs(L, seed, count):
    return 1 - 2 * unpack(_sign_masks(n_words(L), seed, 0, count), L).astype(int)


def largest_sums(cells, signs):
    return 2 * (signs @ cells).max(axis=1) / len(cells)


@settings(max_examples=60)
@given(naive.matrices(naive.BOUNDARY_SIZES), st.integers(0, 9))
def test_the_estimate_is_the_mean_over_its_signs(cells, seed):
    errors = ErrorMatrix.from_errors(cells)
    independent, balanced = rademacher(errors, partitions=50, seed=seed).complexity.values[0]
    assert independent == pytest.approx(largest_sums(cells, signs(len(cells), seed, 50)).mean())
    assert balanced == estimate(errors, partitions=50, seed=seed, learner="discrepancy").EOF


def test_the_interval_covers_the_mean_over_all_signs(cells):
    sums = largest_sums(cells[:11], np.array(list(product([-1, 1], repeat=11))))
    errors, truth = ErrorMatrix.from_errors(cells[:11]), sums.mean()
    runs = [rademacher(errors, partitions=400, seed=seed).isel(approach=0) for seed in range(100)]
    assert 88 <= sum(run.complexity_low <= truth <= run.complexity_high for run in runs) < 100
    assert np.mean([run.complexity_se for run in runs]) == pytest.approx(sums.std() / 20, rel=0.02)


def test_the_result_is_the_same_everywhere(cluster, tmp_path, monkeypatch):
    x = np.random.default_rng(0).normal(size=(2, 701))
    flips = families.stumps(x[0, :, None], x.sum(axis=0) > 0)
    packed = ErrorMatrix.from_errors(cells := flips.to_numpy(), "stumps")
    assert flips.bits.flip_chunks
    for count in (40, 3000):  # few partitions take a path of their own
        with dask.config.set(scheduler="synchronous"):
            expected = rademacher(packed, partitions=count)
        mean = largest_sums(cells.astype(float), signs(701, 0, count)).mean()
        assert expected.complexity[0, 0] == pytest.approx(mean)
        xr.testing.assert_identical(rademacher(packed.rechunk(600), partitions=count), expected)
    rademacher(flips, partitions=1001, checkpoint=tmp_path)
    with Client(cluster):
        found = rademacher(flips.rechunk(500), partitions=3000, checkpoint=tmp_path)
    xr.testing.assert_identical(found, expected)
    monkeypatch.setattr(picking, "_tile", None)
    xr.testing.assert_identical(rademacher(flips, partitions=3000, checkpoint=tmp_path), expected)


def test_several_datasets(matrix, noisy_stumps):
    result = rademacher({"a": matrix, "b": noisy_stumps}, partitions=100)
    assert result.complexity.dims == ("dataset", "approach")
    assert result.kind.values.tolist() == ["estimate", "estimate"]
    alone = rademacher({"b": noisy_stumps}, partitions=100)
    xr.testing.assert_identical(result.sel(dataset=["b"]), alone)


def test_bad_arguments_are_refused(matrix):
    for errors, options, message in [
        (matrix, {"partitions": 0}, "partitions"),
        (matrix, {"seed": -1}, "seed"),
        (matrix.to_numpy(), {}, "ErrorMatrix"),
        (ErrorMatrix(MadeRows(None, 1, 2**23 + 1)), {}, "8,388,608 at most"),
    ]:
        with pytest.raises(ValueError, match=message):
            rademacher(errors, **options)

import math

import naive
import numpy as np
import pytest
import xarray as xr
from sklearn.model_selection import KFold

from dscomb import ErrorMatrix, Partitions, bound, compare, estimate, exact, observable_bound


@pytest.mark.parametrize(
    "draws", [Partitions.random(131, 90, 3, seed=4), Partitions.from_cv(KFold(3), range(131))]
)
def test_compare_is_its_parts(noisy_stumps, draws):
    cells, grid = noisy_stumps.to_numpy(), {"eps": [0.1, 0.3], "eta": [0.05, 0.5]}
    result = compare(noisy_stumps, draws=draws, partitions=500, seed=2, **grid).squeeze("dataset")

    def parts(rows, l):
        errors = ErrorMatrix.from_errors(cells[rows])
        sampled = estimate(errors, train_size=l, partitions=500, seed=2, **grid)
        bounds = bound(errors, method=["vc", "uc", "sc", "rival"], train_size=l, **grid)
        return xr.concat([sampled, bounds], "approach").squeeze("dataset")

    full = parts(slice(None), result.train_size.item())
    assert result.train_size.item() in draws.train_sizes
    for name in full.data_vars:
        np.testing.assert_allclose(result[name], full[name], rtol=1e-12)
    for index, train in enumerate(draws.to_numpy()):
        one, l = result.isel(draw=index), int(train.sum())
        k, inner = 131 - l, l * l // 131
        sides = {"observable": parts(train, inner), "hidden": parts(~train, k * l // 131)}
        for side, expected in sides.items():
            for name in ("Q", "epsilon", "CCV", "EOF"):
                np.testing.assert_allclose(one[f"{side}_{name}"], expected[name], rtol=1e-12)
        factor = math.sqrt((1 / l + 1 / k) / (1 / inner + 1 / (l - inner)))
        for name in ("epsilon", "EOF"):
            np.testing.assert_allclose(one[f"predicted_{name}"], factor * sides["observable"][name])
        [(delta, _)] = naive.law(cells, naive.trains_of([train]), "pessimistic")
        assert one.delta == float(delta)
    held = result.delta.values[:, None] <= result.predicted_epsilon.values
    assert np.array_equal(result.coverage, held.mean(axis=1))


@pytest.mark.parametrize("methods", [["mc"], ["vc", "sc"], ["uc", "vc"]])
def test_the_proved_bounds_see_the_train_rows_alone(noisy_stumps, methods):
    masks = np.random.default_rng(0).random((3, 131)) < [[0.4], [0.5], [0.85]]
    options = {"partitions": 200, "eta": [0.2, 0.9]}
    draws, D = Partitions.from_masks(masks), noisy_stumps.shape[1]
    result = compare(noisy_stumps, methods=methods, draws=draws, **options).squeeze("dataset")
    for index, train in enumerate(masks):
        one, rows, l = result.isel(draw=index), noisy_stumps.take(train), int(train.sum())
        k, inner = 131 - l, l * l // 131
        alone = observable_bound(rows, n_test=k, n_classifiers=D, **options)
        assert np.array_equal(one.inversion_epsilon, alone.epsilon.squeeze())
        sampled = estimate(rows, train_size=inner, learner="discrepancy").EOF_high.item()
        squares = l * k / (130.5 * (1 - 0.5 / max(l, k)))
        deviation = (3 / l + 1 / k) * np.sqrt(squares * -np.log(options["eta"]) / 2)
        assert np.all(one.permutational_epsilon >= sampled + deviation)
        if "uc" in methods:
            mean = one.observable_EOF.sel(approach="uc").item()
            np.testing.assert_allclose(one.permutational_epsilon, mean + deviation)
    for name in ("inversion", "permutational"):
        assert result[f"{name}_epsilon"].attrs["kind"] == "upper bound"
        held = result.delta.values[:, None] <= result[f"{name}_epsilon"].values
        assert np.array_equal(result[f"{name}_coverage"], held.mean(axis=0))


def test_several_datasets_share_one_grid(noisy_stumps, matrix):
    options = {"methods": ["mc", "sc"], "draws": 2, "partitions": 200}
    result = compare({"a": noisy_stumps, "юг": matrix}, **options)
    assert result.Q.dims == ("dataset", "approach", "eps")
    assert result.coverage.dims == ("dataset", "approach", "eta")
    assert result.delta.dims == ("dataset", "draw")
    assert result.kind.values.tolist() == ["estimate", "upper bound"]
    assert [result[name].values.tolist() for name in ("L", "train_size")] == [[131, 70], [65, 35]]
    alone = compare({"юг": matrix}, **options)
    xr.testing.assert_identical(result.sel(dataset=["юг"], eps=alone.eps), alone)


def test_results_merge_and_concatenate(matrix):
    small = matrix.take(slice(14))
    results = [estimate(small), exact(small), bound(small, method=["vc", "sc"])]
    merged = xr.merge(results, join="outer", compat="no_conflicts")
    assert merged.Q.notnull().all()
    assert merged.kind.sel(approach="exact") == "exact"
    both = xr.concat([bound({"a": small}, eps=0.1), bound({"b": matrix}, eps=0.1)], "dataset")
    assert both.L.values.tolist() == [14, 70]


def test_bad_comparisons_are_refused(matrix):
    for errors, options, message in [
        (matrix.take([0, 1, 2]), {}, "too small"),
        (matrix, {"train_size": 69}, "too small"),
        (matrix, {"draws": 0}, "draws"),
        (matrix, {"draws": 10**9}, "limit"),
        (matrix, {"draws": Partitions.random(60, count=2)}, "60 objects"),
        (matrix, {"methods": ["mc", "magic"]}, "methods"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(errors, **options)

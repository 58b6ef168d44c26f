"""The bounds from the train rows alone, against all partitions and against plain formulas."""

import math
from fractions import Fraction
from itertools import combinations

import dask
import naive
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb import ErrorMatrix, bound, estimate, families, observable_bound, open_zarr
from dscomb.methods import guarantees, observable, picking

BOTH = ["inversion", "permutational"]
ETAS = [0.01, 0.1, 0.25, 0.5, 0.75, 0.95, 0.999]


def naive_inversion(l, k, s, D, eta):
    def tail(m):
        ways = sum(math.comb(m, i) * math.comb(l + k - m, l - i) for i in range(s + 1))
        return Fraction(ways, math.comb(l + k, l))

    m = max(m for m in range(l + k + 1) if tail(m) > Fraction(eta) / D)
    return float(naive.outcome(l + k, l, m, s)[0])


def naive_discrepancy(cells, l):
    return naive.top_mean(naive.exact_law(cells, l, "discrepancy"), 0)


def naive_deviation(l, k, eta):
    scale = 2 * (l + k - 1 / 2) * (1 - 1 / (2 * max(l, k)))
    return (3 / l + 1 / k) * np.sqrt(l * k * np.log(1 / np.array(eta)) / scale)


def overfitting(cells, train, learner):
    [(delta, _)] = naive.law(cells, [train], learner)
    return delta


@settings(max_examples=60)
@given(naive.matrices(range(2, 8)), st.data())
def test_both_bounds_hold_on_all_partitions(cells, data):
    L = len(cells)
    l = data.draw(st.integers(1, L - 1))
    trains = list(combinations(range(L), l))
    samples = {str(train): ErrorMatrix.from_errors(cells[list(train)]) for train in trains}
    D = len(naive.vectors(cells))  # the least that is true
    result = observable_bound(samples, n_test=L - l, method=BOTH, n_classifiers=D, eta=ETAS)
    for method, learner in zip(BOTH, ["pessimistic", "discrepancy"], strict=True):
        deltas = np.array([[float(overfitting(cells, train, learner))] for train in trains])
        assert np.all((deltas > result.epsilon.sel(approach=method).values).mean(axis=0) <= ETAS)
    rows, (inversion, permutational) = cells[list(trains[-1])], result.epsilon.values[-1]
    s = int(rows.sum(axis=0).min())
    assert result.train_error[-1] == s / l
    assert inversion.tolist() == [naive_inversion(l, L - l, s, D, eta) for eta in ETAS]
    mean = float(naive_discrepancy(rows, max(l // 2, 2 * l - L))) if l > 1 else 1
    expected = np.minimum(mean + naive_deviation(l, L - l, ETAS), 1)
    assert np.all((expected <= permutational) & (permutational < expected + 1e-11))


@settings(max_examples=40)
@given(naive.matrices(range(3, 8)), st.data())
def test_each_step_of_the_permutational_proof(cells, data):
    """On so few objects the bound itself is mostly 1, and would hide a wrong step."""
    L = len(cells)
    l = data.draw(st.integers(2, L - 1))
    k, gaps = L - l, {}
    inner = data.draw(st.integers(max(1, l - k), l - 1))
    for train in combinations(range(L), l):
        mean = naive_discrepancy(cells[list(train)], inner)
        assert mean <= guarantees.discrepancy_cap(inner, l - inner, cells.shape[1])
        gaps[frozenset(train)] = overfitting(cells, train, "discrepancy") - mean
    assert sum(gaps.values()) <= 0
    for one, other in combinations(gaps, 2):
        if len(one - other) == 1:
            assert abs(gaps[one] - gaps[other]) <= Fraction(3, l) + Fraction(1, k)


@pytest.mark.parametrize(("l", "k"), [(1, 1), (1, 9), (5, 5), (7, 30), (60, 20), (100, 100)])
def test_the_sampling_margin_holds_for_a_count_of_errors(l, k):
    """One classifier's overfitting moves by the whole step, and its tails are known."""
    for m in range(l + k + 1):
        ways = {s: math.comb(m, s) * math.comb(l + k - m, l - s) for s in range(l + 1)}
        margins = guarantees.sampling_margin(l, k, 1, -np.log(ETAS))
        for eta, margin in zip(ETAS, margins, strict=True):
            below = sum(n for s, n in ways.items() if (m - s) / k - s / l < -margin)
            assert below <= eta * math.comb(l + k, l)


@settings(max_examples=150)
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 2, 7, 10**6]), st.data())
def test_the_inversion_is_its_formula(l, k, D, data):
    s = data.draw(st.integers(0, l))
    expected = [naive_inversion(l, k, s, D, eta) for eta in ETAS]
    assert guarantees.inversion(l, k, s, D, ETAS).tolist() == expected


@pytest.mark.parametrize("D", [1, 10**50, 10**400])
@pytest.mark.parametrize(("l", "k", "s"), [(500_000, 500_000, 150_000), (1000, 10**9, 0)])
def test_the_inversion_stays_right_on_large_samples(l, k, s, D):
    def log_tail(m):
        def log_comb(n, r):
            return math.lgamma(n + 1) - math.lgamma(r + 1) - math.lgamma(n - r + 1)

        if s == 0:
            return math.fsum(math.log1p(-m / (l + k - i)) for i in range(l))
        logs = [log_comb(m, i) + log_comb(l + k - m, l - i) for i in range(s - 4000, s + 1)]
        return np.logaddexp.reduce(logs) - log_comb(l + k, l)

    [epsilon] = guarantees.inversion(l, k, s, D, [0.05])
    m = s + round((epsilon + s / l) * k)
    assert log_tail(m + 1) <= math.log(0.05) - math.log(D) < log_tail(m) + 1e-7


def test_a_tie_that_is_too_large_to_settle_raises_the_bound():
    # One train object misses the 2,000 errors among 4,000 with a chance of exactly one half.
    assert guarantees.inversion(1, 3999, 0, 1, [0.5]) == 2000 / 3999
    assert guarantees.inversion(1, 999, 0, 1, [0.5]) == 499 / 999


def test_sampling_pays_for_its_error(noisy_stumps):
    for k, inner in [(500, 65), (31, 100)]:
        options = {"partitions": 400, "seed": 3}
        mean = estimate(noisy_stumps, train_size=inner, learner="discrepancy", **options).EOF.item()
        found = observable_bound(noisy_stumps, n_test=k, method="permutational", eta=0.2, **options)
        margin = guarantees.sampling_margin(inner, 131 - inner, 1, math.log(1 / 0.002)) / 20
        assert found.epsilon.item() == pytest.approx(mean + margin + naive_deviation(131, k, 0.198))


@pytest.mark.parametrize("both_directions", [True, False])
def test_stumps_are_counted_on_all_objects(both_directions, tmp_path):
    rng = np.random.default_rng(0)
    for n, width in [(1, 2), (2, 1), (9, 1), (9, 3), (40, 2)]:
        errors = families.stumps(rng.random((n, width)), rng.random(n) < 0.5, both_directions)
        distinct = len(naive.vectors(errors.to_numpy()))
        assert distinct <= errors.growth(n)
        assert width > 1 or distinct == errors.growth(n)
    errors.to_zarr(tmp_path / "store")
    for same in (errors, errors.take(slice(25)), errors.rechunk(7), open_zarr(tmp_path / "store")):
        result = observable_bound(same, n_test=100 - same.shape[0])
        assert result.counted_by.item() == "growth bound"
        assert result.n_classifiers.item() == 2 + 2 * 99 * (1 + both_directions)


def test_the_count_is_never_that_of_the_vectors_distinct_on_the_train_rows(noisy_stumps):
    errors = {"equal": ErrorMatrix.from_errors(np.zeros((30, 50))), "stumps": noisy_stumps}
    result = observable_bound(
        errors, n_test={"equal": 20, "stumps": 9}, n_classifiers={"equal": None, "stumps": 1e50}
    )
    assert result.counted_by.values.tolist() == ["columns", "n_classifiers"]
    assert result.n_classifiers.values.tolist() == [50, 1e50]
    assert result.L.values.tolist() == [50, 140]
    assert result.epsilon.sel(dataset="equal", eta=0.05) == naive_inversion(30, 20, 0, 50, 0.05)
    assert "must not depend" in result.attrs["assumption"]


def test_a_result_merges_with_others(matrix):
    alone = observable_bound(matrix.take(slice(35)), n_test=35, method=BOTH)
    merged = xr.merge([bound(matrix), alone], join="outer", compat="no_conflicts")
    assert merged.epsilon.dims == ("dataset", "approach", "eta")
    assert merged.epsilon.notnull().all()
    assert set(merged.kind.values) == {"upper bound"}


def test_the_result_is_the_same_everywhere(cluster, tmp_path, monkeypatch):
    x = np.random.default_rng(0).normal(size=(2, 700))
    flips = families.stumps(x[0, :, None], x.sum(axis=0) > 0)
    packed = ErrorMatrix.from_errors(flips.to_numpy(), "stumps")
    options = {"n_test": 300, "method": BOTH, "n_classifiers": 1400, "partitions": 700}
    assert flips.bits.flip_chunks
    with dask.config.set(scheduler="synchronous"):
        expected = observable_bound(packed, **options)
    xr.testing.assert_identical(observable_bound(packed.rechunk(300), **options), expected)
    with Client(cluster):
        found = observable_bound(flips.rechunk(500), **options, checkpoint=tmp_path)
    xr.testing.assert_identical(found, expected)
    monkeypatch.setattr(picking, "_tile", None)
    monkeypatch.setattr(observable, "_fewest_errors", None)
    xr.testing.assert_identical(observable_bound(flips, **options, checkpoint=tmp_path), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_test": 0}, "n_test"),
        ({"n_test": 0.5}, "n_test"),
        ({"n_test": {"other": 5}}, "nothing for dataset 'toy'"),
        ({"method": "sc"}, "inversion"),
        ({"n_classifiers": 8}, "9 distinct"),
        ({"n_classifiers": 9.5}, "whole number"),
        ({"n_classifiers": math.inf}, "whole number"),
        ({"eta": 1}, "eta"),
        ({"partitions": 0}, "partitions"),
        ({"train_errors": np.zeros((3, 3))}, "ErrorMatrix"),
        ({"train_errors": {}}, "one name at least"),
    ],
)
def test_bad_arguments_are_refused(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        observable_bound(**{"train_errors": matrix, "n_test": 10} | options)

from fractions import Fraction

import naive
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import model_selection

from dscomb import ErrorMatrix, Partitions, bound, estimate, exact

ETA = [Fraction(1, 20), Fraction(1, 4), Fraction(1, 2)]


@pytest.mark.parametrize("learner", ["pessimistic", "optimistic", "discrepancy"])
@settings(max_examples=50)
@given(cells=naive.matrices(naive.BOUNDARY_SIZES, 40), data=st.data())
def test_estimate_equals_the_learner_on_given_masks(each_kernel, learner, cells, data):
    L, rng = len(cells), np.random.default_rng(data.draw(st.integers(0, 2**32)))
    sizes = rng.choice(rng.integers(1, L, rng.integers(1, 4)), data.draw(st.integers(1, 40)))
    masks = np.array([rng.permutation(L) < size for size in sizes])
    law = naive.law(cells, naive.trains_of(masks), learner)
    eps = naive.thresholds(law)
    errors = ErrorMatrix.from_errors(cells).rechunk(data.draw(st.integers(3, 40)))
    partitions = Partitions.from_masks(masks).rechunk(data.draw(st.integers(7, 40)))
    result = estimate(errors, partitions=partitions, learner=learner, eps=eps, eta=ETA)
    naive.assert_measures(result, law, eps, ETA)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.ShuffleSplit(1, test_size=0.3, random_state=0),
        model_selection.KFold(4),
        model_selection.RepeatedKFold(n_splits=3, n_repeats=4, random_state=0),
        model_selection.LeaveOneOut(),
    ],
)
def test_estimate_on_splitters(cv, cells, matrix):
    law = naive.law(cells, [train.tolist() for train, _ in cv.split(cells)], "pessimistic")
    eps = naive.thresholds(law)
    result = estimate(matrix, partitions=Partitions.from_cv(cv, cells), eps=eps, eta=ETA)
    naive.assert_measures(result, law, eps, ETA)


def test_a_count_means_those_random_partitions(matrix):
    listed = Partitions.from_masks(Partitions.random(70, 20, 300, seed=9).to_numpy())
    xr.testing.assert_identical(
        estimate(matrix, train_size=20, partitions=300, seed=9, learner="random"),
        estimate(matrix, partitions=listed, seed=9, learner="random"),
    )


def test_random_ties_are_uniform_over_distinct_vectors(each_kernel):
    # Nobody errs on the one train object. Classifier m has m test errors, and m + 1 copies.
    cells = np.arange(41)[:, None] < np.repeat(np.arange(40), np.arange(40) + 1)
    partitions = Partitions.from_masks(np.tile(np.arange(41) == 40, (20_000, 1)))
    options = {"partitions": partitions, "learner": "random", "eps": np.arange(41) / 40}
    result = estimate(ErrorMatrix.from_errors(cells), **options)
    assert stats.chisquare(-np.diff(result.R.values.ravel()) * 20_000).pvalue > 1e-3
    shuffled = ErrorMatrix.from_errors(np.random.default_rng(0).permutation(cells, axis=1))
    xr.testing.assert_identical(result, estimate(shuffled.rechunk(100), **options))
    assert not result.R.equals(estimate(shuffled, seed=1, **options).R)


@pytest.mark.parametrize("learner", naive.LEARNERS)
def test_intervals_cover_the_exact_values(learner):
    errors = ErrorMatrix.from_errors(np.random.default_rng(2).random((17, 12)) < 0.3)
    options = {"train_size": 7, "learner": learner, "eps": 0.3, "eta": 0.2}
    truth = exact(errors, **options)
    runs = [estimate(errors, partitions=300, seed=seed, **options) for seed in range(100)]
    for name in ("Q", "R", "epsilon", "CCV", "EOF"):
        value = truth[name].item()
        held = sum(run[f"{name}_low"].item() <= value <= run[f"{name}_high"].item() for run in runs)
        assert held >= 88, name


def test_intervals_equal_scipys(cells, matrix):
    partitions = Partitions.random(70, count=200)
    result = estimate(matrix, partitions=partitions, eps=[-1, 0.1, 1], eta=[0.001, 0.3]).squeeze()
    law = naive.law(cells, naive.trains_of(partitions.to_numpy()), "pessimistic")
    deltas = np.sort([float(d) for (d, _), mass in law.items() for _ in range(int(mass * 200))])
    for q, low, high in np.transpose([result.Q, result.Q_low, result.Q_high]):
        assert (low, high) == pytest.approx(stats.binomtest(round(q * 200), 200).proportion_ci())
    assert result.EOF_se == pytest.approx(stats.sem(deltas))
    expected = stats.ttest_1samp(deltas, 0).confidence_interval()
    assert (result.EOF_low, result.EOF_high) == pytest.approx(expected)
    expected = stats.quantile_test(deltas, p=0.7).confidence_interval()
    assert (result.epsilon_low[1], result.epsilon_high[1]) == pytest.approx(expected)
    assert result.epsilon_high[0] == 1  # 200 partitions say nothing of one case in 1,000


@pytest.mark.parametrize("method", [estimate, bound])
def test_floats_count_their_boundary_case(method):
    errors = ErrorMatrix.from_errors(np.random.default_rng(3).random((100, 5)) < 0.4)
    expected = method(errors, eps=[Fraction(i, 50) for i in range(51)])
    spellings = [np.linspace(0, 1, 51), np.arange(51) * 0.02, np.arange(51, dtype="f4") / 50]
    for eps in spellings:
        found = method(errors, eps=eps)
        assert np.array_equal(found.Q, expected.Q)
        assert np.array_equal(found.R, expected.R)
    limit = method(errors, train_size=33, eta=0.05).epsilon.item()
    at, beyond = method(errors, train_size=33, eps=[limit, limit + 1e-9]).Q.values.ravel()
    assert at > 0.05 >= beyond


@pytest.mark.parametrize(("L", "rate"), [(60, 0.3), (2000, 0.01), (50_000, 0.4)])
def test_the_default_grid_resolves_q_and_r(L, rate):
    errors = ErrorMatrix.from_errors(np.random.default_rng(0).random((L, 6)) < rate)
    result = estimate(errors, partitions=2000)
    assert {0.05, 0.5} <= set(result.eta.values)
    for curve in (result.Q, result.R, bound(errors).Q):
        assert ((curve > 0.01) & (curve < 0.99)).sum() >= 4
        assert curve.min() < 1e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_size": 0}, "train_size"),
        ({"train_size": 70}, "train_size"),
        ({"train_size": 1.0}, "train_size"),
        ({"train_size": 0.001}, "train_size"),
        ({"train_size": True}, "train_size"),
        ({"train_size": np.nan}, "train_size"),
        ({"train_size": "half"}, "train_size"),
        ({"partitions": 0}, "partitions"),
        ({"partitions": 2.5}, "partitions"),
        ({"partitions": 10**15}, "limit"),
        ({"partitions": Partitions.random(71)}, "71 objects"),
        ({"partitions": Partitions.random(70, 30), "train_size": 40}, "agree"),
        ({"learner": "greedy"}, "pessimistic"),
        ({"seed": -1}, "seed"),
        ({"seed": None}, "seed"),
        ({"eps": []}, "eps"),
        ({"eps": [0.1, np.nan]}, "eps"),
        ({"eps": "0.1"}, "eps"),
        ({"eta": 0}, "eta"),
        ({"eta": [0.5, 5]}, "eta"),
    ],
)
def test_bad_arguments_are_named(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        estimate(matrix, **options)


def test_bad_matrices_and_methods_are_named(matrix, cells):
    for errors, message in [
        (cells, "from_correct"),
        ({"raw": cells}, "from_correct"),
        ({}, "one name"),
        (matrix.take([0]), "two rows"),
        ({"fine": matrix, "tiny": matrix.take([0])}, "tiny"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimate(errors)
    for method in ("mc", [], ["sc", "best"], None):
        with pytest.raises(ValueError, match="'vc', 'uc', 'sc'"):
            bound(matrix, method=method)

"""Importance sampling against exact values, and its kernels against their naive twins."""

from collections import Counter
from fractions import Fraction
from itertools import product
from math import comb, exp, log10, prod

import dask
import naive
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, chisquare

from dscomb import ErrorMatrix, Partitions, bound, estimate, exact
from dscomb.kernels.bits import pack, unpack
from dscomb.kernels.flips import Flips
from dscomb.kernels.grouped_masks import grouped_masks
from dscomb.kernels.overlaps import count_shared, packed_rows
from dscomb.kernels.tilts import tilt
from dscomb.results.cell_law import CellLaw
from dscomb.results.grid import Grid, parse_eps
from dscomb.results.measures import _measure
from dscomb.results.weighted_intervals import weighted_intervals
from dscomb.results.weighted_law import Outcomes, WeightedLaw


def rare(errors, **options):
    return estimate(errors, sampling="importance", **options)


def chain(L, fewest, most):
    return ErrorMatrix.from_errors(np.arange(L)[:, None] < np.arange(fewest, most + 1))


def assert_close_to(found, truth):
    np.testing.assert_allclose(found.log10_Q, truth, atol=log10(1.1), rtol=0)
    is_zero = np.isinf(found.log10_Q.values)
    assert (found.log10_Q_high.values[is_zero] == -np.inf).all()
    assert (
        found.log10_Q_high.values[~is_zero] < found.log10_Q_low.values[~is_zero] + log10(1.2)
    ).all()


@given(naive.walks([5, 64, 130], 30), st.integers(0, 99))
@settings(max_examples=30)
def test_shared_bits_equal_a_matrix_product(cells, seed):
    rng, steps = np.random.default_rng(seed), np.diff(cells.T, axis=0)
    words, ends = pack(cells.T), np.append(0, steps.sum(axis=1).cumsum())
    others = rng.random((rng.integers(1, 40), len(cells))) < 0.5
    rows = np.sort(rng.integers(len(words), size=7))
    for block in words, Flips(words[0], ends, steps.nonzero()[1].astype(np.int32)):
        assert (packed_rows(block, rows) == words[rows]).all()
        assert (count_shared(block, rows, pack(others)) == cells.T[rows] @ (1 * others.T)).all()


def masks_of(groups, counts, n):
    low, high = (pack((groups >> digit & 1 == 1)[None]).repeat(n, axis=0) for digit in (0, 1))
    return unpack(grouped_masks(low, high, np.tile(counts, (n, 1)), len(groups), 7, 0), len(groups))


def test_grouped_masks_are_uniform():
    groups, counts = np.array([0, 1, 3, 0, 2, 1, 0, 3, 0, 1, 3, 0]), [2, 1, 1, 2]
    seen = Counter(map(bytes, masks_of(groups, counts, 9000)))
    assert len(seen) == comb(5, 2) * 3 * 3
    assert chisquare(list(seen.values())).pvalue > 0.01


@pytest.mark.parametrize("shares", [[0.5, 0.3, 0.9, 0.01], [0, 1, 0.5, 0.999]])
def test_grouped_masks_have_their_counts_and_favour_no_object(shares):
    groups = np.random.default_rng(0).choice(4, 700, p=[0.6, 0.02, 0.1, 0.28])
    sizes = np.bincount(groups)
    counts = (sizes * shares).astype(int)
    masks, chances = masks_of(groups, counts, 2000), (counts / sizes)[groups]
    assert (masks @ np.eye(4, dtype=int)[groups] == counts).all()
    assert (abs(masks.mean(axis=0) - chances) <= 5 * np.sqrt(chances * (1 - chances) / 2000)).all()


@given(st.lists(st.integers(0, 5), min_size=4, max_size=4), st.integers(-1, 8), st.data())
@settings(max_examples=150)
def test_a_cap_covers_every_won_outcome(sizes, cut, data):
    sizes[data.draw(st.integers(0, 3))] += 2
    L, margin = sum(sizes), data.draw(st.integers(0, 1))
    l = data.draw(st.integers(1, L - 1))
    [log_cap], [logits], [free] = tilt([sizes], [cut], [margin], L, l)
    ratios = [
        prod(map(comb, sizes, x, strict=True))
        / comb(L, l)
        / np.delete(binom.pmf(x, sizes, 1 / (1 + np.exp(-logits))), free).prod()
        for x in product(*(range(n + 1) for n in sizes))
        if sum(x) == l and x[1] + x[3] <= cut and x[1] + margin <= x[2]
    ]
    assert max(ratios, default=0) * (1 - 1e-12) <= exp(log_cap) <= 100 * max(ratios, default=0)


def test_equal_weights_give_the_usual_measures_and_intervals():
    rng, grid = np.random.default_rng(0), Grid(parse_eps([-1, 0, 0.1, 0.3, 0.9]), (0.05, 0.5))
    law = CellLaw.count(60, 25, rng.integers(20, 24, 500), rng.binomial(20, 0.4, 500))
    cells, counts = law.tables[25]
    outcomes = Outcomes(cells, np.log(counts[:, None] / [500, 500**2]))
    weighted = WeightedLaw(60, 25, outcomes, [0], [-np.log(500)])
    found = _measure(weighted, grid, None) | weighted_intervals(weighted, grid)
    for name, expected in _measure(law, grid, 0.05).items():
        tolerance = 1e-2 if name.startswith(("CCV_", "EOF_")) else 1e-9  # Student's, or normal
        np.testing.assert_allclose(found[name], expected, rtol=tolerance, err_msg=name)


@pytest.mark.parametrize(("most", "train_size"), [(200, 400), (400, 400), (320, 230)])
def test_chains_far_into_the_tail(most, train_size):
    errors = chain(800, 200, most)
    options = {"eps": [0, 0.1, 0.22, 0.4, 1], "eta": [1e-9, 0.05], "train_size": train_size}
    found, truth = rare(errors, **options), bound(errors, **options)  # which is exact here
    assert_close_to(found, truth.log10_Q)
    np.testing.assert_allclose(found.epsilon, truth.epsilon, atol=0.003)
    for name in "CCV", "EOF":
        assert abs(found[name] - truth[name].item()).item() < 4 * found[f"{name}_se"].item()


def test_far_below_the_smallest_float():
    errors = chain(6000, 3000, 3000)
    found = rare(errors, eps=0.6)
    assert found.log10_Q.item() < -400
    assert_close_to(found, bound(errors, eps=0.6).log10_Q)


@pytest.mark.parametrize("learner", naive.LEARNERS)
def test_two_classifiers_where_only_the_worse_can_overfit_enough(learner):
    # One has 30 errors, and the other 90 on other objects.
    L, l, eps, hits = 300, 140, Fraction(1, 4), 0
    for s, t in product(range(31), range(91)):
        share = {"pessimistic": t <= s, "optimistic": t < s, "discrepancy": 1}.get(
            learner, Fraction((t < s) + (t <= s), 2)
        )
        if naive.outcome(L, l, 90, t)[0] >= eps:
            hits += share * comb(30, s) * comb(90, t) * comb(180, l - s - t)
    objects = np.arange(L)
    errors = ErrorMatrix.from_errors(np.c_[objects < 30, objects >= 210])
    assert_close_to(rare(errors, train_size=l, eps=eps, learner=learner), log10(hits / comb(L, l)))


@given(naive.matrices([2, 3, 9, 14, 18]), st.sampled_from(naive.LEARNERS), st.data())
@settings(max_examples=15)
def test_small_matrices_agree_with_enumeration(cells, learner, data):
    errors, l = ErrorMatrix.from_errors(cells), data.draw(st.integers(1, len(cells) - 1))
    options = {"train_size": l, "learner": learner, "eps": np.linspace(-1, 1, 9), "eta": 1e-9}
    found, truth = rare(errors, **options), exact(errors, **options)
    np.testing.assert_allclose(found.Q, truth.Q, rtol=0.1)
    assert found.epsilon.item() == truth.epsilon.item()
    for name in "R", "CCV", "EOF", "mass":
        np.testing.assert_allclose(found[name], truth[name], atol=0.03)


def test_intervals_cover_the_truth():
    errors, eps = chain(120, 30, 50), [0.2, 0.4, 0.6]
    truth = bound(errors, eps=eps).Q.values
    runs = [rare(errors, eps=eps, seed=seed) for seed in range(30)]
    assert np.mean([(run.Q_low <= truth) & (truth <= run.Q_high) for run in runs]) >= 0.9
    np.testing.assert_allclose(np.mean([run.Q for run in runs], axis=0), truth, rtol=0.012)


def test_classifiers_that_are_never_picked():
    found = rare(chain(400, 20, 200), learner="optimistic", eps=0.2, eta=1e-30)
    assert (found.Q_high.item(), found.epsilon_high.item()) == (0, 0.1)
    # Each of these contains a classifier of its own, and there are too many to find them all.
    small = np.random.default_rng(0).random((200, 300)) < 0.03
    errors = ErrorMatrix.from_errors(np.c_[small, small | np.roll(small, 1, axis=0)])
    found = rare(errors, learner="optimistic", eps=(small.sum(axis=0).max() + 1) / 100)
    assert found.Q.item() == found.Q_low.item() == 0 < found.Q_high.item() < 1e-6


def test_several_datasets_on_the_default_grid():
    errors = {"one": chain(60, 12, 12), "chain": chain(90, 20, 40)}
    found = rare(errors)
    assert_close_to(found, bound(errors).log10_Q)
    assert found.kind.item() == "estimate"
    assert found.attrs["sampling"] == "importance"
    assert int(found.attrs["partitions"]) > 20_000


@pytest.mark.parametrize("learner", ["pessimistic", "random"])
def test_results_are_the_same_everywhere(noisy_stumps, cluster, learner):
    options = {"learner": learner, "eps": 0.5, "eta": 1e-4, "train_size": 60}
    expected, cells = rare(noisy_stumps, **options), noisy_stumps.to_numpy()
    with dask.config.set({"scheduler": "synchronous", "dscomb.memory": "1MB"}):
        xr.testing.assert_identical(rare(noisy_stumps.rechunk(200), **options), expected)
    shuffled = ErrorMatrix.from_errors(np.c_[cells[:, ::-1], cells[:, :50]], "stumps")
    with Client(cluster):
        found = rare(shuffled.rechunk(300), **options)
    xr.testing.assert_identical(found.drop_vars("D"), expected.drop_vars("D"))
    assert rare(noisy_stumps, seed=1, **options).Q != expected.Q


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling": "tilted"}, "`sampling` must be among"),
        ({"precision": 0.01}, "`precision` does not work"),
        ({"checkpoint": "unused"}, "`checkpoint` does not work"),
        ({"partitions": Partitions.random(70)}, "must be a count"),
    ],
)
def test_refusals(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        estimate(matrix, **{"sampling": "importance"} | options)

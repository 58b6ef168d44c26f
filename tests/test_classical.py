import math
from fractions import Fraction

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.integrate import quad
from scipy.optimize import brentq

import dscomb
from dscomb import ErrorMatrix, Partitions, bound, compare

ETA = [1e-9, 0.05, 0.5, 0.9]


@pytest.mark.parametrize("surplus", [0, 1])
def test_the_formula_is_above_every_hypergeometric_tail(surplus):
    for l in range(1, 41):
        L = 2 * l + surplus
        for m in range(L + 1):
            ways = 0
            for s in range(min(m, l) + 1):
                ways += math.comb(m, s) * math.comb(L - m, l - s)
                eps = max((m - s) / (L - l) - s / l, 0)
                assert ways / math.comb(L, l) <= 1.5 * math.exp(-(eps**2) * l)


@settings(max_examples=50)
@given(naive.matrices([2, 4, 6, 8]))
def test_it_is_above_vc_and_the_truth_for_every_learner(cells):
    l = len(cells) // 2
    eps = naive.thresholds(naive.bound_law(cells, l, "vc"))
    result = bound(ErrorMatrix.from_errors(cells), method=["classical", "vc"], eps=eps, eta=ETA)
    for learner in naive.LEARNERS:
        for name, truth in naive.measures(naive.exact_law(cells, l, learner), eps, ETA).items():
            classical, vc = result[name].values[0]
            assert np.all(classical >= np.maximum(np.array(truth, float), vc) - 1e-13), name


@settings(max_examples=20)
@given(naive.matrices([2, 6, 64, 252]))
def test_it_equals_the_closed_form(cells):
    L, errors = len(cells), np.array([len(a) for a in naive.vectors(cells)])
    l, D, eps = L // 2, len(errors), [-1, -0.2, 0, 0.1, Fraction(1, 3), 0.617, 1]
    result = bound(
        ErrorMatrix.from_errors(cells), method="classical", eps=eps, eta=ETA, by_layer=True
    ).isel(dataset=0, approach=0)

    def Q(eps):
        return D * 1.5 * math.exp(-(max(eps, 0) ** 2) * l)

    def R(eps):
        return sum(Q(2 * (eps - m / L)) for m in errors) / D

    for tail, mean, name in [(Q, "EOF", "Q"), (R, "CCV", "R")]:
        np.testing.assert_allclose(result[name], [min(1, tail(e)) for e in eps], rtol=1e-11)
        start = 1 if tail(1) >= 1 else brentq(lambda e, tail=tail: tail(e) - 1, 0, 1)
        assert result[mean] == pytest.approx(start + quad(tail, start, 1)[0], rel=1e-8)
    np.testing.assert_allclose(10**result.log10_Q, [Q(e) for e in eps], rtol=1e-11)
    inverse = np.sqrt(np.log(1.5 * D / np.array(ETA)) / l)
    np.testing.assert_allclose(result.epsilon, np.minimum(inverse, 1), rtol=1e-11)
    assert result.mass == pytest.approx(1.5 * D)
    layers, counts = np.unique(errors, return_counts=True)
    assert result.layer.values.tolist() == layers.tolist()
    np.testing.assert_allclose(result.layer_Q, np.outer(counts / D, 10**result.log10_Q), rtol=1e-11)


def test_far_tails_stay_finite():
    result = bound(ErrorMatrix.from_errors(np.ones((4000, 3))), method="classical", eps=[1, 1.5])
    expected = [math.log10(1.5) - 2000 / math.log(10), -math.inf]
    assert result.log10_Q.values.ravel() == pytest.approx(expected)


def test_unequal_sides_are_refused_before_any_work(matrix):
    uneven = Partitions.from_masks(np.arange(70) < np.array([[35], [35], [30]]))
    calls = [
        lambda: bound(matrix, method=["sc", "classical"], train_size=30),
        lambda: bound({"even": matrix, "odd": matrix.take(slice(69))}, method="classical"),
        lambda: compare(matrix, methods=["mc", "classical"], train_size=36),
        lambda: compare(matrix, methods="classical", draws=uneven),
    ]
    for call in calls:
        with (
            dscomb.progress(lambda *step: pytest.fail(f"{step} ran")),
            pytest.raises(ValueError, match=r"equal size, not 3\d and \d+\..*halves.*'vc'"),
        ):
            call()


def test_compare_takes_the_same_formula_on_an_odd_side(matrix):
    result = compare(matrix, methods=["classical", "vc"], draws=2, eps=0.6).isel(dataset=0)
    for side in ("observable", "hidden"):
        assert result[f"{side}_Q"].values[0] == pytest.approx(9 * 1.5 * math.exp(-0.36 * 17))
        for name in ("Q", "epsilon", "CCV", "EOF"):
            classical, vc = result[f"{side}_{name}"].values
            assert np.all(classical >= vc)


def test_a_checkpoint_keeps_the_law(matrix, tmp_path):
    for eps in (0.4, 0.5):
        saved = bound(matrix, method="classical", eps=eps, checkpoint=tmp_path / "saved")
        assert saved.identical(bound(matrix, method="classical", eps=eps))

import math
from fractions import Fraction

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dscomb import ErrorMatrix, bound, exact, families
from dscomb.results import term_law

ETA = [Fraction(1, 20), Fraction(1, 6), Fraction(1, 2), Fraction(9, 10)]
HOLDS_FOR = {"vc": naive.LEARNERS, "uc": naive.LEARNERS, "sc": naive.LEARNERS[:3]}


@pytest.mark.parametrize("learner", naive.LEARNERS)
@settings(max_examples=60)
@given(cells=naive.matrices(), data=st.data())
def test_exact_equals_enumeration(each_kernel, learner, cells, data):
    l = data.draw(st.integers(1, len(cells) - 1))
    errors = ErrorMatrix.from_errors(cells).rechunk(data.draw(st.integers(1, 12)))
    law = naive.exact_law(cells, l, learner)
    eps = naive.thresholds(law)
    result = exact(errors, train_size=l, learner=learner, eps=eps, eta=ETA)
    naive.assert_measures(result, law, eps, ETA)


@settings(max_examples=40)
@given(naive.matrices([63, 64, 65, 129, 257], 5), st.sampled_from(naive.LEARNERS), st.booleans())
def test_exact_with_one_object_on_a_side(cells, learner, leave_one_out):
    l = len(cells) - 1 if leave_one_out else 1
    law = naive.exact_law(cells, l, learner)
    eps = naive.thresholds(law)
    result = exact(ErrorMatrix.from_errors(cells), train_size=l, learner=learner, eps=eps, eta=ETA)
    naive.assert_measures(result, law, eps, ETA)


@pytest.mark.parametrize("learner", ["pessimistic", "random"])
def test_exact_over_many_batches_equals_the_fixed_classifier_law(learner, monkeypatch):
    monkeypatch.setattr("dscomb.methods.exact._NO_CHOICE_SECONDS", math.inf)
    cells = np.arange(24)[:, None] < 9
    law = naive.bound_law(cells, 11, "vc")
    eps = naive.thresholds(law)
    result = exact(ErrorMatrix.from_errors(cells), train_size=11, learner=learner, eps=eps, eta=ETA)
    naive.assert_measures(result, law, eps, ETA)


@settings(max_examples=150)
@given(naive.matrices([2, 3, 4, 5, 6, 7, 8, 9, 12, 20, 63, 64, 65, 129]), st.data())
def test_bounds_equal_their_formulas(cells, data):
    l = data.draw(st.integers(1, len(cells) - 1))
    for method in HOLDS_FOR:
        law = naive.bound_law(cells, l, method)
        eps = naive.thresholds(law, 6)
        result = bound(
            ErrorMatrix.from_errors(cells),
            method=method,
            train_size=l,
            eps=eps,
            eta=ETA,
            by_layer=True,
        )
        naive.assert_measures(result, law, eps, ETA)
        uncapped = [float(naive.tail(law, 0, e)) for e in eps]
        np.testing.assert_allclose(10 ** result.log10_Q.values.ravel(), uncapped, rtol=1e-11)
        assert result.layer.values.tolist() == sorted(set(cells.sum(axis=0)))
        layer = data.draw(st.sampled_from(result.layer.values.tolist()))
        own = naive.bound_law(cells, l, method, layer)
        expected = [float(naive.tail(own, 0, e)) for e in eps]
        np.testing.assert_allclose(result.layer_Q.sel(layer=layer)[0, 0], expected, rtol=1e-12)


@settings(max_examples=150)
@given(naive.matrices(), st.data())
def test_bounds_are_at_or_above_the_truth(cells, data):
    l = data.draw(st.integers(1, len(cells) - 1))
    eps = naive.thresholds(naive.bound_law(cells, l, "vc"))
    errors = ErrorMatrix.from_errors(cells)
    result = bound(errors, method=list(HOLDS_FOR), train_size=l, eps=eps, eta=ETA)
    for learner in naive.LEARNERS:
        truth = naive.measures(naive.exact_law(cells, l, learner), eps, ETA)
        for method in [method for method in HOLDS_FOR if learner in HOLDS_FOR[method]]:
            for name, values in truth.items():
                found = result[name].sel(approach=method).values.ravel()
                assert np.all(found >= np.array(values, float) - 1e-13), (method, learner, name)


def test_the_sc_bound_is_exact_on_a_chain():
    chain = ErrorMatrix.from_errors(np.arange(12)[:, None] < np.arange(2, 7))
    for method in (exact, bound):
        result = method(chain, eps=0.25)
        assert result.Q.item() == pytest.approx(337 / 924, rel=1e-13)
        assert result.mass.item() == pytest.approx(1, rel=1e-13)


def test_enumerated_reference_values_for_stumps():
    x, y = [26, 28, 15, 3, 2, 11, 18, 23, 33, 36, 8, 5], list(map(int, "101100011100"))
    result = exact(families.stumps(np.transpose([x]), y), eps=0.25)
    found = [result[name].item() for name in ("Q", "R", "CCV", "EOF")]
    assert found == pytest.approx([64 / 77, 1, 865 / 1386, 2479 / 5544], rel=1e-13)


def test_log_q_stays_finite_far_below_the_smallest_float():
    half_wrong = ErrorMatrix.from_errors(np.arange(4000)[:, None] < 2000)
    result = bound(half_wrong, eps=[1, 1.5])
    assert result.Q.values.ravel().tolist() == [0, 0]
    assert result.log10_Q[0, 0, 0].item() == pytest.approx(-math.log10(math.comb(4000, 2000)))
    assert result.log10_Q[0, 0, 1].item() == -math.inf


def test_a_law_summed_in_parts_equals_the_whole(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    errors = families.stumps(X, X[:, 0] + rng.normal(size=400) > 0)
    results, n_parts = [], []
    parts = term_law.TermLaw.parts
    for work in (1, 2**60):
        monkeypatch.setattr(term_law, "_PART_WORK", work)
        monkeypatch.setattr(
            term_law.TermLaw, "parts", lambda law: n_parts.append(len(parts(law))) or parts(law)
        )
        results.append(bound(errors, by_layer=True))
    assert n_parts[0] > n_parts[-1] == 1
    for name in results[0].data_vars:
        np.testing.assert_allclose(results[0][name], results[1][name], rtol=1e-12, atol=1e-300)
    np.testing.assert_allclose(
        results[0].layer_Q.sum("layer"), 10 ** results[0].log10_Q, rtol=1e-11
    )


def test_results_share_nothing_that_can_change(matrix):
    first = exact(matrix.take(slice(8)))
    expected = first.copy(deep=True)
    for name, variable in first.variables.items():
        variable.attrs["note"] = variable.encoding["note"] = first.attrs["note"] = "changed"
        if name in first.indexes:
            first.indexes[name].name = "changed"
        else:
            variable.values[...] = 7
    second = exact(matrix.take(slice(8)))
    assert second.identical(expected)
    assert not any(variable.encoding for variable in second.variables.values())
    assert all(index.name == name for name, index in second.indexes.items())


def test_equal_numbers_of_other_types_are_parsed_anew():
    errors = ErrorMatrix.from_errors(np.arange(10)[:, None] < 1)  # overfits by 1/5 or -1/5
    as_float, as_fraction = (exact(errors, eps=eps).Q.item() for eps in (0.2, Fraction(0.2)))
    assert as_float > as_fraction
    exact(errors, eps=[1])
    for bad in ([True], [[1]], [0.5, math.nan, 1.0]):
        with pytest.raises(ValueError, match="`eps` must be a finite"):
            exact(errors, eps=bad)

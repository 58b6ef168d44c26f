"""The rival bound and Sokolov's, through the public calls."""

import math
from collections import Counter
from fractions import Fraction

import dask
import naive
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from test_flips import stumps_in_both_encodings

from dscomb import ErrorMatrix, bound, estimate, families
from dscomb.methods import rival_chains, rival_pool

BOTH = ["rival", "sokolov"]
ETA = [Fraction(1, 20), Fraction(1, 2)]


def matrix_of(*vectors):
    return ErrorMatrix.from_errors(np.transpose([list(map(int, vector)) for vector in vectors]))


def noisy_threshold(L, n_features=1):
    rng = np.random.default_rng(L)
    X = rng.normal(size=(L, n_features))
    return families.stumps(X, X[:, 0] + rng.normal(size=L) > 0)


def sokolov_law(cells, l):
    family, L, masses = naive.vectors(cells), len(cells), Counter()
    sources = [b for b in family if not any(c < b for c in family)]
    for a in family:
        (u, _, r), m = naive.connections(family, a), len(a)
        for s in range(l - u + 1):
            ways = [math.comb(m - r, s)]
            for g, most in ((len(a - b), min(len(b - a), s)) for b in sources):
                ways.append(sum(math.comb(g, t) * math.comb(m - g, s - t) for t in range(most + 1)))
            mass = Fraction(min(ways) * math.comb(L - m - u, l - u - s), math.comb(L, l))
            masses[naive.outcome(L, l, m, s)] += mass
    return +masses


@settings(max_examples=150)
@given(naive.matrices([4, 6, 9, 12, 15]), st.data())
def test_sokolov_equals_its_formula(cells, data):
    l = data.draw(st.integers(1, len(cells) - 1))
    law = sokolov_law(cells, l)
    eps = naive.thresholds(law, 6)
    result = bound(ErrorMatrix.from_errors(cells), method="sokolov", train_size=l, eps=eps, eta=ETA)
    for name, expected in naive.measures(law, eps, ETA).items():
        assert result[name].values.ravel() == pytest.approx(np.ravel(expected), 1e-11, 1e-12)


@pytest.mark.parametrize(
    ("vectors", "eps", "rival", "sokolov"),
    [
        (["010101", "110101", "110100"], 0.1, 7 / 10, 4 / 5),
        (["10000000", "01111000"], 0.25, 24 / 35, 26 / 35),
        (["110000000000", "111100000000", "111111100000"], 0.25, 109 / 308, 17 / 44),
    ],
)
def test_small_cases_in_which_the_rival_bound_is_exact(vectors, eps, rival, sokolov):
    result = bound(matrix_of(*vectors), method=BOTH, eps=eps)
    assert result.Q.values.ravel() == pytest.approx([rival, sokolov], rel=1e-11)


def test_disjoint_steps_of_several_objects_get_the_hasse_graph_term():
    L, l, m, widths = 16, 7, 3, [2, 3, 4]
    steps = np.repeat([0, 1, 2, 3, 4], [m, *widths, L - m - sum(widths)])
    cells = (steps[:, None] == 0) | (steps[:, None] == np.arange(4))
    one_more = np.polynomial.Polynomial([1, 1])
    ways = one_more ** (L - m - sum(widths)) * math.prod(one_more**w - 1 for w in widths)
    expected = sum(math.comb(m, s) * ways.coef[l - s] for s in range(2)) / math.comb(L, l)
    result = bound(
        ErrorMatrix.from_errors(cells), method="rival", train_size=l, eps=0.05, by_layer=True
    )
    assert result.layer_Q.sel(layer=m).item() == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("L", "train_size", "most"),
    [(600, 0.5, 1.1), (6000, 0.5, 1.12), (6000, 0.85, 1.2), (6000, 0.1, 1.3)],
)
def test_it_is_close_above_monte_carlo(L, train_size, most):
    errors = noisy_threshold(L, 2)
    sampled = estimate(errors, train_size=train_size, partitions=40_000)
    found = bound(errors, method=BOTH, train_size=train_size, eps=sampled.eps)
    for name in ("Q", "R", "epsilon", "CCV", "EOF"):
        assert np.all(found[name].values >= sampled[f"{name}_low"].values), name
    assert found.epsilon.sel(eta=0.05)[0, 0] <= most * sampled.epsilon.sel(eta=0.05).item()


def test_forks_tighten_a_family_whose_rivals_all_overlap(monkeypatch):
    rng = np.random.default_rng(0)
    errors = ErrorMatrix.from_errors(
        rng.normal(size=(600, 1)) + 0.3 * rng.normal(size=(600, 60)) > 1
    )
    sampled = estimate(errors, partitions=40_000)
    found = bound(errors, method="rival", eps=sampled.eps)
    assert np.all(found.Q.values >= sampled.Q_low.values)
    monkeypatch.setattr(rival_pool, "_FORK_WORTH", math.inf)
    assert found.mass.item() < 0.7 * bound(errors, method="rival").mass.item()


def test_the_barrier_is_what_keeps_a_long_chain_tight(monkeypatch):
    errors = noisy_threshold(20_000)
    with_barrier = bound(errors, method="rival").mass.item()
    monkeypatch.setattr(rival_chains, "SHORTEST_CHAIN", 10**6)
    assert 1 < with_barrier < 1.7 < 3 < bound(errors, method="rival").mass.item()


def test_it_stays_above_a_rare_event_and_below_sc():
    errors, eps = noisy_threshold(1500), [0.15, 0.5, 0.9]
    rival, sc = bound(errors, method=["rival", "sc"], eps=eps).log10_Q.values[0]
    sampled = estimate(errors, sampling="importance", eps=eps[0])
    assert sampled.log10_Q_low.item() < rival[0] < sampled.log10_Q.item() + 1 < -8
    assert np.all(rival <= sc + 1e-12)


def test_work_that_is_rationed_only_loosens_it(monkeypatch):
    errors = noisy_threshold(1500, 2)
    full, sc = bound(errors, method=["rival", "sc"]).mass.values[0]
    for module in (rival_pool, rival_chains):
        monkeypatch.setattr(module, "_WORK", 1)
        monkeypatch.setattr(module, "_ROW_WORK", 0)
    assert full < bound(errors, method="rival").mass.item() < sc / 20


@pytest.mark.parametrize("digits", [None, 2])
def test_encodings_chunks_and_memory_do_not_matter(digits):
    flips, packed = stumps_in_both_encodings(1300, 1, digits)
    expected = bound(flips, method=BOTH, by_layer=True)
    np.testing.assert_allclose(expected.layer_Q.sum("layer"), 10**expected.log10_Q, rtol=1e-11)
    with dask.config.set({"dscomb.memory": "4MB"}):
        others = [bound(each, method=BOTH, by_layer=True) for each in (packed, flips.rechunk(333))]
    for found in others:
        xr.testing.assert_allclose(found, expected, rtol=1e-12, atol=0)


def test_a_cluster_and_a_checkpoint_give_the_same(cluster, tmp_path):
    errors = noisy_threshold(1500).rechunk(1000)
    expected = bound(errors, method=BOTH, eps=0.05)
    with Client(cluster):
        bound(errors, method=BOTH, checkpoint=tmp_path)
    xr.testing.assert_identical(bound(errors, method=BOTH, eps=0.05, checkpoint=tmp_path), expected)

import math
import pickle
from fractions import Fraction

import naive
import naive_rules
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_hypergeom

import dscomb
from dscomb import ErrorMatrix, families, rule_bound
from dscomb.families import _conjunctions
from dscomb.kernels import closed_gaps
from dscomb.methods import rule_sets
from dscomb.results import gap_law

KINDS = ["errors", "positives", "negatives"]
# Figure 3 of the 2011 paper.
POINTS = [(2, 5), (3, 6), (5, 1), (6, 7), (7, 3), (1, 8), (4, 10), (8, 9), (9, 4), (10, 2)]
LABELS = [1] * 5 + [0] * 5


def noisy(L, h=2, flipped=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((L, h))
    return X, (X < 0.7).all(axis=1) ^ (rng.random(L) < flipped)


def covers_of(rules, y):
    return [frozenset(np.flatnonzero(errors ^ y).tolist()) for errors in rules.to_numpy().T]


@given(naive_rules.samples([1, 2, 3, 6, 9, 14]))
@settings(max_examples=150)
def test_each_cover_appears_once_with_its_connections_and_its_name(sample):
    X, signs, y = sample
    rules = families.conjunctions(X, y, signs=signs)
    found = covers_of(rules, y)
    assert len(set(found)) == len(found) <= rules.growth(len(y))
    assert set(found) == naive_rules.covers(X, signs)
    vectors = [naive_rules.counted(cover, y)["errors"] for cover in found]
    graph = dscomb.sc_graph(rules)
    columns = (graph[name].values.tolist() for name in ("errors", "up", "down", "inferiority"))
    assert list(zip(*columns, strict=True)) == [
        (len(a), *naive.connections(vectors, a)) for a in vectors
    ]
    named = X.add_prefix("x")
    for at in {len(found) // 2, len(found) - 1} - {0}:
        assert set(named.query(rules.classifiers[at]).index) == found[at]


def test_the_figure_of_the_paper():
    rules = families.conjunctions(POINTS, LABELS)
    graph = dscomb.sc_graph(rules)
    assert np.bincount(graph.errors).tolist() == [1, 4, 8, 10, 9, 6, 1]
    assert (graph.up.sum(), graph.inferiority.sum()) == (66, 122)
    eps = [Fraction(n, 5) for n in (1, 2, 3)]
    assert 252 * dscomb.exact(rules, eps=eps).Q.values.ravel() == pytest.approx([246, 209, 135])
    sums = 252 * 10 ** rule_bound(rules, eps=eps).log10_Q.squeeze()
    assert sums.sel(counted="errors").values == pytest.approx([373, 303, 163])
    assert sums.sel(counted="negatives").values == pytest.approx([268, 173, 51])


@given(naive_rules.samples([2, 3, 5, 8, 9], 3), st.data())
@settings(max_examples=60)
def test_the_bounds_for_each_kind_are_their_formulas_and_hold(sample, data):
    X, signs, y = sample
    L, family = len(y), naive_rules.covers(X, signs)
    l, eta = data.draw(st.integers(1, L - 1)), [0.1, 0.5]
    eps = sorted({Fraction(a, L - l) - Fraction(b, l) for a in range(L - l + 1) for b in range(l)})
    rules = families.conjunctions(X, y, signs=signs)
    result = rule_bound(rules, method=["sc", "rival"], train_size=l, eps=eps, eta=eta, tolerance=0)
    for kind in KINDS:
        sc, rival = (result.sel(counted=kind, approach=name).squeeze() for name in ("sc", "rival"))
        law = naive_rules.sc_law(family, y, l, kind)
        for name, expected in naive.measures(law, eps, eta).items():
            if name not in ("R", "CCV"):
                np.testing.assert_allclose(sc[name], np.array(expected, float), atol=1e-11)
        truth = naive_rules.true_law(family, y, l, kind)
        assert all(rival.Q.values >= [float(naive.tail(truth, 0, e)) for e in eps])
        assert all(rival.log10_Q <= sc.log10_Q)


def test_a_rivals_chance_holds_for_every_small_table():
    for N in range(2, 15):
        for own, theirs in ((a, b) for a in range(N + 1) for b in range(N + 1 - a)):
            spread = closed_gaps._spread(N, own, theirs)
            for t in range(1, N) if spread else ():
                i, j = np.mgrid[: own + 1, : theirs + 1].reshape(2, -1)
                ways = [
                    math.comb(own, a)
                    * math.comb(theirs, b)
                    * math.comb(N - own - theirs, t - a - b)
                    if a + b <= t
                    else 0
                    for a, b in zip(i, j, strict=True)
                ]
                shortfalls = (own - theirs) * t / N - (i - j)
                for tilt in (0.3, 1, 3):
                    moment = np.dot(ways, np.exp(tilt * shortfalls)) / math.comb(N, t)
                    assert moment <= math.exp(tilt**2 * spread / 8) * (1 + 1e-12)


def sampled_gaps(rules, y, l):
    errors, rng = rules.to_numpy(), np.random.default_rng(0)
    masks = rng.permuted(np.tile(np.arange(len(y)) < l, (3000, 1)), axis=1)
    picks = (masks @ errors.astype(np.float32) * 2 * len(y) - errors.sum(axis=0)).argmin(axis=1)
    wrong = errors.T[picks]
    covered, signs = wrong ^ y, np.where(masks, -1 / l, 1 / (len(y) - l))
    return [(each * signs).sum(axis=1) for each in (wrong, ~(covered & y), covered & ~y)]


def test_the_rival_is_tighter_and_still_above_the_sampled_truth():
    X, y = noisy(150)
    rules, eps = families.conjunctions(X, y, bins=12), np.linspace(0.001, 0.2, 12)
    result = rule_bound(rules, method=["sc", "rival"], train_size=100, eps=eps).squeeze()
    for kind, gaps in zip(KINDS, sampled_gaps(rules, y, 100), strict=True):
        sc, rival = result.sel(counted=kind).Q.values
        assert all(rival >= 0.8 * (gaps[:, None] >= eps).mean(axis=0) - 1e-3)
        assert rival[-3] < sc[-3]
    assert result.mass[1, 0] < result.mass[0, 0] / 2


def test_early_stopping_adds_a_remainder_and_a_truncated_sum_is_a_heuristic():
    X, y = noisy(600)
    rules, eps = families.conjunctions(X, y, bins=40), [0, 0.02, 0.05, 0.3]
    whole = dscomb.bound(rules, eps=eps, by_layer=True).squeeze()
    stopped = rule_bound(rules, eps=eps, tolerance=1e-7).sel(counted="errors").squeeze()
    assert stopped.kind == "upper bound"
    assert stopped.last_layer < 0.7 * whole.layer.max()
    assert 0 < stopped.remainder <= 1e-7
    summed = whole.layer_Q.sel(layer=slice(stopped.last_layer.item())).sum("layer").values
    assert all(summed <= 10**stopped.log10_Q.values)
    assert 10**stopped.log10_Q.values == pytest.approx(summed, abs=1e-7)
    assert stopped.Q[-1] >= stopped.remainder
    low = rule_bound(rules, eps=eps, layers=5).sel(counted="errors").squeeze()
    assert (low.kind, low.last_layer) == ("heuristic", whole.layer.min() + 4)
    summed = whole.layer_Q.sel(layer=slice(low.last_layer.item())).sum("layer").values
    assert 10**low.log10_Q.values == pytest.approx(summed, abs=1e-12)


def test_the_remainder_is_the_sum_of_each_rules_chance_against_the_best():
    X, y = noisy(80)
    rules = families.conjunctions(X, y, bins=6)
    errors = rules.to_numpy()
    best, truth = errors[:, errors.sum(axis=0).argmin()], np.zeros(81)
    for a in errors.T[1:]:
        own, theirs = int((a & ~best).sum()), int((best & ~a).sum())
        i, j = np.nonzero(np.triu(np.ones((own + 1, theirs + 1))))
        law = multivariate_hypergeom([own, theirs, 80 - own - theirs], 40)
        truth[a.sum()] += law.pmf(np.column_stack([i, j, 40 - i - j])[i + j <= 40]).sum()
    for layers in (1, 5, 15):
        result = rule_bound(rules, layers=layers)
        left_out = truth[best.sum() + layers :].sum()
        assert 0 < left_out <= result.remainder.min() - 1


def test_too_few_rows_in_a_table_only_raise_the_bound(monkeypatch):
    rules, eps = families.conjunctions(*noisy(101), bins=8), np.linspace(0, 0.3, 50)
    fine = rule_bound(rules, eps=eps, eta=0.1)
    monkeypatch.setattr(gap_law, "_MOST_CELLS", 500)
    coarse = rule_bound(rules, eps=eps, eta=0.1)
    assert (coarse.log10_Q >= fine.log10_Q - 1e-12).all()
    assert 0 < (coarse.epsilon - fine.epsilon).max() < 0.04 / 8


@pytest.mark.parametrize(("L", "h", "bins"), [(200, 2, None), (40, 3, None), (3000, 3, 6)])
def test_every_method_gives_what_it_gives_on_the_cells(L, h, bins, monkeypatch, tmp_path):
    monkeypatch.setattr(_conjunctions, "_CHUNK_FLIPS", 5000)
    monkeypatch.setattr(rule_sets, "_SLICE_RULES", 700)
    monkeypatch.setattr(rule_sets, "_WALK_STEPS", L**2)
    rules = families.conjunctions(*noisy(L, h), bins=bins)
    cells = ErrorMatrix.from_errors(rules.to_numpy(), rules.name)
    assert bool(rules.bits.flip_chunks) == (h == 2)
    options = {"methods": ["mc", "vc", "uc", "sc", "sokolov"], "partitions": 200, "draws": 1}
    xr.testing.assert_allclose(
        dscomb.compare(rules.rechunk(999), **options), dscomb.compare(cells, **options), rtol=1e-11
    )
    rules.to_zarr(tmp_path / "rules.zarr")
    stored = dscomb.open_zarr(tmp_path / "rules.zarr")
    assert np.array_equal(stored.to_numpy(), cells.to_numpy())
    assert stored.classifiers.equals(pickle.loads(pickle.dumps(rules)).classifiers)


def test_a_cluster_gives_the_same_bounds(cluster, monkeypatch):
    monkeypatch.setattr(rule_sets, "_SLICE_RULES", 700)

    def run():
        rules = families.conjunctions(*noisy(100))
        return rule_bound(rules), dscomb.bound(rules), dscomb.estimate(rules, partitions=100)

    with Client(cluster):
        remote = run()
    for found, expected in zip(remote, run(), strict=True):
        xr.testing.assert_identical(found, expected)


@pytest.mark.parametrize("flipped", [0, 0.2])
def test_one_long_chain_is_the_stumps_by_the_quicker_way(flipped):
    X, y = noisy(20_000, 1, flipped)
    rules, stumps = families.conjunctions(X, y, name="a"), families.stumps(-X, y, False, name="a")
    assert (rules.own_law.census() is None) == (flipped == 0)
    xr.testing.assert_allclose(dscomb.bound(rules), dscomb.bound(stumps), rtol=1e-12)


def test_text_columns_classes_and_bins():
    X = pd.DataFrame({"town": ["b", "a", None, "b"], "age": pd.array([5, 7, 1, None])})
    rules = families.conjunctions(X, ["x", "y", "z", "x"], "x")
    assert rules.classifiers[2] == "town == b and age <= 5.0"
    assert rules.to_numpy().sum(axis=0).tolist() == [2, 3, 1]
    assert families.conjunctions([[2**60], [2**60 + 1], [1]], [0, 1, 1]).shape == (3, 4)
    assert families.conjunctions(X[["town"]], [0, 0, 0, 0]).shape == (4, 3)
    x = np.array([0] * 6 + [1, 2, 3, 4, 5, 6])[:, None]
    for sign, thresholds in [("<=", [0, 3, 6]), (">=", [4, 1, 0])]:
        names = families.conjunctions(x, x[:, 0] > 2, signs=sign, bins=3).classifiers
        assert list(names) == ["never", *(f"x0 {sign} {t}" for t in thresholds)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: families.conjunctions(POINTS, ["a", "b"] * 5), "`positive` is 1.*'a', 'b'"),
        (lambda: families.conjunctions(POINTS, LABELS, signs="<"), "`signs` must be among"),
        (lambda: families.conjunctions(POINTS, LABELS, signs=["<="]), "1 entries.*2 columns"),
        (lambda: families.conjunctions(POINTS, LABELS, signs={"a": ">="}), "'a'.*no column"),
        (lambda: families.conjunctions([["a"]], [1], signs="<="), "Column 0 is not numeric"),
        (lambda: families.conjunctions([[1], [2, 3]], [1, 0]), "`X`"),
        (lambda: families.conjunctions(POINTS, LABELS, bins=1), "`bins` must be at least 2"),
        (lambda: families.conjunctions(np.eye(70), np.arange(70) % 2), "limit of 62"),
        (lambda: families.conjunctions(*noisy(100_000)), "too many.*`bins`"),
        (
            lambda: families.conjunctions([[i] for i in range(20)] + [["?"]], [1] * 21),
            "row 20, column 0 is '\\?'",
        ),
        (lambda: rule_bound(families.stumps(POINTS, LABELS)), "families.conjunctions"),
        (lambda: rule_bound(families.conjunctions(POINTS, LABELS), layers=0), "`layers`"),
        (lambda: rule_bound(families.conjunctions(POINTS, LABELS), method="vc"), "`method`"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()

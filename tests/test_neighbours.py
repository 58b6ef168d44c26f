import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from exact_checks import golden, near
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from dscomb import isotonic_ccv, knn_ccv
from dscomb.kernels.bits import pack
from dscomb.methods import neighbours
from dscomb.methods.isotonic import reference_bound

RULES = ["random", "index", "pessimistic", "optimistic"]


@st.composite
def samples(draw, n_classes, most=9):
    L = draw(st.integers(2, most))
    d = draw(st.integers(1, 3))
    side = draw(st.sampled_from([2, 3, 40]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return (
        rng.integers(side, size=(L, d)),
        rng.integers(draw(n_classes), size=L),
        draw(st.integers(1, L - 1)),
    )


def vote_loss(votes, label):
    counts = Counter(votes)
    winners = [c for c in counts if counts[c] == max(counts.values())]
    return 1 - Fraction(label in winners, len(winners))


def naive_knn(distances, y, K, l, rule, usable):
    losses = []
    for train in itertools.combinations(range(len(y)), l):
        for i in set(range(len(y))) - set(train):

            def key(j, i=i):
                is_late = {"pessimistic": y[j] == y[i], "optimistic": y[j] != y[i]}.get(rule, 0)
                return distances[i, j], is_late, j * (rule != "random")

            ranked = sorted(set(train) & set(usable), key=key)
            if len(ranked) < K:
                losses.append(1)
                continue
            near = [j for j in ranked if key(j) < key(ranked[K - 1])]
            tied = [j for j in ranked if key(j) == key(ranked[K - 1])]
            votes = [y[[*near, *more]] for more in itertools.combinations(tied, K - len(near))]
            losses.append(sum(vote_loss(each, y[i]) for each in votes) / len(votes))
    return Fraction(sum(losses), len(losses))


@pytest.mark.parametrize("case", golden("exact-algorithms", "knn"), ids=lambda case: case["id"])
def test_reference_values(case):
    for rule, ccv in case["expect"].items():
        result = knn_ccv(
            case["points"],
            list(case["y"]),
            case["K"],
            case["l"],
            ties=rule,
            prototypes=case["prototypes"],
        )
        assert (result.CCV.item(), result.kind.item(), result.lost_mass.item()) == (
            near(ccv),
            "exact",
            0,
        )


@settings(max_examples=120)
@given(samples(st.integers(1, 5)), st.sampled_from(RULES), st.booleans(), st.data())
def test_votes_equal_enumeration(sample, rule, is_given, data):
    X, y, l = sample
    Ks = data.draw(st.lists(st.integers(1, l), min_size=1, max_size=3, unique=True))
    usable = data.draw(st.none() | st.lists(st.integers(0, len(y) - 1), min_size=1))
    distances = cdist(X, X, "sqeuclidean") * (1 + is_given * np.tri(len(y)))
    given = {"X": distances, "metric": "precomputed"} if is_given else {"X": X}
    result = knn_ccv(
        y=y, n_neighbors=Ks, train_size=l, ties=rule, prototypes=usable, n_ranks=1, **given
    )
    for K in Ks:
        expected = naive_knn(distances, y, K, l, rule, usable or range(len(y)))
        assert result.CCV.sel(n_neighbors=K).item() == near(expected)


def ranked_errors(X, y, rule):
    distances, wrong = cdist(X, X, "sqeuclidean"), y[:, None] != y
    np.fill_diagonal(distances, np.inf)
    if rule == "random":
        wrong = np.array(
            [
                pd.Series(w).groupby(d).transform("mean")
                for w, d in zip(wrong, distances, strict=True)
            ]
        )
    late = {"pessimistic": -1, "optimistic": 1}.get(rule, 0) * wrong
    return np.take_along_axis(wrong, np.lexsort([late, distances]), axis=1)[:, :-1]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("d", "side"), [(1, 2), (1, 10**6), (2, 12), (10, 2)])
def test_long_groups_of_ties_are_taken_whole(rule, d, side, monkeypatch):
    monkeypatch.setattr(neighbours, "_LEAST_QUERIES", 200)
    rng = np.random.default_rng(0)
    X, y = rng.integers(side, size=(700, d)), rng.integers(3, size=700)
    profile, result = ranked_errors(X, y, rule).mean(axis=0), knn_ccv(X, y, ties=rule)
    chances = [350 / 699]
    for r in range(1, 350):
        chances.append(chances[-1] * (350 - r) / (699 - r))
    assert 0 < result.lost_mass.item() <= 1e-12
    assert result.CCV.item() == pytest.approx(profile[:350] @ chances, abs=1e-12)
    np.testing.assert_allclose(result.profile[0], profile[: result.sizes["rank"]], rtol=1e-12)


def test_scale_and_offset_change_no_tie():
    rng = np.random.default_rng(0)
    X, y = rng.integers(9, size=(200, 3)), rng.integers(2, size=200)
    expected = knn_ccv(X, y, [1, 4]).CCV
    for moved in (X / 10, X / 10 + 1000, X + 2.0**50, X[::-1]):
        np.testing.assert_allclose(
            knn_ccv(moved, y[::-1] if moved.base is X else y, [1, 4]).CCV, expected, rtol=1e-12
        )
    near, far = (knn_ccv(X + gap * (np.arange(200)[:, None] % 2), y).CCV for gap in (1e3, 1e12))
    np.testing.assert_allclose(near, far, rtol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_leaving_one_out_equals_scikit_learn(metric):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 4))
    y = np.where(X[:, 0] + rng.normal(size=40) > 0, "yes", "no")
    result = knn_ccv(pd.DataFrame(X), y, 5, 39, metric=metric)
    scores = cross_val_score(KNeighborsClassifier(5, metric=metric), X, y, cv=LeaveOneOut())
    assert result.CCV.item() == pytest.approx(1 - scores.mean())


def test_many_votes_and_classes_agree_with_monte_carlo():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(900, 2))
    y = np.digitize(X[:, 0] + rng.normal(size=900) / 2, [-1, -0.3, 0.3, 1])
    order, Ks, losses = cdist(X, X).argsort(axis=1), [2, 9, 20], []
    for _ in range(100):
        train = rng.permutation(900) < 300
        voters = order[~train][train[order[~train]]].reshape(600, 300)
        counts = np.eye(5)[y[voters[:, :20]]].cumsum(axis=1)[:, np.subtract(Ks, 1)]
        wins = counts == counts.max(axis=2, keepdims=True)
        losses.append(
            1 - (wins / wins.sum(axis=2, keepdims=True))[np.arange(600), :, y[~train]].mean(axis=0)
        )
    gaps = knn_ccv(X, y, Ks, 300).CCV.values.ravel() - np.mean(losses, axis=0)
    assert np.all(np.abs(gaps) < 4 * np.std(losses, axis=0) / 10)
    assert knn_ccv(np.zeros((4000, 1)), np.arange(4000) % 2, 500).CCV.item() == pytest.approx(
        0.5, abs=0.004
    )


def test_a_cluster_gives_the_same(cluster):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5900, 2)), rng.integers(2, size=5900)
    X += y[:, None] * 3
    expected = knn_ccv(X, y, [1, 3]), isotonic_ccv(X, y)
    with Client(cluster):
        xr.testing.assert_allclose(knn_ccv(X, y, [1, 3]), expected[0], rtol=1e-13)
        xr.testing.assert_identical(isotonic_ccv(X, y), expected[1])


def below(X):
    return (X[:, None] <= X[None]).all(axis=2)


def wedges_of(X, y):
    return (
        np.where(y[:, None], below(X).T, below(X)) & (y[:, None] == y) & ~np.eye(len(y), dtype=bool)
    )


def monotone_errors(X, y):
    every = np.array(list(itertools.product([False, True], repeat=len(y))))
    return every[~(every[:, :, None] & ~every[:, None] & below(X)).any(axis=(1, 2))] != y


@pytest.mark.parametrize(
    "case", golden("exact-algorithms", "isotonic"), ids=lambda case: case["id"]
)
def test_monotone_reference_values(case):
    X, y, expected = np.array(case["points"]), np.array(list(case["y"])) == "1", case["expect"]
    result = isotonic_ccv(X, y, case["l"]).squeeze("dataset")
    ccv = result.CCV.to_series()
    assert result.fewest_errors == expected["m0"]
    np.testing.assert_allclose(result.profile, np.bincount(expected["wedges"]) / len(y))
    assert ccv["profile"] == near(expected["profile_bound"])
    assert Fraction(expected["ccv"]) <= ccv["reference"] <= ccv["profile"]
    reference = np.isin(np.arange(len(y)), case["reference_errors"])
    assert reference_bound(pack(wedges_of(X, y)), reference, case["l"]) == near(
        expected["reference_bound"]
    )
    assert ccv.get("exact") == (near(expected["ccv"]) if X.shape[1] == 1 else None)


@settings(max_examples=100)
@given(samples(st.just(2), 8))
def test_monotone_classifiers_against_enumeration(sample):
    X, y, l = sample
    result, errors, L = isotonic_ccv(X, y, l).squeeze("dataset"), monotone_errors(X, y), len(y)
    ccv, trains = result.CCV.to_series(), list(map(list, itertools.combinations(range(L), l)))
    picks = [
        max(zip(-errors[:, train].sum(axis=1), errors.sum(axis=1), strict=True)) for train in trains
    ]
    truth = np.mean([m + minus_s for minus_s, m in picks]) / (L - l)
    assert result.fewest_errors == errors.sum(axis=1).min()
    assert truth - 1e-13 <= ccv["reference"] <= ccv["profile"] <= 1
    if X.shape[1] == 1:
        assert ccv["exact"] == pytest.approx(truth)
    best = errors[errors.sum(axis=1) == result.fewest_errors.item()]
    assert any(
        ccv["reference"] == pytest.approx(reference_bound(pack(wedges_of(X, y)), each, l))
        for each in best
    )
    gaps = np.square(np.maximum((X[None] - X[:, None]) * (2 * y - 1)[:, None], 0)).sum(axis=2)
    assert ccv["nearest"] == near(naive_knn(2 * gaps + y, y, 1, l, "index", range(L)))
    assert result.kind.values.tolist() == ["upper bound"] * 2 + ["exact"] * (len(ccv) - 2)


def test_monotone_classifiers_past_one_block_of_objects():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 2)).round(1)
    y = X.sum(axis=1) + rng.normal(size=1500) / 3 > 0
    result = isotonic_ccv(X, y)
    np.testing.assert_allclose(result.profile[0], np.bincount(wedges_of(X, y).sum(axis=1)) / 1500)
    line, flat = (isotonic_ccv(X[:, columns], y, max_seconds=1e-9) for columns in ([0], [0, 0]))
    assert line.fewest_errors == flat.fewest_errors > result.fewest_errors
    assert "beyond reach" in line.left_out
    assert line.approach.values.tolist() == ["profile", "reference", "nearest"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: knn_ccv(X, y, 4), "`n_neighbors` <= `train_size` must hold, but 4 > 3"),
        (lambda X, y: knn_ccv(X, y, [1, 0]), "`n_neighbors` must be at least 1"),
        (lambda X, y: knn_ccv(X, y, []), "`n_neighbors` is empty"),
        (lambda X, y: knn_ccv(X, y, 1.5), "whole number"),
        (lambda X, y: knn_ccv(X, y, ties="first"), "`ties` must be among"),
        (lambda X, y: knn_ccv(X, y, metric="nope"), "'metric'"),
        (lambda X, y: knn_ccv(X, y, metric="precomputed"), "must be square"),
        (lambda X, y: knn_ccv(X, y, prototypes=[6]), "must select among 6"),
        (lambda X, y: knn_ccv(X, y, prototypes=y > 1), "one object at least"),
        (lambda X, y: knn_ccv(X, y[1:]), "one label for each object"),
        (lambda X, y: knn_ccv(X, y, train_size=6), "train_size"),
        (lambda X, y: knn_ccv(np.where(X == 3, np.nan, X), y), "row 1, column 1 is missing"),
        (lambda X, y: knn_ccv(np.where(X == 3, np.inf, X), y), "row 1, column 1 is inf"),
        (lambda X, y: isotonic_ccv(X.astype(str), y), "need a number"),
        (lambda X, y: isotonic_ccv(X, X[:, 0]), "two classes, but there are 6"),
        (lambda X, y: isotonic_ccv(np.zeros((10**6, 1)), y), "above the limit of 131,072"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.arange(12).reshape(6, 2), np.arange(6) % 2)

import naive
import numpy as np
import pandas as pd
import pytest
from exact_checks import golden, near
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from dscomb import families, knn_ccv
from dscomb.learners import OverfittingTreeClassifier, PrototypeClassifier


@parametrize_with_checks([PrototypeClassifier(), OverfittingTreeClassifier()])
def test_the_contract_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "case", golden("exact-algorithms", "prototypes"), ids=lambda case: case["id"]
)
def test_reference_removals(case):
    model = PrototypeClassifier(train_size=case["l"]).fit(case["points"], list(case["y"]))
    assert model.removal_order_[:-1].tolist() == case["expect"]["removed"]
    assert model.criterion_path_.tolist() == list(map(near, case["expect"]["ccv"]))


@pytest.mark.parametrize("side", [4, 10**6])
def test_each_removal_is_the_best_one_though_lists_run_short(side):
    rng = np.random.default_rng(0)
    X = rng.integers(side, size=(400, 2))
    y = np.digitize(X[:, 0] / side + rng.normal(size=400) / 10, [0.3, 0.6])
    model = PrototypeClassifier().fit(X, y)
    order, path = model.removal_order_, model.criterion_path_

    def ccv(kept):
        return knn_ccv(X, y, train_size=0.9, ties="index", prototypes=kept).CCV.item()

    for n in (0, 50, 200, 330, 385, 399):
        assert path[n] == pytest.approx(ccv(order[n:]), abs=1e-9)
    for n, tried in [(150, range(0, 250, 25)), (385, range(15))]:
        assert min(ccv(np.delete(order[n:], i)) for i in tried) == pytest.approx(
            path[n + 1], abs=1e-9
        )
    n_removed = 400 - len(model.support_)
    assert path[n_removed] <= path.min() + 1e-4 < path[n_removed + 1 :].min()


def test_prototypes_drop_noise_and_their_criterion_is_no_error_estimate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4300, 2))
    noisy, random = (X[:, 0] > 0) ^ (rng.random(4300) < 0.15), rng.random(4300) < 0.5
    model, plain = (
        each.fit(X[:300], noisy[:300]) for each in (PrototypeClassifier(), KNeighborsClassifier(1))
    )
    assert model.score(X[300:], noisy[300:]) > plain.score(X[300:], noisy[300:]) + 0.04
    model.fit(X[:300], random[:300])
    assert model.criterion_path_.min() < 0.35 < 0.47 < 1 - model.score(X[300:], random[300:])


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from(["ccv", "error+eof"]))
def test_the_root_has_the_least_score_by_enumeration(seed, criterion):
    rng = np.random.default_rng(seed)
    X, y = np.column_stack([rng.permutation(9) % n for n in (2, 3, 5, 9)]), rng.permutation(9) < 4
    scores = []
    for x in X.T:
        chains = [families.stumps(x[:, None], labels, False).to_numpy() for labels in (~y, y)]
        cells = min(chains, key=lambda cells: (cells.sum(axis=0).min(), cells.sum()))
        law = naive.exact_law(cells, 4, "pessimistic")
        rate = cells.mean(axis=0).min()
        scores.append(
            float(naive.top_mean(law, 1)) if criterion == "ccv" else rate + naive.top_mean(law, 0)
        )
    tree = OverfittingTreeClassifier(criterion=criterion, max_depth=1).fit(X, y)
    x = X[:, tree.feature_[0]]
    assert scores[tree.feature_[0]] == pytest.approx(min(scores))
    stumps = families.stumps(x[:, None], y).to_numpy()
    assert 1 - tree.score(X, y) == pytest.approx(stumps.mean(axis=0).min())


def test_large_nodes_split_as_gini_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4)).astype(np.float32)
    y = np.digitize(X[:, 0] + X[:, 1] + rng.normal(size=900), [-1, 1])
    own = OverfittingTreeClassifier(max_depth=3, max_exact_samples=0).fit(X, y)
    np.testing.assert_allclose(
        own.predict_proba(X), DecisionTreeClassifier(max_depth=3).fit(X, y).predict_proba(X)
    )


def test_the_tree_names_its_features_and_parts_neighbouring_floats():
    X = pd.DataFrame({"same": 1, "close": [1.0, np.nextafter(1, 2)] * 4})
    tree = OverfittingTreeClassifier().fit(X, ["a", "b"] * 4)
    assert tree.predict(X).tolist() == ["a", "b"] * 4
    assert tree.to_text().splitlines() == [
        "close <= 1",
        "  a (4 of 4)",
        "close > 1",
        "  b (4 of 4)",
    ]


@pytest.mark.parametrize(
    "model",
    [
        PrototypeClassifier(slack=-1),
        PrototypeClassifier(train_size=1.0),
        PrototypeClassifier(metric="precomputed"),
        OverfittingTreeClassifier(criterion="gini"),
        OverfittingTreeClassifier(max_depth=0),
        OverfittingTreeClassifier(min_samples_split=1),
    ],
    ids=str,
)
def test_bad_parameters_are_named(model):
    with pytest.raises(ValueError, match=str(model).partition("(")[2].partition("=")[0]):
        model.fit(np.eye(4), [0, 1, 0, 1])

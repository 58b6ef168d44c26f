import contextlib
from collections import Counter
from fractions import Fraction

import naive
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_linear import gaussians
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from dscomb import Partitions, estimate_refit, plot
from dscomb.readers.estimators import read_estimator

X, y = gaussians(41, 3)
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)


@pytest.mark.parametrize(
    "drawn", [Partitions.random(41, 0.3, 20, seed=4), Partitions.from_cv(KFold(4), X)]
)
def test_the_law_of_plain_refits(drawn):
    masses = Counter()
    for train in drawn.to_numpy():
        wrong = TREE.fit(X[train], y[train]).predict(X) != y
        counts = (int(each.sum()) for each in (train, wrong, wrong[train]))
        masses[naive.outcome(41, *counts)] += Fraction(1, len(drawn))
    eps, eta = naive.thresholds(masses), [0.13, 0.62]
    result = estimate_refit(TREE, X, y, partitions=drawn, eps=eps, eta=eta)
    naive.assert_measures(result, masses, eps, eta)
    assert result.kind.item() == "estimate"
    assert result.EOF_low < result.EOF < result.EOF_high


FRAME = pd.DataFrame({"word": np.where(X[:, 0] > 1, "a", "b"), "x": X[:, 1]}, np.arange(41) * 2)
ENCODED = make_column_transformer((OneHotEncoder(), ["word"]), remainder="passthrough")


@pytest.mark.parametrize(
    ("model", "features", "labels", "params"),
    [
        (make_pipeline(ENCODED, LogisticRegression()), FRAME, np.where(y, "p", "n"), {}),
        (SVC(kernel="precomputed"), X @ X.T, y, {}),
        (TREE, sparse.coo_matrix(X), np.arange(41) % 3, {"sample_weight": np.arange(41.0)}),
        (TREE, X.tolist(), y.tolist(), {}),
    ],
)
def test_inputs_of_scikit_learn(model, features, labels, params):
    masks = Partitions.random(41, count=5).to_numpy()
    cv = [(np.flatnonzero(train), np.flatnonzero(~train)) for train in masks]
    scores = cross_validate(model, features, labels, cv=cv, params=params)["test_score"]
    result = estimate_refit(model, features, labels, partitions=5, params=params)
    assert result.CCV.item() == pytest.approx(1 - scores.mean())


def test_each_estimator_has_its_colour_in_a_plot():
    result = estimate_refit(dict.fromkeys("abc", TREE), X, y, partitions=9)
    assert len({line.get_color() for line in plot(result, "Q").axes[0].lines}) == 3


def test_groups_stay_together():
    twice, labels, groups = np.tile(X, (2, 1)), np.tile(y, 2), np.tile(np.arange(41), 2)
    leaky, apart = (
        estimate_refit(ExtraTreeClassifier(), twice, labels, partitions=30, groups=given)
        for given in (None, groups)
    )
    assert apart.partitioned.item() == "by group"
    assert apart.CCV_low > leaky.CCV_high


def test_unseeded_models_give_one_result_on_any_scheduler(cluster):
    models = {"extra": make_pipeline(ExtraTreeClassifier()), "plain": TREE}
    here = estimate_refit(models, X, y, partitions=24)
    with Client(cluster):
        xr.testing.assert_identical(estimate_refit(models, X, y, partitions=24), here)
    assert models["extra"][0].random_state is None
    assert not here.equals(estimate_refit(models, X, y, partitions=24, seed=1))


@pytest.mark.parametrize(
    ("model", "labels", "options", "message"),
    [
        (LinearRegression(), y, {}, "must be a scikit-learn classifier"),
        (LogisticRegression, y, {}, "must be a scikit-learn classifier"),
        (TREE, y[:-1], {}, "inconsistent numbers"),
        (TREE, np.where(y, 1, np.nan), {}, "label of object 0 is missing"),
        (TREE, y, {"partitions": 10**7}, "above the limit"),
        (TREE, y, {"partitions": Partitions.random(9)}, "splits 9 objects"),
        (LogisticRegression(), np.arange(41) == 0, {}, r"on partition \d+.*Partitions.stratified"),
    ],
)
def test_refusals(model, labels, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_refit(model, X, labels, **options)


@settings(max_examples=50)
@given(st.lists(st.sampled_from([*"(),='[]{}*-1\0", "SVC", "C=", "open(", "None"]), max_size=6))
def test_any_text_gives_a_classifier_or_a_plain_error(pieces):
    for text in ("".join(pieces), f"SVC({''.join(pieces)})"):
        with contextlib.suppress(ValueError):
            assert is_classifier(read_estimator(text))

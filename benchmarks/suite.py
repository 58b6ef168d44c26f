"""The matrices on which the bounds' tightness is measured."""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import workloads
from sklearn import datasets
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from dscomb import ErrorMatrix, families, read_table

Cases = Iterator[tuple[str, ErrorMatrix]]

_CONJUNCTIONS = {
    "liver": ["sgpt", "gammagt"],
    "heart": ["thalach", "oldpeak"],
    "australian": ["A3", "A7"],
}
_GRIDS = {
    "SVM": (SVC(), {"C": np.logspace(-1, 3, 9), "gamma": np.logspace(-4, 0, 9)}),
    "neighbours": (
        KNeighborsClassifier(),
        {"n_neighbors": range(1, 31), "weights": ["uniform", "distance"], "p": [1, 2]},
    ),
    "tree": (
        DecisionTreeClassifier(random_state=0),
        {
            "max_depth": range(1, 11),
            "min_samples_leaf": [1, 2, 5, 10, 20],
            "criterion": ["gini", "entropy"],
        },
    ),
    "logistic": (LogisticRegression(), {"C": np.logspace(-4, 3, 50)}),
    "forest": (
        RandomForestClassifier(20, random_state=0),
        {"max_depth": [2, 4, 6, 8, None], "max_features": [0.1, 0.2, 0.4, 0.8]},
    ),
}


def _name(path: Path) -> str:
    return path.name.split(".")[0]


def _uci(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Nominal columns become indicators, and a missing value becomes the median."""
    table = pd.read_csv(path)
    X = pd.get_dummies(table.drop(columns="label"), dtype=float)
    return X.fillna(X.median()), table["label"]


def leaderboards(data: Path) -> Cases:
    for path in sorted(data.glob("matrices/*.csv*")):
        yield _name(path), read_table(path, values="correct")


def stumps(data: Path) -> Cases:
    for path in sorted(data.glob("uci/*.csv*")):
        yield f"stumps, {_name(path)}", families.stumps(*_uci(path))


def _conjunctions(X: np.ndarray, y: np.ndarray) -> ErrorMatrix:
    """All [x <= t] and [x' <= t'], with each feature turned so that small values favour y = 1."""
    X = X * -np.sign(np.corrcoef(X.T, y)[-1, :-1])
    first, second = (x[:, None] <= np.unique(x) for x in X.T)
    covers = (first[:, :, None] & second[:, None, :]).reshape(len(y), -1)
    return ErrorMatrix.from_predictions(covers, y == 1)


def conjunctions(data: Path) -> Cases:
    for name, columns in _CONJUNCTIONS.items():
        X, y = _uci(data / "uci" / f"{name}.csv")
        yield f"conjunctions, {name}", _conjunctions(X[columns].to_numpy(), y.to_numpy())
    for L in (100, 300):
        rng = np.random.default_rng(L)
        X = rng.random((L, 2))
        y = (X < 0.7).all(axis=1) ^ (rng.random(L) < 0.1)
        yield f"conjunctions, 10% noise, L = {L}", _conjunctions(X, y)


def thresholds(_: Path) -> Cases:
    for L in (200, 500, 1000, 2000):
        yield f"noisy threshold, L = {L:,}", workloads.stumps(L, 1)


def tuning_grids(_: Path) -> Cases:
    """Cross-validated predictions of each setting."""
    samples = {"breast cancer": datasets.load_breast_cancer, "digits": datasets.load_digits}
    for (sample, load), (name, (model, grid)) in itertools.product(samples.items(), _GRIDS.items()):
        X, y = load(return_X_y=True)
        with warnings.catch_warnings(action="ignore"):
            found = [
                cross_val_predict(model.set_params(**setting), scale(X), y, cv=3)
                for setting in ParameterGrid(grid)
            ]
        yield f"{name} grid, {sample}", ErrorMatrix.from_predictions(np.transpose(found), y)


def _dense_grids() -> Cases:
    X, y = datasets.make_classification(1300, n_informative=6, flip_y=0.1, random_state=0)
    (X, X_test), (y, y_test) = np.split(scale(X), [300]), np.split(y, [300])
    found = [
        KNeighborsClassifier(n, p=p).fit(X, y).predict(X_test)
        for p in (1, 2)
        for n in range(1, 101)
    ]
    yield "neighbours, every k to 100", ErrorMatrix.from_predictions(np.transpose(found), y_test)
    found = []
    for rate, depth in itertools.product((0.03, 0.1, 0.3), (1, 2, 3)):
        model = GradientBoostingClassifier(learning_rate=rate, max_depth=depth, random_state=0)
        found += list(model.fit(X, y).staged_predict(X_test))[::2]
    yield "boosting, every other round", ErrorMatrix.from_predictions(np.transpose(found), y_test)


def hard_cases() -> Cases:
    """Those on which the rival bound is loosest, or slowest."""
    yield from _dense_grids()
    for L, D in [(10_000, 300), (2000, 5000)]:
        errors = ErrorMatrix.from_errors(workloads.tuned_models(L, D))
        yield "random search over ridge classifiers", errors
    yield "independent errors", workloads.noisy_matrix(1000, 20_000)
    X, y = workloads.features(50_000, 4)
    yield "stumps, three equal features", families.stumps(X[:, :3], X.sum(axis=1) > 0)
    yield "stumps, random labels", families.stumps(X[:20_000, 1:2], y[:20_000])
    yield "stumps, random labels, 30 features", workloads.stumps(3000, 30, blur=1e6)


GROUPS = leaderboards, stumps, conjunctions, thresholds, tuning_grids

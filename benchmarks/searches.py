"""`from_search` beside a `cross_val_predict` loop and nested cross-validation.

Usage: python benchmarks/searches.py [REPEATS]

Each cell is wall seconds, with the CPU seconds of this process and its workers in brackets.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import numpy as np
import psutil
from distributed import Client
from sklearn import datasets
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from timing import print_head, print_row

from dscomb import ErrorMatrix


def workloads() -> Iterator[tuple[str, GridSearchCV, Any, Any]]:
    cancer, digits = (
        load(return_X_y=True) for load in (datasets.load_breast_cancer, datasets.load_digits)
    )
    svm = make_pipeline(StandardScaler(), SVC())
    grid = {"svc__C": np.logspace(-1, 3, 5), "svc__gamma": np.logspace(-4, -1, 4)}
    yield "20 SVMs, L = 569", GridSearchCV(svm, grid), *cancer
    yield "20 SVMs, L = 1,797", GridSearchCV(svm, grid), *digits
    tree = DecisionTreeClassifier(max_depth=3, max_features=1)
    yield "200 small trees, L = 569", GridSearchCV(tree, {"random_state": range(200)}), *cancer
    boosting = HistGradientBoostingClassifier(max_iter=30)
    yield "4 boosters, L = 569", GridSearchCV(boosting, {"max_depth": [2, 3, 4, 5]}), *cancer


def loop(search: GridSearchCV, X: Any, y: Any) -> Any:
    models = (clone(search.estimator).set_params(**one) for one in ParameterGrid(search.param_grid))
    return np.transpose([cross_val_predict(model, X, y) != y for model in models])


def cpu_seconds() -> float:
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in [own, *own.children(recursive=True)])


def timed(run: Callable[[], Any], repeats: int) -> tuple[str, Any]:
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_seconds()
        result = run()
        times.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    return "{:.2f} ({:.2f})".format(*min(times)), result


def main(repeats: int = 3) -> None:
    schedulers = ["one thread", "threads", "processes"]
    print_head("search", "loop", "nested CV", *(f"`from_search`, {each}" for each in schedulers))
    options = {"host": "127.0.0.1", "dashboard_address": None, "set_as_default": False}
    for name, search, X, y in workloads():
        looped, expected = timed(partial(loop, search, X, y), repeats)
        cells = [looped, timed(partial(cross_val_score, search, X, y), 1)[0]]
        refit = partial(ErrorMatrix.from_search, search, X, y)
        for scheduler in ("synchronous", "threads"):
            with dask.config.set(scheduler=scheduler):
                cell, matrix = timed(refit, repeats)
            assert (matrix.to_numpy() == expected).all()
            cells.append(cell)
        with Client(threads_per_worker=1, **options) as client, dask.config.set(scheduler=client):
            assert (refit().to_numpy() == expected).all()  # and the workers import scikit-learn
            print_row(name, *cells, timed(refit, repeats)[0])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The folds of a scikit-learn search, drawn once, and the matrix's rows that they fill."""

import copy
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from dscomb.data.searches_candidates import is_fitted
from dscomb.kernels.jit import Integers


class Fold(NamedTuple):
    train: Integers | None  # None for all other items, in order: leave-one-out would hold L * L
    test: Integers
    rows: Integers  # of the matrix: item i is in row i + r * n_items on its r-th repeat


class Folds(NamedTuple):
    each: list[Fold]
    n_repeats: int
    are_reproducible: bool


def train_items(fold: Fold, n_items: int) -> Integers:
    return np.delete(np.arange(n_items), fold.test) if fold.train is None else fold.train


def _splitter(search: Any, y: Any) -> Any:
    """A copy, since splitting moves a RandomState on."""
    cv = search.cv
    if isinstance(cv, Iterator):
        # Some versions of scikit-learn keep the folds that fitting took from the iterator.
        cv = getattr(search, "_checked_cv_orig", None) if is_fitted(search) else None
        if cv is None:
            raise ValueError(
                "The search's `cv` is an iterator, which gives its folds only once. Give the "
                "search a splitter, or list(...) of the folds."
            )
    return check_cv(copy.deepcopy(cv), y, classifier=is_classifier(search.estimator))


def _is_reproducible(splitter: Any) -> bool:
    seed = getattr(splitter, "random_state", 0)
    return isinstance(seed, numbers.Integral) or not getattr(splitter, "shuffle", True)


def _check_partition(n_tests: Integers, splitter: Any) -> None:
    low, high = n_tests.min(), n_tests.max()
    if low < high or not high:
        found = (
            f"tests some items {low} times and others {high} times"
            if low
            else f"never tests {np.count_nonzero(n_tests == 0):,} of the {len(n_tests):,} items"
        )
        name = type(splitter).__name__
        raise ValueError(
            f"The search's `cv` ({'a list' if name.startswith('_') else name}) {found}, but a "
            "matrix needs each item tested equally often. Use a k-fold splitter, or give the "
            "candidates' predictions on one test set to ErrorMatrix.from_predictions."
        )


def draw_folds(search: Any, X: Any, y: Any, groups: Any, n_items: int) -> Folds:
    splitter, items = _splitter(search, y), np.arange(n_items)
    folds, n_tests = [], np.zeros(n_items, np.int64)
    for number, sides in enumerate(splitter.split(X, y, groups)):
        try:
            train, test = (items[np.asarray(side)] for side in sides)  # masks or positions
        except IndexError as error:
            raise ValueError(
                f"Fold {number} of the search's `cv` does not select among the {n_items:,} items "
                f"of `X`: {error}."
            ) from None
        times = np.bincount(test, minlength=n_items)
        if times[train].any() or times.max() != 1:
            raise ValueError(
                f"Fold {number} of the search's `cv` must test one item at least, none twice, and "
                "none that it trains on."
            )
        is_rest = np.array_equal(train, items[times == 0])
        folds.append(Fold(None if is_rest else train, test, test + n_items * n_tests[test]))
        n_tests += times
    _check_partition(n_tests, splitter)
    return Folds(folds, int(n_tests[0]), _is_reproducible(splitter))

"""Fitting a scikit-learn estimator many times, on the active scheduler."""

import threading
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from scipy.sparse import issparse
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from dscomb.data.cells import Grid, as_labels, check_order
from dscomb.data.tasks import (
    Stage,
    compute,
    constant,
    round_tiles,
    session,
    spans,
    task,
    total_threads,
)
from dscomb.data.thread_pools import serial_libraries
from dscomb.kernels.jit import Integers

_TASK_SECONDS = 0.25  # a task costs a few milliseconds, most of them to find the thread pools
_TASKS_A_THREAD = 4  # at least, so that the threads end together
# liblinear has one random generator for the process, so fits at once would spoil their seeds.
_liblinear = threading.Lock()


def checked_items(X: Any, y: Any, params: Mapping[str, Any]) -> pd.Index:
    """The labels of the rows, on which all arguments must agree."""
    labelled = [data.index for data in (X, y) if isinstance(data, pd.DataFrame | pd.Series)]
    items = (
        labelled[0] if labelled else pd.RangeIndex(X.shape[0] if hasattr(X, "shape") else len(X))
    )
    if y is not None and np.ndim(y) == 1:  # or a missing label would count as an error
        as_labels(y, Grid(None, items, pd.Index([])), "X")
    for key, values in params.items():
        check_order(values, f"params[{key!r}]", items, "`X`")
    return items


def uses_liblinear(model: Any) -> bool:
    parts = [model, *model.get_params().values()]
    return any(
        isinstance(part, LinearSVC | LinearSVR) or (isinstance(part, str) and part == "liblinear")
        for part in parts
    )


def fit_on(
    model: Any, X: Any, y: Any, train: Integers, params: Mapping[str, Any], is_liblinear: bool
) -> None:
    """As scikit-learn's own searches do, with its helpers, which know pairwise inputs."""
    with _liblinear if is_liblinear else nullcontext():
        model.fit(*_safe_split(model, X, y, train), **_check_method_params(X, params, train))


def _by_item(values: Any) -> Any:
    array = values.toarray() if issparse(values) else np.asarray(values)
    return array.reshape(len(array), -1)


def misses(model: Any, X: Any, y: Any) -> Any:
    return (_by_item(model.predict(X)) != _by_item(y)).any(axis=1)


def distances(model: Any, X: Any, y: Any) -> Any:
    return np.abs(_by_item(model.predict(X)).astype(float) - _by_item(y).astype(float)).max(axis=1)


def _refit[T](
    fit: Callable[[int], T], settings: Mapping[str, Any], indices: list[int]
) -> tuple[list[T], float]:
    with serial_libraries(), sklearn.config_context(**settings):
        start = time.perf_counter()
        return [*map(fit, indices)], time.perf_counter() - start


def fit_all[T](fit: Callable[[int], T], count: int) -> list[T]:
    """The results of `fit` from 0 up to `count`. It travels to each worker once.

    The first round times single fits, and the later ones take as many for a task as suit that.
    """
    # Mixed, so that the first round is a fair sample and no task gets all the slow fits.
    order, outcomes = np.random.default_rng(0).permutation(count).tolist(), dict[int, T]()
    # scikit-learn saves and restores the warning filters, which threads do out of turn. Each thread
    # also has its own settings.
    with session(), warnings.catch_warnings():
        shared, stage, seconds = (constant(fit), sklearn.get_config()), Stage("Refitting"), 0.0
        size, least_tasks = 1, _TASKS_A_THREAD * total_threads()
        n_tasks = least_tasks
        while waiting := order[len(outcomes) :]:
            batches = [waiting[start:stop] for start, stop in spans(len(waiting), size)]
            batches, stage.later = batches[:n_tasks], len(batches[n_tasks:])
            tasks = [task(_refit, *shared, batch) for batch in batches]
            for batch, (found, spent) in zip(batches, compute(tasks, stage), strict=True):
                outcomes.update(zip(batch, found, strict=True))
                seconds += spent
            even = (count - len(outcomes)) // least_tasks
            size = max(1, min(int(_TASK_SECONDS * len(outcomes) / seconds), even))
            n_tasks = round_tiles()
    return [outcomes[index] for index in range(count)]

"""Refitting each candidate of a search on each fold, on the active scheduler."""

import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from dscomb.data import memory
from dscomb.data.searches_candidates import Candidate
from dscomb.data.searches_folds import Fold, train_items
from dscomb.data.tasks import Stage, compute, constant, round_tiles, session, spans, task
from dscomb.data.thread_pools import serial_libraries

Loss = Callable[[Any, Any, Any], Any]  # of a fitted model, X and y: a number for each item
Outcome = NDArray[np.bool_] | str  # the errors on a fold, or why there are none

_TASK_SECONDS = 0.25  # a task costs a few milliseconds, most of them to find the thread pools
_TASKS_A_THREAD = 4  # at least, so that the threads end together
# liblinear has one random generator for the process, so fits at once would spoil their seeds.
_liblinear = threading.Lock()


@dataclass(frozen=True)
class Refit:
    """What all fits share."""

    estimator: Any
    X: Any
    y: Any
    n_items: int
    folds: Sequence[Fold]
    params: Mapping[str, Any]
    loss: Loss | None
    threshold: float | None
    raises: bool
    settings: Mapping[str, Any]  # scikit-learn's, which each thread has for itself


class _Fit(NamedTuple):
    name: str
    candidate: Candidate
    fold: int


def _uses_liblinear(model: Any) -> bool:
    parts = [model, *model.get_params().values()]
    return any(
        isinstance(part, LinearSVC | LinearSVR) or (isinstance(part, str) and part == "liblinear")
        for part in parts
    )


def _by_item(values: Any) -> NDArray[Any]:
    array = values.toarray() if issparse(values) else np.asarray(values)
    return array.reshape(len(array), -1)


def _misses(model: Any, X: Any, y: Any) -> Any:
    return (_by_item(model.predict(X)) != _by_item(y)).any(axis=1)


def _distances(model: Any, X: Any, y: Any) -> Any:
    return np.abs(_by_item(model.predict(X)).astype(float) - _by_item(y).astype(float)).max(axis=1)


def _choose_loss(refit: Refit, model: Any, name: str) -> Loss:
    if refit.loss is not None:
        return refit.loss
    if is_classifier(model) and refit.threshold is None:
        return _misses
    if is_regressor(model) and refit.threshold is not None:
        return _distances
    if is_regressor(model):
        cause = "is a regressor. Give the absolute error that counts as an error, as `threshold`"
    elif is_classifier(model):
        cause = "is a classifier, so a `threshold` needs a `loss` to apply to"
    else:
        cause = "is neither a classifier nor a regressor, so it needs a `loss`"
    raise ValueError(f"Candidate {name!r} {cause}.")


def _as_errors(losses: NDArray[Any], n_tested: int, threshold: float | None) -> NDArray[np.bool_]:
    if losses.shape not in {(n_tested,), (n_tested, 1)}:
        raise ValueError(
            f"`loss` must give a number for each of a fold's {n_tested:,} items, not an array of "
            f"shape {losses.shape}."
        )
    if threshold is None and not np.isin(losses, (0, 1)).all():
        raise ValueError("`loss` gives numbers other than 0 and 1, which need a `threshold`.")
    return losses.ravel() >= (1 if threshold is None else threshold)


def _outcome(refit: Refit, fit: _Fit) -> Outcome:
    """The steps of scikit-learn's own searches, with its helpers, which know pairwise inputs."""
    model = clone(refit.estimator).set_params(**clone(fit.candidate, safe=False))
    loss, fold = _choose_loss(refit, model, fit.name), refit.folds[fit.fold]
    train = train_items(fold, refit.n_items)
    seen = _safe_split(model, refit.X, refit.y, train)
    unseen = _safe_split(model, refit.X, refit.y, fold.test, train)
    try:
        with _liblinear if _uses_liblinear(model) else nullcontext():
            model.fit(*seen, **_check_method_params(refit.X, refit.params, train))
        losses = np.asarray(loss(model, *unseen), float)
        if np.isnan(losses).any():
            raise ValueError("The loss of an item is NaN.")
    except Exception as error:
        if not refit.raises:
            return f"{type(error).__name__}: {error}"
        error.add_note(f"This is candidate {fit.name!r} on fold {fit.fold}.")
        raise
    return _as_errors(losses, len(fold.test), refit.threshold)


def _refit(refit: Refit, fits: Sequence[_Fit]) -> tuple[list[Outcome], float]:
    with serial_libraries(), sklearn.config_context(**refit.settings):
        start = time.perf_counter()
        return [_outcome(refit, fit) for fit in fits], time.perf_counter() - start


def refit_all(
    refit: Refit, candidates: Mapping[str, Candidate]
) -> Iterator[tuple[str, int, Outcome]]:
    """The outcome of each candidate on each fold, in a fixed order.

    The first round times single fits, and the later ones take as many for a task as suit that.
    """
    fits = [_Fit(*each, fold) for each in candidates.items() for fold in range(len(refit.folds))]
    # Mixed, so that the first round is a fair sample and no task gets all the slow fits.
    order = np.random.default_rng(0).permutation(len(fits)).tolist()
    outcomes: dict[int, Outcome] = {}
    # scikit-learn saves and restores the warning filters, which threads do out of turn.
    with session() as cluster, warnings.catch_warnings():
        n_threads = max(1, cluster.n_threads() if cluster else memory.n_threads())
        shared, stage, seconds = constant(refit), Stage("Refitting"), 0.0
        size, n_tasks = 1, _TASKS_A_THREAD * n_threads
        while waiting := order[len(outcomes) :]:
            batches = [waiting[start:stop] for start, stop in spans(len(waiting), size)]
            batches, stage.later = batches[:n_tasks], len(batches[n_tasks:])
            tasks = [task(_refit, shared, [fits[i] for i in batch]) for batch in batches]
            for batch, (found, spent) in zip(batches, compute(tasks, stage), strict=True):
                outcomes.update(zip(batch, found, strict=True))
                seconds += spent
            even = (len(fits) - len(outcomes)) // (_TASKS_A_THREAD * n_threads)
            size = max(1, min(int(_TASK_SECONDS * len(outcomes) / seconds), even))
            n_tasks = round_tiles()
    return ((fit.name, fit.fold, outcomes[i]) for i, fit in enumerate(fits))

"""Refitting each candidate of a search on each fold, on the active scheduler."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.metaestimators import _safe_split

from dscomb.data.refitting import distances, fit_all, fit_on, misses, uses_liblinear
from dscomb.data.searches_candidates import Candidate
from dscomb.data.searches_folds import Fold, train_items

Loss = Callable[[Any, Any, Any], Any]  # of a fitted model, X and y: a number for each item
Outcome = NDArray[np.bool_] | str  # the errors on a fold, or why there are none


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


class _Fit(NamedTuple):
    name: str
    candidate: Candidate
    fold: int


def _choose_loss(refit: Refit, model: Any, name: str) -> Loss:
    if refit.loss is not None:
        return refit.loss
    if is_classifier(model) and refit.threshold is None:
        return misses
    if is_regressor(model) and refit.threshold is not None:
        return distances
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


def _outcome(refit: Refit, fits: Sequence[_Fit], index: int) -> Outcome:
    fit = fits[index]
    model = clone(refit.estimator).set_params(**clone(fit.candidate, safe=False))
    loss, fold = _choose_loss(refit, model, fit.name), refit.folds[fit.fold]
    train = train_items(fold, refit.n_items)
    unseen = _safe_split(model, refit.X, refit.y, fold.test, train)
    try:
        fit_on(model, refit.X, refit.y, train, refit.params, uses_liblinear(model))
        losses = np.asarray(loss(model, *unseen), float)
        if np.isnan(losses).any():
            raise ValueError("The loss of an item is NaN.")
    except Exception as error:
        if not refit.raises:
            return f"{type(error).__name__}: {error}"
        error.add_note(f"This is candidate {fit.name!r} on fold {fit.fold}.")
        raise
    return _as_errors(losses, len(fold.test), refit.threshold)


def refit_all(
    refit: Refit, candidates: Mapping[str, Candidate]
) -> Iterator[tuple[str, int, Outcome]]:
    """The outcome of each candidate on each fold, in a fixed order."""
    fits = [_Fit(*each, fold) for each in candidates.items() for fold in range(len(refit.folds))]
    outcomes = fit_all(partial(_outcome, refit, fits), len(fits))
    return ((fit.name, fit.fold, found) for fit, found in zip(fits, outcomes, strict=True))

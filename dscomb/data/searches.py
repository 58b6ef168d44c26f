"""The out-of-fold errors of every candidate of a scikit-learn search."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from dscomb.data import searches_notes as notes
from dscomb.data.cells import check_threshold
from dscomb.data.memory import check_memory
from dscomb.data.refitting import checked_items
from dscomb.data.schemes import as_scheme
from dscomb.data.searches_candidates import list_candidates, name_candidates
from dscomb.data.searches_fits import Loss, Outcome, Refit, refit_all
from dscomb.data.searches_folds import Folds, draw_folds

_SEARCH_ATTRIBUTES = ("estimator", "cv", "scoring", "refit", "error_score")


class OutOfFold(NamedTuple):
    errors: pd.DataFrame
    groups: Any
    notes: list[str]


def _check_arguments(search: Any, y: Any, loss: Loss | None) -> None:
    if not all(hasattr(search, name) for name in _SEARCH_ATTRIBUTES):
        raise ValueError(
            f"`search` must be a scikit-learn search such as GridSearchCV, not "
            f"{type(search).__name__}. If it is a step of a pipeline, search over the pipeline."
        )
    if loss is not None and not callable(loss):
        raise ValueError(f"`loss` must be a function of a fitted model, X and y, not {loss!r}.")
    if y is None and loss is None:
        raise ValueError("Without `y`, a `loss` must say what an error is.")


def _row_groups(groups: Any, items: pd.Index, n_repeats: int) -> Any:
    if groups is not None:
        return np.tile(as_scheme("groups", groups, items).labels, n_repeats)
    if n_repeats == 1:
        return None
    is_named = items.is_unique and items.nlevels == 1 and not items.hasnans
    return np.tile(items if is_named else np.arange(len(items)), n_repeats)


def _assemble(
    outcomes: Iterable[tuple[str, int, Outcome]], folds: Folds, rows: pd.Index, names: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The errors, with a failed fold all wrong, and the first cause of each candidate's failure."""
    cells, failures = np.ones((len(names), len(rows)), bool), dict[str, str]()
    column = dict(zip(names, cells, strict=True))
    for name, fold, outcome in outcomes:
        if isinstance(outcome, str):
            failures.setdefault(name, outcome)
        else:
            column[name][folds.each[fold].rows] = outcome
    if len(failures) == len(names):
        raise ValueError(
            f"All {len(names):,} candidates failed, on one fold at least. Give the search "
            f'error_score="raise" for a traceback. The first failed with {failures[names[0]]}'
        )
    return pd.DataFrame(cells.T, rows, pd.Index(names), copy=False), failures


def out_of_fold(
    search: Any,
    X: Any,
    y: Any,
    groups: Any,
    params: Mapping[str, Any],
    loss: Loss | None,
    threshold: float | None,
) -> OutOfFold:
    """See `ErrorMatrix.from_search`."""
    _check_arguments(search, y, loss)
    threshold = None if threshold is None else check_threshold(threshold)
    X, y = indexable(X, y)
    items, candidates = checked_items(X, y, params), list_candidates(search)
    _row_groups(groups, items, 1)  # refuses bad groups in plainer words than a splitter would
    names, folds = name_candidates(candidates), draw_folds(search, X, y, groups, len(items))
    rows = items.append([items] * (folds.n_repeats - 1)) if folds.n_repeats > 1 else items
    check_memory(2 * len(rows) * len(names), f"A search of {len(names):,} candidates")

    raises = search.error_score == "raise"
    refit = Refit(search.estimator, X, y, len(items), folds.each, params, loss, threshold, raises)
    outcomes = refit_all(refit, dict(zip(names, candidates, strict=True)))
    errors, failures = _assemble(outcomes, folds, rows, names)

    said = [
        *notes.describe_folds(folds, len(items)),
        *notes.describe_criterion(search, refit),
        *notes.compare_with_search(search, refit, folds, errors, list(failures)),
    ]
    if failures:
        is_dropped = not math.isfinite(search.error_score)
        said.append(notes.describe_failures(failures, is_dropped))
        errors = errors.drop(columns=list(failures)) if is_dropped else errors
    said += notes.compare_winners(search, names, errors)
    return OutOfFold(errors, _row_groups(groups, items, folds.n_repeats), said)

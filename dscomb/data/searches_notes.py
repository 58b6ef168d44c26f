"""What a matrix of out-of-fold errors says about the search that it came from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score

from dscomb.data.searches_candidates import full_resource, is_fitted, is_halving
from dscomb.data.searches_fits import Refit
from dscomb.data.searches_folds import Folds

_MOST_NAMED, _LONGEST_CAUSE = 5, 200
_ROUNDING = 1e-12


def describe_folds(folds: Folds, n_items: int) -> Iterator[str]:
    yield (
        f"The rows are out-of-fold results on {len(folds.each):,} folds. The folds share training "
        "data, so treating the rows as one fixed matrix is an approximation."
    )
    if folds.n_repeats > 1:
        yield (
            f"Each of the {n_items:,} items was tested {folds.n_repeats:,} times, and has a row "
            "for each time. An item's rows are kept in one group."
        )


def describe_failures(failures: Mapping[str, str], is_dropped: bool) -> str:
    """`failures` has the first cause for each candidate."""
    names = "; ".join(list(failures)[:_MOST_NAMED])
    more = f"; and {len(failures) - _MOST_NAMED:,} more" * (len(failures) > _MOST_NAMED)
    cause = " ".join(next(iter(failures.values())).split())
    cause = cause if len(cause) <= _LONGEST_CAUSE else cause[:_LONGEST_CAUSE] + "..."
    fate = "are left out" if is_dropped else "count as wrong on the folds where they did"
    return f"Candidates that failed {fate}: {names}{more}. The first failed with {cause}"


def _scorers(search: Any) -> dict[str, Any]:
    """By their names in `cv_results_`."""
    if isinstance(search.scoring, Mapping):
        return dict(search.scoring)
    if isinstance(search.scoring, list | tuple | set):
        return {name: name for name in search.scoring}
    return {"score": search.scoring}


def _is_accuracy(scorer: Any) -> bool:
    return scorer in (None, "accuracy") or getattr(scorer, "_score_func", None) is accuracy_score


def _other_criterion(search: Any, refit: Refit) -> str | None:
    """What the search chose by, unless that is the share of correct items."""
    scorers = _scorers(search)
    if callable(search.refit):
        return "its own `refit` rule"
    if len(scorers) > 1 and search.refit not in scorers:
        return None  # it chose nothing
    scorer = scorers.get(search.refit, next(iter(scorers.values())))
    if not _is_accuracy(scorer):
        return str(getattr(scorer, "__name__", scorer))
    if refit.loss or refit.threshold is not None:
        return scorer or "the estimator's own score"
    return "accuracy with sample weights" if "sample_weight" in refit.params else None


def describe_criterion(search: Any, refit: Refit) -> Iterator[str]:
    if refit.threshold is not None:
        loss = "A loss" if refit.loss else "An absolute error"
        yield f"{loss} of {refit.threshold:g} or more counts as an error."
    if other := _other_criterion(search, refit):
        yield (
            f"The search chooses by {other}, while this matrix counts errors, so it describes "
            "the choice of the candidate with the fewest."
        )
    if is_halving(search):
        resources = [f"{key}={value}" for key, value in full_resource(search).items()]
        yield (
            "The halving search drops candidates early. Here all those of its first round were "
            f"refitted in full ({resources[0] if resources else 'on whole folds'})."
        )


def _recorded_accuracy(search: Any, refit: Refit) -> Any:
    """By fold and candidate, if the search recorded what the matrix counts."""
    counts_misses = refit.loss is None and refit.threshold is None
    if not counts_misses or is_halving(search) or "sample_weight" in refit.params:
        return None
    for name, scorer in _scorers(search).items():
        keys = [f"split{fold}_test_{name}" for fold in range(len(refit.folds))]
        if _is_accuracy(scorer) and all(key in search.cv_results_ for key in keys):
            return np.array([search.cv_results_[key] for key in keys])
    return None


def compare_with_search(
    search: Any, refit: Refit, folds: Folds, errors: pd.DataFrame, failed: Sequence[str]
) -> Iterator[str]:
    """Where a fitted search found otherwise. `errors` has a column for every candidate."""
    if not is_fitted(search):
        return
    cells, is_sound = errors.to_numpy(), ~errors.columns.isin(failed)
    if not folds.are_reproducible:
        yield (
            "The search's splitter shuffles without a whole number as `random_state`, so these "
            "folds are not the search's own, and the scores differ from its `cv_results_`."
        )
    elif (recorded := _recorded_accuracy(search, refit)) is not None:
        accuracy = np.array([1 - cells[fold.rows].mean(axis=0) for fold in folds.each])
        is_equal = (np.abs(accuracy - recorded) < _ROUNDING).all(axis=0)
        if n_other := np.count_nonzero(~is_equal & is_sound):
            yield (
                f"The fold accuracies of {n_other:,} of the {len(is_equal):,} candidates differ "
                "from the search's `cv_results_`. Usually an estimator has no `random_state`, or "
                "the search was fitted with other data or parameters."
            )


def compare_winners(search: Any, names: Sequence[str], kept: pd.DataFrame) -> Iterator[str]:
    if hasattr(search, "best_index_") and not is_halving(search):
        counts, chosen = kept.sum(), names[search.best_index_]
        if counts.get(chosen) != counts.min():
            yield f"The search chose {chosen}, but {counts.idxmin()} has fewer errors here."

"""A report's Dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dscomb._version import __version__
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.schemes import how_partitioned
from dscomb.data.text import numbered
from dscomb.results.dataset import texts
from dscomb.studies.reports.analysis import Found

_EXACT, _ESTIMATE, _HEURISTIC = "exact", "estimate", "heuristic"

# By their second dimension: each variable's kind and meaning.
_VARIABLES: dict[str | None, dict[str, tuple[str, str]]] = {
    None: {
        "winner": (_EXACT, "the classifier with the fewest errors; of several, the first by name"),
        "observed_error": (_EXACT, "the winner's error rate on these objects"),
        "expected_error": (_ESTIMATE, "the error rate to expect on fresh objects: CCV on halves"),
        "expected_error_se": (_ESTIMATE, "Monte-Carlo standard error of expected_error and luck"),
        "luck": (_ESTIMATE, "expected_error less observed_error"),
        "error_low": (_ESTIMATE, "lower end of the 95% range of the winner's true error rate"),
        "error_high": (_HEURISTIC, "upper end of the 95% range of the winner's true error rate"),
        "n_distinct": (_EXACT, "number of classifiers, with equal columns counted once"),
        "n_groups": (_EXACT, "number of groups; L if there are none"),
        "largest_group": (_EXACT, "number of objects in the largest group"),
        "pessimistic_error": (_ESTIMATE, "expected_error if ties go to the worst classifier"),
        "optimistic_error": (_ESTIMATE, "expected_error if ties go to the best classifier"),
        "bbc_error": (_ESTIMATE, "the error rate to expect, by BBC-CV"),
        "bbc_error_se": (_ESTIMATE, "Monte-Carlo standard error of bbc_error"),
        "bbc_low": (_HEURISTIC, "lower end of BBC-CV's 95% range"),
        "bbc_high": (_HEURISTIC, "upper end of BBC-CV's 95% range"),
        "summary": ("text", "the result in one sentence"),
        "notes": ("text", "how the matrix was made, and what to beware of: a line each"),
        "not_covered": ("text", "what the analysis cannot see: a line each"),
    },
    "classifier": {
        "error_rate": (_EXACT, "error rate on these objects"),
        "win_share": (_ESTIMATE, "share of the half splits won; equal columns share theirs"),
        "win_share_se": (_ESTIMATE, "Monte-Carlo standard error of win_share"),
        "tied": (_ESTIMATE, "in the set that holds the truly best classifier with 95% confidence"),
        "gap": (_EXACT, "error rate less the winner's"),
        "gap_low": (_ESTIMATE, "lower end of the paired 95% interval of the true gap"),
        "gap_high": (_ESTIMATE, "upper end of the paired 95% interval of the true gap"),
        "disagreements": (_EXACT, "number of objects on which just one of it and the winner errs"),
        "copies": (_EXACT, "number of columns that equal this one, itself included"),
    },
    "n_models": {
        "luck_by_models": (_ESTIMATE, "mean luck of the best of so many random classifiers"),
        "luck_by_models_se": (_ESTIMATE, "Monte-Carlo standard error of luck_by_models"),
    },
    "train_share": {
        "luck_by_train_size": (_ESTIMATE, "luck, if the pick is made on this share of the objects"),
        "luck_by_train_size_se": (_ESTIMATE, "Monte-Carlo standard error of luck_by_train_size"),
    },
}


def _distinct(names: pd.Index) -> pd.Index:
    return names if names.is_unique else pd.Index(numbered(names), dtype=object)


def classifier_labels(matrices: Sequence[ErrorMatrix]) -> list[pd.Index]:
    """Distinct labels of one type, which every format can store: all numbers, or else all text."""
    given = [matrix.classifiers for matrix in matrices]
    if all(labels.dtype.kind == "i" and labels.is_unique for labels in given):
        return [pd.Index(labels.to_numpy(np.int64)) for labels in given]
    return [_distinct(pd.Index(list(map(str, each.tolist())), dtype=object)) for each in given]


def _column(values: Sequence[Any]) -> Any:
    return texts(values) if isinstance(values[0], str) else np.array(values)


def _variable(dims: Sequence[str], values: Any, **attributes: str) -> xr.Variable[Any, Any]:
    # Otherwise xarray looks for dates in each array of text, which doubles a small report's time.
    return xr.Variable(dims, values, attributes, fastpath=True)


def _table(rows: Sequence[Any], labels: Sequence[pd.Index], axis: pd.Index) -> Any:
    """What a dataset lacks is NaN, or else 0 or False."""
    dtype = rows[0].dtype
    table = np.full((len(rows), len(axis)), np.nan if dtype.kind == "f" else 0, dtype)
    for line, row, own in zip(table, rows, labels, strict=True):
        line[slice(None) if own is axis else axis.get_indexer(own)] = row
    return table


def _union(labels: Sequence[pd.Index]) -> pd.Index:
    return labels[0].append(list(labels[1:])).unique() if labels[1:] else labels[0]


def label_report(
    matrices: Mapping[str, ErrorMatrix],
    classifiers: Sequence[pd.Index],
    found: Sequence[Found],
    settings: Mapping[str, str],
) -> xr.Dataset:
    each = matrices.values()
    by_dataset: dict[str, list[Any]] = {
        "dataset": list(matrices),
        "L": [matrix.shape[0] for matrix in each],
        "D": [matrix.shape[1] for matrix in each],
        "id_column": [str(matrix.objects.name or "") for matrix in each],
        "partitioned": [how_partitioned(one.scheme.kind if one.scheme else None) for one in each],
    }
    coordinates = {name: _variable(["dataset"], _column(own)) for name, own in by_dataset.items()}
    variables = {}
    for dimension, meanings in _VARIABLES.items():
        if not (names := [name for name in meanings if name in found[0]]):
            continue
        if dimension is None:
            data = [_column([one[name] for one in found]) for name in names]
        else:
            is_curve = dimension != "classifier"
            labels = [one[names[0]].index for one in found] if is_curve else classifiers
            axis = _union(labels).sort_values() if is_curve else _union(labels)
            coordinates[dimension] = _variable([dimension], axis.to_numpy())
            data = [_table([one[name] for one in found], labels, axis) for name in names]
        for name, values in zip(names, data, strict=True):
            kind, meaning = meanings[name]
            dims = ("dataset", dimension) if dimension else ("dataset",)
            variables[name] = _variable(dims, values, long_name=meaning, kind=kind)
    return xr.Dataset(variables, coordinates, {**settings, "dscomb_version": __version__})

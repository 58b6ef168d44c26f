"""`report`."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from dscomb.data.arguments import whole_number
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.memory import check_memory
from dscomb.data.tasks import session
from dscomb.methods.problem import Errors, by_name, check_splittable, for_dataset, naming
from dscomb.studies.reports.analysis import Analysis, Found
from dscomb.studies.reports.labelling import classifier_labels, label_report
from dscomb.studies.reports.wording import NOT_COVERED, cautions, summary

MAX_PARTITIONS = 10**7  # a report keeps every pick
_CLASSIFIER_BYTES = 300  # with its label


class GroupWarning(Warning):
    """The groups are too few or too uneven for a report to say much."""


def _with_groups(name: str, matrix: ErrorMatrix, groups: Any) -> ErrorMatrix:
    check_splittable(matrix)
    own = for_dataset(groups, "groups", name)
    return matrix if own is None else matrix.with_groups(own)


def _find(matrix: ErrorMatrix, labels: pd.Index, count: int, seed: int, details: bool) -> Found:
    analysis, (L, D) = Analysis(matrix, labels, count, seed), matrix.shape
    found = analysis.essentials | (analysis.details() if details else {})
    doubts = cautions(L, found["n_groups"], found["largest_group"])
    for doubt in doubts:
        warnings.warn(doubt, GroupWarning, stacklevel=3)
    notes = "\n".join(" ".join(note.splitlines()) for note in (*matrix.notes, *doubts))
    texts = {"summary": summary(L, D, found), "notes": notes, "not_covered": "\n".join(NOT_COVERED)}
    return found | texts


def report(
    errors: Errors,
    groups: Any | Mapping[str, Any] = None,
    *,
    details: bool = False,
    partitions: int = 10_000,
    seed: int = 0,
) -> xr.Dataset:
    """Tell how much of the winner's score is luck.

    The winner is picked again on random halves of the objects, and tested on the other halves.
    `dscomb.report_text`, `dscomb.report_html` and `dscomb.plot` present the result.

    Parameters
    ----------
    errors : ErrorMatrix, or a mapping from dataset name to ErrorMatrix
    groups : a label for each object, or a mapping from dataset name to such labels, optional
        Objects with equal labels, such as questions on one passage, stay on one side of each split,
        and the range allows for their likeness. By default the matrix's own groups, if it has any.
    details : bool
        Add luck against the number of classifiers and against the train size, the other rules for
        ties, and BBC-CV as a cross-check.
    partitions : int
        How many splits to draw.
    seed : int

    Returns
    -------
    xarray.Dataset
        By ``dataset``: the ``winner``; its ``observed_error``; the ``expected_error`` on fresh
        objects, an estimate of CCV with the ``"random"`` learner; their difference, ``luck``;
        ``error_low`` and ``error_high``, a 95% range for the winner's true error rate; and a
        ``summary`` to quote. By ``classifier`` too: ``error_rate``, ``win_share``, ``tied``, and
        the ``gap`` to the winner. Each variable's attributes tell its meaning and its kind.

    Examples
    --------
    >>> import numpy as np
    >>> guesses = np.random.default_rng(0).integers(0, 2, size=(400, 50))
    >>> result = report(ErrorMatrix.from_correct(guesses))
    >>> round(result.observed_error.item(), 2), round(result.expected_error.item(), 2)
    (0.44, 0.5)
    """
    count = whole_number(partitions, "partitions", 2, MAX_PARTITIONS)
    seed, matrices, found = whole_number(seed, "seed", 0), by_name(errors, "errors"), []
    for name, matrix in matrices.items():
        with naming(name, matrices):
            matrices[name] = _with_groups(name, matrix, groups)
    with session():
        D = sum(matrix.bits.n_rows for matrix in matrices.values())
        check_memory(_CLASSIFIER_BYTES * D, f"A report on {D:,} classifiers")
        labels = classifier_labels(list(matrices.values()))
        for (name, matrix), own in zip(matrices.items(), labels, strict=True):
            with naming(name, matrices):
                found.append(_find(matrix, own, count, seed, details))
    settings = {"seed": str(seed), "partitions": str(count)}
    return label_report(matrices, labels, found, settings)

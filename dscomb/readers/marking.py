"""From scores to errors, under the rules for missing and fractional cells."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dscomb.data.cells import binary_rule
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.text import counted
from dscomb.kernels.jit import Floats
from dscomb.readers.rules import Polarity, Rules, option

Marks = NDArray[np.uint8]  # for each cell, a sum of these flags

ERROR, MISSING, FRACTIONAL = 1, 2, 4


def mark_scores(scores: Floats, values: Polarity, threshold: float | None) -> Marks:
    is_missing, is_one = np.isnan(scores), scores >= (1 if threshold is None else threshold)
    is_fractional = (scores != 0) & (scores != 1) & ~is_missing
    is_error = (is_one == (values == "errors")) | is_missing
    marks: Marks = is_error.view(np.uint8)
    marks |= is_missing * np.uint8(MISSING) | is_fractional * np.uint8(FRACTIONAL)
    return marks


def first_cell(is_set: NDArray[Any]) -> tuple[int, int]:
    """The classifier and the object of the first set cell, going object by object."""
    row = int(is_set.any(axis=0).argmax())
    return int(is_set[:, row].argmax()), row


class Referee:
    """Takes the marks of a matrix in runs of objects, refuses bad cells, and counts the rest."""

    def __init__(self, values: Polarity | None, rules: Rules) -> None:
        self._values, self._rules = values, rules
        self._refused = MISSING * (rules.missing is None) | FRACTIONAL * (rules.threshold is None)
        self._counts = {MISSING: 0, FRACTIONAL: 0}
        self._gaps: list[Any] = []  # whether each object misses a cell

    def _refusal(self, mark: int) -> str:
        if mark & MISSING:
            return (
                f". Count such cells as errors with {option('missing', 'wrong')}, or leave their "
                f"items out with {option('missing', 'drop')}."
            )
        return (
            f", but {binary_rule(int(self._values == 'errors'))}. To count scores from some value "
            f"up as 1, give it, as in {option('threshold', 0.5)}."
        )

    def errors(self, marks: Marks, describe: Callable[[int, int], str]) -> NDArray[np.bool_]:
        """`marks` has a row for each classifier, and `describe` tells what one of its cells is."""
        if marks.max(initial=0) <= ERROR:
            self._gaps.append(np.zeros(marks.shape[1], bool))
            return marks.view(bool)
        if (bad := marks & self._refused).any():
            place = first_cell(bad != 0)
            raise ValueError(describe(*place) + self._refusal(marks[place]))
        for flag in self._counts:
            self._counts[flag] += int(np.count_nonzero(marks & flag))
        self._gaps.append((marks & MISSING).any(axis=0))
        return (marks & ERROR).view(bool)

    def _notes(self, n_gaps: int) -> list[str]:
        rules, notes = self._rules, []
        missing = counted(self._counts[MISSING], "missing cell")
        if rules.missing == "wrong":
            notes.append(f"Counted {missing} as wrong.")
        if rules.missing == "drop":
            notes.append(f"Dropped {counted(n_gaps, 'item')} with {missing}.")
        if rules.threshold is not None:
            notes.append(
                f"Counted scores of {rules.threshold} or more as "
                f"{'errors' if self._values == 'errors' else 'correct'}, which settled "
                f"{counted(self._counts[FRACTIONAL], 'cell')} other than 0 and 1."
            )
        return notes

    def finish(self, errors: ErrorMatrix, column: Callable[[str], Any]) -> ErrorMatrix:
        """Drop objects, and add notes and groups. `column` gives an array over all the objects."""
        gaps = np.concatenate(self._gaps)
        kept = ~gaps if self._rules.missing == "drop" else np.ones(len(gaps), bool)
        if not kept.any():
            raise ValueError(
                "Every item misses a cell, so dropping them leaves none. Remove the models that "
                f"were not run on these items, or give {option('missing', 'wrong')}."
            )
        errors = (errors if kept.all() else errors.take(kept)).with_notes(*self._notes(gaps.sum()))
        return self._rules.with_scheme(errors, lambda name: column(name)[kept])

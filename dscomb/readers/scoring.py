"""Cells as scores: the numbers that they spell, or 1 where a prediction is the label."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.cells import Cells, binary_rule, class_rule, foreign_to, show
from dscomb.data.text import counted
from dscomb.kernels.jit import Floats
from dscomb.readers.codes import Coded
from dscomb.readers.marking import first_cell
from dscomb.readers.request import Request
from dscomb.readers.rules import option
from dscomb.readers.values import cell_value, fold, is_missing

# What becomes of a prediction, and its score.
_WRONG, _RIGHT, _NO_CLASS, _ABSENT = range(4)
_SCORES = np.array([0, 1, 0, np.nan])


class Scored(NamedTuple):
    """A block, with a row for each model, whose cell i has the score `scores[codes[i]]`."""

    scores: Floats  # NaN for a missing cell
    codes: NDArray[np.integer]
    foreign: tuple[int, int] | None  # the first cell that can have no score


def _first_foreign(is_foreign: list[bool], block: Coded) -> tuple[int, int] | None:
    if any(is_foreign) and (found := np.array(is_foreign)[block.codes]).any():
        return first_cell(found)
    return None


class Numbers:
    def __init__(self, request: Request, decimal_comma: bool) -> None:
        self._decimal_comma = decimal_comma
        self.notes: list[str] = []
        self.rule = binary_rule(int(request.values == "errors"))
        if request.rules.threshold is not None:
            self.rule = "a threshold needs a number there"

    def value(self, cell: Any) -> Any:
        value = cell_value(cell, self._decimal_comma)
        return None if is_missing(value) else value

    def _number(self, cell: Any) -> float | None:
        # Scores may all differ, and then this is the inner loop.
        if not (isinstance(cell, str) and (self._decimal_comma or "_" in cell)):
            try:
                return float(cell)
            except ValueError, TypeError:
                pass
        if (value := self.value(cell)) is None:
            return np.nan
        with suppress(TypeError):
            return None if isinstance(value, str | bytes) else float(value)
        return None

    def score(self, block: Coded, rows: Any) -> Scored:
        numbers = list(map(self._number, block.cells))
        foreign = _first_foreign([number is None for number in numbers], block)
        return Scored(np.array(numbers, float), block.codes, foreign)


def _case_folding(labels: list[Any]) -> Callable[[Any], Any]:
    """Fold letter case, unless it tells two classes apart."""
    classes = {label for label in labels if isinstance(label, str)}
    ignores_case = len(set(map(fold, classes))) == len(classes) > 0
    return lambda value: fold(value) if ignores_case and isinstance(value, str) else value


class Predictions:
    def __init__(
        self, request: Request, decimal_comma: bool, labels: Cells, objects: pd.Index
    ) -> None:
        answers, distinct = pd.factorize(labels)
        if not len(distinct) or request.rules.missing != "drop":
            for unlabelled in objects[answers < 0][:1]:
                raise ValueError(
                    f"The label of object {show(unlabelled)} is missing. Leave such items out with "
                    f"{option('missing', 'drop')}."
                )
        self._decimal_comma, self._fold = decimal_comma, _case_folding(distinct.tolist())
        classes = list(map(self._fold, distinct.tolist()))
        self.rule, self._is_foreign = class_rule(classes[0]), foreign_to(classes)
        self._numbers = {value: number for number, value in enumerate(classes)}
        self._answers = answers.astype(np.min_scalar_type(-len(classes) - 1))
        self._n_strays, self._first_stray = 0, None  # predictions that are no class

    @property
    def notes(self) -> list[str]:
        if not self._n_strays:
            return []
        return [
            f"Counted {counted(self._n_strays, 'prediction')} as wrong for matching no item's "
            f"label, such as {show(self._first_stray)}."
        ]

    def value(self, cell: Any) -> Any:
        value = self._fold(cell_value(cell, self._decimal_comma))
        is_absent = pd.isna(value) or (is_missing(value) and self._is_foreign(value))
        return None if is_absent else value

    def score(self, block: Coded, rows: Any) -> Scored:
        """`rows` selects the objects of the block."""
        values, answers = list(map(self.value, block.cells)), self._answers[rows]
        numbers = np.array([self._numbers.get(value, -1) for value in values], answers.dtype)
        unless_right = np.where(numbers < 0, _NO_CLASS, _WRONG).astype(np.uint8)
        unless_right[[value is None for value in values]] = _ABSENT
        codes = unless_right.take(block.codes)
        codes |= numbers.take(block.codes) == answers
        codes[:, answers < 0] = _ABSENT
        if (unless_right == _NO_CLASS).any() and (is_stray := codes == _NO_CLASS).any():
            if not self._n_strays:
                self._first_stray = values[block.codes[first_cell(is_stray)]]
            self._n_strays += int(np.count_nonzero(is_stray))
        is_foreign = [value is not None and self._is_foreign(value) for value in values]
        return Scored(_SCORES, codes, _first_foreign(is_foreign, block))


def is_a_class(predictions: Scored) -> NDArray[np.bool_]:
    return predictions.codes <= _RIGHT


def check_classes(models: pd.Index, names_a_class: NDArray[np.bool_]) -> None:
    for model in models[~names_a_class][:1]:
        raise ValueError(
            f"{show(model)} holds none of the true classes, so it is hardly a classifier's "
            "predictions. Remove it, or spell its classes as the labels are spelled."
        )

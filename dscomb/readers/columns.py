"""A column that is held in full, as values or as names."""

import itertools
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.cells import Cells
from dscomb.readers.codes import Coded
from dscomb.readers.names import is_total_name
from dscomb.readers.values import cell_value, fold, is_missing, is_word, spell, trim

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)  # 007 stays text, since 7 may be another id


def interpret(column: Coded, decimal_comma: bool) -> Cells:
    values = [cell_value(cell, decimal_comma) for cell in column.cells]
    used = values if len(values) <= 2 else [values[code] for code in pd.unique(column.codes)]
    if all(value in (0, 1) for value in used):
        return np.array([value == 1 for value in values], np.uint8).take(column.codes)
    is_plain = all(isinstance(v, int | float) and abs(v) < 2**53 for v in values)
    return np.array(values, None if is_plain else object).take(column.codes)


def as_written(column: Coded, decimal_comma: bool) -> Cells:
    """Numbers, or categories that keep their words. Letter case follows the commonest form."""
    codes, used = pd.factorize(column.codes)
    order = np.argsort(-np.bincount(codes), kind="stable")
    codes, values, spellings = order.argsort()[codes], [], dict[str, str]()
    for cell in map(column.cells.__getitem__, used[order]):
        value = trim(spell(cell)) if is_word(cell) else cell_value(cell, decimal_comma)
        values.append(spellings.setdefault(fold(value), value) if isinstance(value, str) else value)
    if all(map(is_missing, spellings)):
        values = [np.nan if is_missing(value) else value for value in values]
    is_plain = all(isinstance(value, int | float) and not abs(value) >= 2**53 for value in values)
    return np.array(values, None if is_plain else object).take(codes)


def tidy(column: Coded) -> Coded:
    """The cells as texts without stray spaces, each listed once, in the order of first use."""
    merged, texts = pd.factorize(np.array([trim(spell(cell)) for cell in column.cells], object))
    codes, used = pd.factorize(merged.astype(np.int32).take(column.codes))
    return Coded(texts[used].tolist(), codes.astype(np.int32))


def as_ids(texts: list[str]) -> pd.Index:
    """Whole numbers, if all are such."""
    return pd.Index(list(map(int, texts)) if all(map(_WHOLE.fullmatch, texts)) else texts)


def check_filled(column: Coded, role: str, name: str) -> None:
    """Refuse a blank cell in a tidy column."""
    if "" in column.cells:
        row = int((column.codes == column.cells.index("")).argmax()) + 1
        raise ValueError(f"Row {row} of the data names no {role} in column {name!r}.")


def closing_totals(ids: Coded) -> list[str]:
    """The ids of the last rows of a tidy column, as far as they are named like totals."""
    last = itertools.takewhile(is_total_name, map(ids.cells.__getitem__, ids.codes[::-1]))
    totals = list(dict.fromkeys(last))[::-1]
    return totals if len(totals) < len(ids.cells) else []


def is_among(column: Coded, names: Collection[str]) -> NDArray[np.bool_]:
    return np.array([cell in names for cell in column.cells], bool).take(column.codes)


def scheme_labels(column: Coded, is_class: bool, decimal_comma: bool) -> Any:
    """Classes go by their values, as labels do, and groups by their names."""
    if is_class:
        return interpret(column, decimal_comma)
    names = tidy(column)
    return np.array([name or None for name in names.cells], object).take(names.codes)

"""What the text of a cell means."""

import math
import re
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import pandas as pd

_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}
_BLANK = {"", "nan"}
_NO_VALUE = {"na", "n/a", "<na>", "null", "none", "-", "?", "#n/a", "#div/0!", "#value!", "#ref!"}
_NUMBER = r"[+-]?(?:(?:\d+{0}?\d*|{0}\d+)(?:e[+-]?\d+)?|inf)"
_WITH_POINT = re.compile(_NUMBER.format(r"\."), re.ASCII)
_WITH_COMMA = re.compile(_NUMBER.format(","), re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_LONGEST_NUMBER = 64


def trim(text: str) -> str:
    return normalize("NFC", text.strip())  # macOS writes é as two letters


def fold(name: str) -> str:
    return trim(name).casefold()


def is_missing(value: Any) -> bool:
    """Whether a cell's value stands for none. A class may be spelled so too."""
    return fold(value) in _NO_VALUE if isinstance(value, str) else pd.isna(value) is True


def is_word(cell: Any) -> bool:
    """Whether it is one of those that also stand for 0 and 1."""
    return isinstance(cell, bool) or (isinstance(cell, str) and fold(cell) in _WORDS)


def spell(cell: Any) -> str:
    """A value as text, so that 1 and 1.0 are spelled alike, and a missing one is blank."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else "" if math.isnan(cell) else str(cell)
    return "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell)


def has_decimal_commas(cells: Iterable[Any]) -> bool:
    """Whether some cell is a number whose comma cannot be a thousands separator."""
    texts = (fold(cell) for cell in cells if isinstance(cell, str) and "," in cell)
    return any(
        not isinstance(cell_value(text, True), str) and not _MAYBE_THOUSANDS.fullmatch(text)
        for text in texts
    )


def cell_value(cell: Any, decimal_comma: bool) -> Any:
    """A number where the cell spells one, None where it is blank, and otherwise its text."""
    if not isinstance(cell, str):
        return cell
    text = fold(cell).replace("−", "-")
    if text in _BLANK:
        return None
    number = _WITH_COMMA if decimal_comma else _WITH_POINT
    if len(text) <= _LONGEST_NUMBER and number.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text.replace(",", "."))
    return _WORDS.get(text, trim(cell))

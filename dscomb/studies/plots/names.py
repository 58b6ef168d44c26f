"""Users' names, made fit for a picture."""

from collections.abc import Iterable
from itertools import accumulate
from unicodedata import east_asian_width

from dscomb.data.text import spelled_out

_BREAKS = " /_-,"
_LINE = 36


def _width(text: str) -> int:
    return sum(1 + (letter in "MW@" or east_asian_width(letter) in "WF") for letter in text)


def _fitting(text: str, width: int) -> int:
    """How many of the first letters fit."""
    return sum(total <= width for total in accumulate(map(_width, text[:width])))


def shorten(name: object, width: int) -> str:
    """With control characters spelled out, and without its middle if it is too wide."""
    text = spelled_out(str(name))
    if _width(text) <= width:
        return text
    head, tail = (_fitting(end, (width - 1) // 2) for end in (text, text[::-1]))
    return f"{text[:head]}…{text[-tail:]}"


def _fold(text: str) -> str:
    """On two lines if need be, after a separator where there is one."""
    if _width(text) <= _LINE:
        return text
    first, last = len(text) - _fitting(text[::-1], _LINE), _fitting(text, _LINE)
    cut = next((i for i in range(last, first - 1, -1) if text[i - 1] in _BREAKS), last)
    return f"{text[:cut].rstrip()}\n{text[cut:]}"


def row_names(names: Iterable[object]) -> list[str]:
    """Names that shortening has made equal are numbered."""
    short = [_fold(shorten(name, 2 * _LINE - 2)) or " " for name in names]
    return [
        f"{name} ({short[: i + 1].count(name)})" if short.count(name) > 1 else name
        for i, name in enumerate(short)
    ]

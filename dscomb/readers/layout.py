"""Where the table lies in a text: its separator, its header and its first row of data."""

import csv
import itertools
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, TextIO

from dscomb.readers.names import is_id_name, listed
from dscomb.readers.request import Request
from dscomb.readers.values import cell_value, fold, is_missing

SEPARATORS = "\t;|, "  # a tie goes to the earlier one, since commas may be decimal
_PEEK_ROWS = 50

Text = Callable[[], TextIO]  # opens the file at its start


class Row(NamedTuple):
    cells: list[str]
    start: int  # positions in the text
    stop: int

    @property
    def extent(self) -> int:
        """The number of cells up to the last one that is not blank."""
        return next(n for n in range(len(self.cells), 0, -1) if self.cells[n - 1].strip())


class Layout(NamedTuple):
    separator: str
    names: list[str] | None
    width: int
    data_start: int
    first_filled: int  # the first column in which the first row is not blank


def _peek(text: Text, separator: str) -> list[Row]:
    """The first rows that are not blank."""
    start, stop, rows = 0, 0, []

    def lines() -> Iterator[str]:
        nonlocal stop
        with text() as file:
            for line in file:
                stop += len(line)
                yield line

    try:
        for cells in csv.reader(lines(), delimiter=separator):
            if any(cell.strip(SEPARATORS).strip() for cell in cells):
                rows.append(Row(cells, start, stop))
            start = stop
            if len(rows) == _PEEK_ROWS:
                break
    except csv.Error:  # under the wrong separator, a wide row is one overlong cell
        return []
    return rows


def _commonest(values: list[int]) -> int:
    return statistics.mode(reversed(values))  # titles come first, so later rows win a tie


def _agreement(rows: list[Row]) -> float:
    """The share of rows that have the commonest number of cells, if that is above one."""
    widths = [len(row.cells) for row in rows] or [1]
    width = _commonest(widths)
    return widths.count(width) / len(widths) if width > 1 else 0


def _split(text: Text) -> tuple[str, list[Row]]:
    # Names and titles are full of spaces, so a space is the separator only if nothing else is.
    for candidates in (SEPARATORS.strip(" "), " "):
        splits = [(separator, _peek(text, separator)) for separator in candidates]
        separator, rows = max(splits, key=lambda split: _agreement(split[1]))
        if _agreement(rows):
            return separator, rows
    return ",", _peek(text, ",")


def _values(row: Row) -> list[object]:
    values = (cell_value(cell, "," in cell) for cell in row.cells[: row.extent])
    return [None if is_missing(value) else value for value in values]


def _ask_header(row: Row) -> NoReturn:
    raise ValueError(
        f"The first row, {listed(row.cells)}, may be the numbers of the columns or a row of data. "
        "Say which with header=True or header=False (--header, --no-header)."
    )


def _is_header_of_scores(row: Row) -> bool:
    """Any number may be a score, so a row of numbers is a header only if it names the ids."""
    first, *others = _values(row)
    names_ids = first is not None and is_id_name(row.cells[0])
    names_ids |= first is None and others == list(range(len(others)))  # as pandas saves an array
    if any(isinstance(value, str) for value in others or [first]) or names_ids:
        return True
    if not all(value in (0, 1, None) for value in others) or _is_header(row):
        _ask_header(row)
    return False


def _is_header(row: Row) -> bool:
    """Tell the names of columns from a row of 0/1 cells, even one with a bad cell in it."""
    values = _values(row)
    outcomes = values[1:] if len(values) > 1 and values[0] not in (0, 1) else values
    names = [value for value in outcomes if value not in (0, 1, None)]
    if len(set(outcomes)) < len(outcomes):
        return 2 * len(names) > len(outcomes)
    is_numbered = any(outcomes == list(range(n, n + len(outcomes))) for n in (0, 1))
    if is_numbered and (len(outcomes) > 2 or is_id_name(row.cells[0])):
        return True
    if outcomes in ([0], [0, 1]) and row.cells[row.extent - 1].strip().isdigit():
        _ask_header(row)
    return len(names) >= min(2, len(outcomes))


def _count_titles(rows: list[Row], extent: int, named: set[str], has_scores: bool) -> int:
    """A title has no outcomes. It is shorter than the table, or lies above an evident header."""

    def is_words(row: Row) -> bool:
        return not any(v in (0, 1) or (has_scores and isinstance(v, float)) for v in _values(row))

    def has_named(row: Row) -> bool:
        return row.extent > 1 and not named.isdisjoint(map(fold, row.cells))

    def is_evident_header(row: Row) -> bool:
        cells = [cell for cell in row.cells if cell.strip()]
        return has_named(row) if named else len(cells) >= extent and any(map(is_id_name, cells))

    top = list(itertools.takewhile(is_words, rows))
    headers = [n for n, row in enumerate(top) if row.extent >= extent and is_evident_header(row)]
    is_title = [row.extent < extent and not has_named(row) for row in top]
    return headers[0] if headers else [*is_title, False].index(False)


def find_layout(text: Text, request: Request, separator: str | None = None) -> Layout:
    separator, rows = (separator, _peek(text, separator)) if separator else _split(text)
    named, header = set(map(fold, request.columns)) - {""}, request.header
    has_scores = request.rules.threshold is not None
    if not rows:
        raise ValueError("The file is empty, or holds no table.")
    extent = _commonest([row.extent for row in rows])

    titles = rows[: _count_titles(rows, extent, named, has_scores)]
    first = rows[len(titles)]
    if header is None:
        header = bool(named) or (_is_header_of_scores if has_scores else _is_header)(first)
    if not header and titles and titles[-1].extent > 1:
        raise ValueError(
            f"The header has {titles[-1].extent} names, but the rows below it have {extent} cells."
        )
    width = _commonest([len(row.cells) for row in rows[len(titles) :]])
    filled = next(i for i, cell in enumerate(first.cells) if cell.strip())
    if not header:
        return Layout(separator, None, width, first.start, filled)
    if not first.extent <= width <= len(first.cells) + (width - extent):
        raise ValueError(
            f"The header has {len(first.cells)} names, but the rows below it have {width} cells."
        )
    names = [name.strip() for name in first.cells[:width]]
    names += [""] * (width - len(names))
    return Layout(separator, names, width, first.stop, filled)

"""A table as a stream of batches of rows, and a text as such a stream."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.csv

from dscomb.data.cells import show
from dscomb.data.memory import budget, n_threads
from dscomb.readers.layout import SEPARATORS, Layout, Text, find_layout
from dscomb.readers.request import Request
from dscomb.readers.threads import map_ahead

_BLOCK_BYTES = 2**21
_BYTES_A_COLUMN = 1024  # pyarrow pays for each column of each block, so wide blocks are larger
_LEAST_BYTES_A_COLUMN = 128
_MOST_BLOCK_BYTES = 2**27
_BLOCK_SHARE = 32  # of the budget, since a parsed block is many times its text
_LONGEST_QUOTE = 2**26
_MOST_BLOCK_ROWS = 2**16  # since a cell may be a long text


class Source(NamedTuple):
    names: Sequence[str | None]  # None in a file without a header
    batches: Iterator[Any]  # of Arrow, or 2-D numpy arrays
    is_text: bool = False  # if so, blank rows and columns are no part of the table
    first_filled: int = 0  # a column that is sure to have a name or a cell
    indexes: Collection[int] = ()  # the columns that pandas had as its index
    notes: Sequence[str] = ()


class _Parsed(NamedTuple):
    batches: list[Any]
    n_rows: int  # blank ones included
    ragged: Any  # the first row of another length, or None


def _block_bytes(width: int) -> int:
    wanted = min(max(_BLOCK_BYTES, _BYTES_A_COLUMN * width), budget() // _BLOCK_SHARE)
    return min(max(wanted, _LEAST_BYTES_A_COLUMN * width), _MOST_BLOCK_BYTES)


def block_rows(width: int, has_floats: bool) -> int:
    """Floats may all differ, and then each becomes a Python object."""
    row_bytes = max(1, width) * (8 if has_floats else 1)
    return max(1, min(_block_bytes(width) // row_bytes, _MOST_BLOCK_ROWS))


def blocks_at_once(width: int) -> int:
    return min(n_threads(), budget() // (_BLOCK_SHARE * _block_bytes(width)))


def _whole_rows(text: TextIO, separator: str, size: int) -> Iterator[Any]:
    """Blocks of UTF-8, each cut at the first end of a line outside quotes after `size` letters.

    pyarrow's open_csv is no substitute: it reads 32 blocks ahead, refuses a row longer than a
    block, and aborts the interpreter if that exits while its thread is decoding.
    """
    # After a letter, a quote closes a cell or is a letter itself. That mostly spares the scan.
    letter = rf'[^{separator}\r\n"]'
    scan = rf'(?:[^"]++|(?<={letter})"++|"(?:[^"]++|"")*+")*+'
    closed = re.compile(rf'.*+(?<={letter}")|{scan}', re.DOTALL)
    while tail := text.read(size) + text.readline():
        block = pa.BufferOutputStream()
        block.write(b"\n")  # or pyarrow would drop a byte order mark at the start of any block
        block.write(tail.encode())
        limit = block.tell() + _LONGEST_QUOTE
        while not closed.fullmatch(tail, 0, tail.rfind('"') + 1) and (line := text.readline()):
            block.write(line.encode())
            if block.tell() > limit:
                raise ValueError("A cell opens a quote and does not close it.")
            tail = '"' + line
        yield block.getvalue()


def _parse(separator: str, reading: Any, converting: Any, block: Any) -> _Parsed:
    blank: list[Any] = []
    ragged: list[Any] = []

    def skip_if_blank(row: Any) -> str:
        is_blank = not row.text.strip(SEPARATORS).strip()
        (blank if is_blank else ragged).append(row)
        return "skip" if is_blank else "error"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
    )
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        return _Parsed([], 0, ragged[0])
    return _Parsed(table.to_batches(), len(table) + len(blank), None)


def _text_batches(open_text: Text, layout: Layout) -> Iterator[Any]:
    numbers = list(map(str, range(layout.width)))
    parse = partial(
        _parse,
        layout.separator,
        # Without threads of its own, pyarrow tells the number of a ragged row.
        pyarrow.csv.ReadOptions(column_names=numbers, use_threads=False, block_size=2**30),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(numbers, pa.string()), check_utf8=False
        ),
    )
    n_before = 0
    with open_text() as text:
        text.read(layout.data_start)
        blocks = _whole_rows(text, layout.separator, _block_bytes(layout.width))
        for batches, n_rows, row in map_ahead(parse, blocks, blocks_at_once(layout.width)):
            if row is not None:
                raise ValueError(
                    f"Row {n_before + row.number} of the data has {row.actual_columns} cells, but "
                    f"the table has {layout.width} columns: {show(row.text)}."
                )
            n_before += n_rows
            while batches:  # so that none is held while the next is parsed
                yield batches.pop(0)


def text_source(open_text: Text, request: Request, separator: str | None = None) -> Source:
    layout = find_layout(open_text, request, separator)
    names: Sequence[str | None] = layout.names or [None] * layout.width
    return Source(names, _text_batches(open_text, layout), True, layout.first_filled)

"""A CSV or Parquet file as named columns."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from dscomb.data.cells import show
from dscomb.readers.layout import SEPARATORS, Layout, find_layout

_PARQUET = {".parquet", ".pq"}
_BLOCK_BYTES = 2**26  # a row must fit into a block
# A table has too few letters to tell more encodings apart.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251"]


@dataclass(frozen=True)
class Column:
    """Cell i is `cells[codes[i]]`, so each spelling is interpreted once."""

    name: str | None  # None in a file without a header
    cells: list[Any]
    codes: NDArray[np.int32]

    def is_blank(self) -> NDArray[np.bool_]:
        return np.array([not str(cell).strip() for cell in self.cells], bool)[self.codes]


def _column(name: str | None, chunks: Any) -> Column:
    if not pa.types.is_dictionary(chunks.type):
        chunks = chunks.dictionary_encode()
    array = chunks.combine_chunks()
    cells, codes = array.dictionary.to_pylist(), array.indices
    if codes.null_count:
        cells, codes = [*cells, None], codes.cast(pa.int32()).fill_null(len(cells))
    return Column(name, cells, codes.to_numpy())


def _read_parquet(path: Path) -> list[Column]:
    table = pyarrow.parquet.ParquetFile(path).read()
    # pandas stores its index last, and under any name. It holds the ids.
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return [
        _column("" if name in indexes else name, chunks)
        for name, chunks in zip(table.column_names, table.columns, strict=True)
    ]


def _find_rows(path: Path, label: str | None, header: bool | None) -> tuple[Layout, bytes]:
    """The table's layout, and its rows of data in UTF-8."""
    with pa.input_stream(str(path)) as stream:  # decompresses by the file's suffix
        data = stream.read()
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)[
        "encoding"
    ]
    if encoding is None:
        raise ValueError("This is not a text table. Save it as CSV or Parquet.")
    text = data.decode(encoding)
    layout = find_layout(text, label, header)
    return layout, text[layout.data_start :].encode() or b"\n"  # pyarrow refuses no bytes


def _read_text(path: Path, label: str | None, header: bool | None) -> list[Column]:
    layout, rows = _find_rows(path, label, header)
    ragged = []

    def skip_if_blank(row: Any) -> str:
        if not row.text.strip(SEPARATORS).strip():
            return "skip"
        ragged.append(row)
        return "error"

    numbers = list(map(str, range(layout.width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(rows),
            # Without threads, a ragged row comes with its number.
            pyarrow.csv.ReadOptions(
                column_names=numbers, use_threads=False, block_size=_BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(numbers, pa.dictionary(pa.int32(), pa.string()))
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise ValueError(
            f"Row {ragged[0].number} of the data has {ragged[0].actual_columns} cells, but the "
            f"table has {layout.width} columns: {show(ragged[0].text)}."
        ) from None
    columns = list(map(_column, layout.names or itertools.repeat(None), table.columns))
    columns = [column for column in columns if column.name or not column.is_blank().all()]
    blank = np.ones(len(table), bool)
    for column in columns:
        blank &= column.is_blank()
        if not blank.any():
            return columns
    return [Column(column.name, column.cells, column.codes[~blank]) for column in columns]


def read_columns(path: Path, label: str | None, header: bool | None) -> list[Column]:
    is_parquet = path.suffix.lower() in _PARQUET
    columns = _read_parquet(path) if is_parquet else _read_text(path, label, header)
    if not columns or not len(columns[0].codes):
        raise ValueError("The table is empty: it has no rows of data.")
    return columns

"""Each format, and a DataFrame, as a source of batches."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dscomb.data.cells import show
from dscomb.data.tasks import spans
from dscomb.readers.batches import Source, block_rows, text_source
from dscomb.readers.files import File
from dscomb.readers.layout import Text
from dscomb.readers.names import listed
from dscomb.readers.request import Request
from dscomb.readers.sheets import SEPARATOR, sheet_text
from dscomb.readers.values import spell

_BUFFER_BYTES = 2**16
_JSON_BYTES = 2**20  # of lines that are held as Python objects
_JSON = msgspec.json.Decoder(dict[str, Any])
_NESTED = (list, dict, tuple, set, np.ndarray)


def _nested_notes(names: Sequence[Any]) -> list[str]:
    return [f"Skipped the nested fields {listed(names)}."] if names else []


def _height(schema: Any) -> int:
    return block_rows(len(schema), any(map(pa.types.is_floating, schema.types)))


def _as_text(cells: Sequence[Any]) -> Any:
    """Python objects of any types, with nulls for the nested ones."""
    kinds = set(map(type, cells))
    if kinds == {float}:  # each value is spelled once
        coded = pa.array(cells).dictionary_encode()
        return pa.array(map(spell, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    if kinds in ({str}, {int}, {bool}):  # the same, several times faster
        with suppress(UnicodeError, OverflowError):
            return pa.array(cells).cast(pa.string())
    # JSON may hold half of an emoji, as where a model's answer was cut short.
    texts = [None if isinstance(c, _NESTED) else spell(c).encode(errors="replace") for c in cells]
    return pa.array(texts, pa.string())


def _table_source(columns: Sequence[tuple[str, Any]], n_indexes: int = 0) -> Source:
    """From whole columns, the first of them an index. A null in `_as_text` is a nested value."""
    flat, nested = [], []
    for name, column in columns:
        if column.null_count and pa.types.is_string(column.type):
            if not any(map(bool, column.drop_null().unique().to_pylist())):
                nested.append(name)
                continue
            column = column.fill_null("(a nested value)")
        flat.append((name, column))
    table = pa.table([column for _, column in flat], [name.strip() for name, _ in flat])
    batches = iter(table.to_batches(_height(table.schema)))
    return Source(table.column_names, batches, False, 0, range(n_indexes), _nested_notes(nested))


def frame_source(frame: pd.DataFrame) -> Source:
    def to_arrow(column: Any) -> Any:
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        if is_plain:
            return pa.array(column)
        if pd.api.types.infer_dtype(column) == "string":
            return pa.array(column, pa.large_string(), from_pandas=True)
        return _as_text(column.tolist())

    index = frame.index
    has_ids = index.names != [None] or not index.equals(pd.RangeIndex(len(frame)))
    levels = [(name, index.get_level_values(i)) for i, name in enumerate(index.names) if has_ids]
    columns = [(spell(name), to_arrow(column)) for name, column in [*levels, *frame.items()]]
    return _table_source(columns, len(levels))


def _json_object(number: int, line: str) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except ValueError, RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError(
            f"Line {number} is not one whole JSON object, as each must be: {show(line.strip())}."
        )
    return fields


def _json_objects(lines: Sequence[str], first: int) -> list[dict[str, Any]]:
    try:
        return list(map(_JSON.decode, lines))
    except ValueError, msgspec.DecodeError, RecursionError:  # a NaN, a blank line or a bad one
        return [_json_object(*at) for at in enumerate(lines, first) if at[1].strip()]


def _json_source(open_text: Text) -> Source:
    """pyarrow's reader refuses a field whose type varies, even one that is not wanted."""
    chunks: dict[str, list[Any]] = {}
    n_lines, n_rows = 0, 0
    with open_text() as text:
        while lines := text.readlines(_JSON_BYTES):
            rows = _json_objects(lines, n_lines + 1)
            for name in dict.fromkeys(chain.from_iterable(rows)):
                if name not in chunks:
                    chunks[name] = [pa.repeat("", n_rows)]
            for name, pieces in chunks.items():
                pieces.append(_as_text([row.get(name) for row in rows]))
            n_lines, n_rows = n_lines + len(lines), n_rows + len(rows)
    return _table_source([(name, pa.chunked_array(pieces)) for name, pieces in chunks.items()])


def _parquet_source(file: Any) -> Source:
    schema = file.schema_arrow
    flat = [i for i, kind in enumerate(schema.types) if not pa.types.is_nested(kind)]
    nested = [field.name for field in schema if pa.types.is_nested(field.type)]
    # pandas stores its index last and under any name, but a run of numbers only as a description.
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    runs = [index for index in indexes if isinstance(index, dict) and index["name"] is not None]
    names = [*np.array(schema.names, object)[flat], *(str(run["name"]) for run in runs)]

    def batches() -> Iterator[Any]:
        top = 0
        for batch in file.iter_batches(_height(schema), use_threads=False):
            rows, batch = np.arange(top, top + len(batch)), batch.select(flat)
            for run in runs:
                batch = batch.append_column("", pa.array(run["start"] + run["step"] * rows))
            top += len(batch)
            yield batch

    ids = [i for i, name in enumerate(names) if name in indexes or i >= len(flat)]
    return Source([name.strip() for name in names], batches(), False, 0, ids, _nested_notes(nested))


def _array_source(path: Path) -> Source:
    try:
        array: Any = np.lib.format.open_memmap(path, mode="r")  # which cannot unpickle
    except Exception as error:  # a damaged header fails in Python's own parser, in many ways
        raise ValueError(f"This is no .npy array of numbers or text: {error}") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufU":
        raise ValueError(
            "The array must hold numbers or text, with items in rows and models in columns, but "
            f"its shape is {array.shape} and its type is {array.dtype}."
        )
    array = array[:, None] if array.ndim == 1 else array
    runs = (
        spans(len(array), block_rows(array.shape[1], array.dtype.kind == "f")) if array.size else []
    )
    return Source([None] * array.shape[1], (array[top:bottom] for top, bottom in runs))


@contextmanager
def open_source(file: File, request: Request) -> Iterator[Source]:
    if file.format != "sheets":
        request.refuse("sheet", to="a file that is no workbook")
    if file.format not in ("text", "sheets"):
        request.refuse("header", to=f"the {file.format} format")
    if file.format == "text":
        yield text_source(file.text(), request)
    elif file.format == "jsonl":
        yield _json_source(file.text())
    else:
        with file.unpacked() as path:
            if file.format == "sheets":
                yield text_source(sheet_text(path, request.sheet), request, SEPARATOR)
            elif file.format == "npy":
                yield _array_source(path)
            else:  # buffered, or whole row groups would be loaded
                buffering = {"pre_buffer": False, "buffer_size": _BUFFER_BYTES}
                with pyarrow.parquet.ParquetFile(path, **buffering) as parquet:
                    yield _parquet_source(parquet)

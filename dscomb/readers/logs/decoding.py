"""JSON into typed records. A parser skips the fields that a record does not declare."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import pyarrow as pa

from dscomb.readers.logs.finding import open_text

T = TypeVar("T")


@contextmanager
def reading(place: Path | str) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except (ValueError, OSError, RecursionError, msgspec.DecodeError, pa.ArrowException) as error:
        raise ValueError(f"{place}: {str(error).rstrip('.')}.") from None


def decode(text: str | bytes, kind: type[T], line: int = 1) -> T:
    """`line` is the number in its file of the text's first line."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        pass
    # The tools write NaN and halves of surrogate pairs, which only the slower parser takes.
    try:
        lenient = json.loads(text, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        place = f"line {line + error.lineno - 1}, column {error.colno}"
        raise ValueError(
            f"The JSON is damaged at {place}: {error.msg.removesuffix(' at')}"
        ) from None
    strict = json.dumps(lenient, ensure_ascii=False).encode(errors="replace")
    return msgspec.json.decode(strict, type=kind)


def load(path: Path, kind: type[T]) -> T:
    with reading(path), open_text(path) as text:
        return decode(text.read(), kind)

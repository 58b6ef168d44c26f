"""JSON into typed records. The parser skips the fields that a record does not declare."""

import json
from pathlib import Path

import msgspec

from dscomb.readers.files import naming
from dscomb.readers.logs.finding import open_utf8


def _standard(data: bytes, first_line: int) -> bytes:
    """The tools write NaN and halves of surrogate pairs, which the fast parser refuses."""
    try:
        value = json.loads(data.decode().rstrip(), parse_constant=lambda _: None)
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise ValueError(f"The text at line {line} is not UTF-8.") from None
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise ValueError(f"The JSON is damaged at {place}: {cause}.") from None
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def decode[T](data: bytes, kind: type[T], line: int | None = None) -> T:
    """`line` is the number of the data's line, in a file with a record on each."""
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError, UnicodeDecodeError:
            return msgspec.json.decode(_standard(data, line or 1), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        what = "The log" if line is None else f"The record at line {line}"
        raise ValueError(f"{what} is not as its tool writes it: {error}.") from None


def load[T](path: Path, kind: type[T]) -> T:
    with naming(path), open_utf8(path) as file:
        return decode(file.read(), kind)

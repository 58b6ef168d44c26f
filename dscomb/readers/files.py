"""A table's file, compressed or not, and the library that parses it."""

import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any, Literal, TextIO

import chardet
import pyarrow as pa

from dscomb.data.cells import show
from dscomb.data.places import PathLike, as_place, temporary_directory
from dscomb.readers.names import listed

Format = Literal["text", "sheets", "parquet", "jsonl", "npy"]

_SUFFIXES: dict[Format, str] = {
    "text": ".csv .tsv .tab",
    "sheets": ".xlsx .xlsm .xlsb .xls .ods",
    "parquet": ".parquet .pq",
    "jsonl": ".jsonl .ndjson",
    "npy": ".npy",
}
_FORMATS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_PIECE_BYTES = 2**16
_SAMPLE_BYTES = 2**22
# A table has too few letters to tell more encodings apart.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251"]
_FAILURES = (ValueError, OSError, EOFError, pa.ArrowException)
_BAD_ARCHIVES = (lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def is_hidden(name: str) -> bool:
    """Whether a file is one that macOS or an open spreadsheet leaves beside the user's."""
    return PurePath(name).name.startswith((".", "~$"))


def _open_member(path: str) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:  # an open member keeps the file open
            names = [n for n in archive.namelist() if not (n.endswith("/") or is_hidden(n))]
            if len(names) != 1:
                found = listed(names) or "none"
                raise ValueError(f"An archive must hold one file, but this has {found}. Unpack it.")
            return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that zipfile lacks
        raise ValueError(f"{error}. Unpack the archive.") from None


_OPENERS: dict[str, Callable[[str], Any]] = {
    ".gz": partial(pa.input_stream, compression="gzip"),
    ".bz2": partial(pa.input_stream, compression="bz2"),
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".lz4": partial(pa.input_stream, compression="lz4"),
    ".xz": lzma.open,
    ".zip": _open_member,
}


def plain_name(name: str) -> PurePath:
    """A file's name without the suffix of its compression."""
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def is_table_name(name: str) -> bool:
    return plain_name(name).suffix.lower() in _FORMATS or name.lower().endswith(".zip")


class File:
    """A file on a disk. Its suffix tells its format, and by default that is text."""

    def __init__(self, path: Path) -> None:
        self._path, self._opener = path, _OPENERS.get(path.suffix.lower())
        self.stem, self._suffix = plain_name(path.name).stem, plain_name(path.name).suffix
        if self._opener is _open_member:
            with self.open() as member:
                self._suffix = PurePath(member.name).suffix
            if not is_table_name(path.stem):  # as in gpt-3.5.zip
                self.stem = path.stem
        suffix = self._suffix.lower()  # in a folder, a .json is more likely settings than a table
        self.format = _FORMATS.get(suffix, "jsonl" if suffix == ".json" else "text")

    def open(self) -> Any:
        return self._opener(str(self._path)) if self._opener else self._path.open("rb")

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """The file itself, or a temporary copy that is not compressed."""
        if self._opener is None:
            yield self._path
            return
        with tempfile.TemporaryDirectory(prefix="dscomb-", dir=temporary_directory()) as folder:
            copy = Path(folder, "table" + self._suffix)
            with self.open() as stream, copy.open("wb") as file:
                shutil.copyfileobj(stream, file)
            yield copy

    def text(self) -> Callable[[], TextIO]:
        """What opens the text. Its start tells the encoding, with later pieces beyond ASCII."""
        sample = b""
        with self.open() as stream:
            while len(sample) <= _SAMPLE_BYTES and (piece := stream.read(_PIECE_BYTES)):
                if not sample or not piece.isascii():
                    sample += piece
        found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise ValueError(
                f"This is not a text table, and the suffix {show(self._suffix)} names no other "
                "format. Save it as .csv, .xlsx, .parquet, .jsonl or .npy."
            )
        return lambda: io.TextIOWrapper(self.open(), found["encoding"], newline="")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Name the source in any error."""
    try:
        yield
    except _FAILURES + _BAD_ARCHIVES as error:
        raise ValueError(f"{source}: {error}") from None


def check_exists(source: PathLike) -> None:
    if not as_place(source).exists() and not as_place(source).is_folder():
        raise FileNotFoundError(f"There is no file at {source}.")


@contextmanager
def opened(source: PathLike) -> Iterator[File]:
    with as_place(source).as_file() as path, naming(source):
        yield File(path)

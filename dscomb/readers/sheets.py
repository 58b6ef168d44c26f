"""A sheet of a workbook as text, in which titles and headers are found as in any other."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dscomb.readers.layout import Text
from dscomb.readers.names import listed
from dscomb.readers.values import spell

SEPARATOR = ","


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except BaseException as error:  # a panic in Rust is no Exception, and cannot be imported
        if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
            raise ValueError(f"This workbook cannot be read: {error}.") from None
        raise


def _choose(book: Any, wanted: str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    elif wanted in (names := [sheet.name for sheet in sheets]):
        names = [wanted]
    else:
        raise ValueError(f"No sheet is named {wanted!r}. The workbook has {listed(names)}.")
    loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = [sheet for sheet in loaded if sheet.height]
    if len(filled) > 1:
        raise ValueError(
            f"The sheets {listed([sheet.name for sheet in filled])} are all filled. Choose one "
            "with sheet='NAME' (--sheet NAME)."
        )
    if not filled:
        raise ValueError("The sheet is empty.")
    return filled[0]


def sheet_text(path: Path, sheet: str | None) -> Text:
    text = io.StringIO()
    with _workbook(path) as book:
        rows = _choose(book, sheet).iter_rows()
        csv.writer(text, delimiter=SEPARATOR).writerows(map(spell, row) for row in rows)
    data = text.getvalue().encode()
    return lambda: io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")

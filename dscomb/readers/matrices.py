"""A wide table, one row an object, as an error matrix."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from dscomb.data.cells import Cells, show
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.outputs import PathLike, local_path
from dscomb.readers.tables import Column, read_columns
from dscomb.readers.values import cell_value, fold, has_decimal_commas, is_id_name, is_notes_name

Polarity = Literal["errors", "correct"]

_COMPRESSED = {".gz", ".bz2", ".zst", ".lz4"}


@contextmanager
def opened(source: PathLike) -> Iterator[tuple[Path, str]]:
    """Yield the file's path and its dataset's name, and name the file in any error."""
    path = local_path(source)
    if not path.is_file():
        raise FileNotFoundError(f"There is no file at {path}.")
    try:
        yield path, (path.with_suffix("") if path.suffix in _COMPRESSED else path).stem
    except (ValueError, OSError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from None


def _interpret(column: Column, decimal_comma: bool) -> Cells:
    values = [cell_value(cell, decimal_comma) for cell in column.cells]
    used = values if len(values) <= 2 else [values[code] for code in pd.unique(column.codes)]
    if all(value in (0, 1) for value in used):
        return np.array([value == 1 for value in values], np.uint8)[column.codes]
    is_plain = all(isinstance(v, int | float) and abs(v) < 2**53 for v in values)
    return np.array(values, None if is_plain else object)[column.codes]


def _label_position(columns: list[Column], label: str) -> int:
    for same in (str, fold):
        found = [i for i, column in enumerate(columns) if same(column.name or "") == same(label)]
        if len(found) == 1:
            return found[0]
    names = ", ".join(show(column.name) for column in columns[:10])
    raise ValueError(
        f"{len(found) or 'No'} columns are named {label!r}, and one must be. The table has "
        f"{names}{', ...' if len(columns) > 10 else ''}."
    )


def _holds_ids(cells: Cells, is_data: Callable[[Any], bool]) -> bool:
    """Whether a first column of any name is all different texts or whole numbers, unlike data."""
    values = cells.tolist()
    n_strangers = sum(not is_data(value) for value in values)
    if all(isinstance(value, str) for value in values):
        return n_strangers == len(set(values)) == len(values)
    is_whole = all(
        isinstance(v, str) or (isinstance(v, int | float) and v % 1 == 0) for v in values
    )
    return is_whole and len(set(values)) == len(values) and n_strangers >= max(2, len(values) / 2)


def _ids(column: Column, cells: Cells) -> pd.Index:
    spelled = np.array(column.cells, object)[column.codes]
    ids = pd.Index(cells if cells.dtype.kind in "iu" else spelled, name=column.name or "(unnamed)")
    if ids.has_duplicates and not pd.Index(spelled).has_duplicates:
        ids = pd.Index(spelled, name=ids.name)  # such as 7 and 007
    for repeated in ids[ids.duplicated()][:1]:
        raise ValueError(
            f"The id {show(repeated)} is repeated in column {show(ids.name)}. A wide table has one "
            "row for each object: drop the repeats, or give them ids of their own."
        )
    return ids


def read_frame(
    path: Path, label: str | None, header: bool | None, *, features: bool = False
) -> tuple[pd.DataFrame, Cells]:
    """The table without its ids, notes and label column, and the labels (or just 0 and 1)."""
    columns = read_columns(path, label, header)
    decimal_comma = has_decimal_commas(cell for column in columns for cell in column.cells)
    cells = {i: _interpret(column, decimal_comma) for i, column in enumerate(columns)}
    labels = np.array([0, 1]) if label is None else cells.pop(_label_position(columns, label))
    classes = set(labels.tolist())

    def is_data(value: Any) -> bool:
        return not isinstance(value, str) if features else value in classes

    def is_id(i: int) -> bool:
        name = columns[i].name
        if name is None or not is_id_name(name):
            return i == 0 and _holds_ids(cells[i], is_data)
        # A classifier or a feature may bear such a name too.
        values = cells[i].tolist()
        return len(set(values)) == len(values) or not all(map(is_data, values))

    for i in [i for i in cells if is_notes_name(columns[i].name or "")]:
        if not any(value is not None and is_data(value) for value in cells[i].tolist()):
            del cells[i]
    objects: pd.Index = pd.RangeIndex(1, len(columns[0].codes) + 1)
    id_columns = list(filter(is_id, cells))
    if id_columns:
        distinct = [i for i in id_columns if len(pd.unique(columns[i].codes)) == len(objects)]
        chosen = (distinct or id_columns)[-1]
        objects = _ids(columns[chosen], cells[chosen])
        cells = {i: column for i, column in cells.items() if i != chosen and i not in distinct}
    if not cells:
        raise ValueError("The table has no columns besides ids and labels.")
    names = [i + 1 if columns[i].name is None else columns[i].name for i in cells]
    return pd.DataFrame(np.stack(list(cells.values())).T, objects, names, copy=False), labels


def _ignore_case(frame: pd.DataFrame, labels: Cells) -> tuple[pd.DataFrame, Cells]:
    """Fold letter case, unless it tells two classes apart."""
    classes = {label for label in labels.tolist() if isinstance(label, str)}
    if not classes or len(set(map(fold, classes))) < len(classes):
        return frame, labels
    folded = np.frompyfunc(lambda value: fold(value) if isinstance(value, str) else value, 1, 1)
    return pd.DataFrame(folded(frame.to_numpy()), frame.index, frame.columns), folded(labels)


def _from_predictions(frame: pd.DataFrame, labels: Cells, name: str) -> ErrorMatrix:
    errors = ErrorMatrix.from_predictions(frame, labels, name)
    for column in frame.columns[~frame.isin(pd.unique(labels)).any().to_numpy()][:1]:
        raise ValueError(
            f"Column {show(column)} holds none of the true classes, so it is hardly a classifier's "
            "predictions. Remove it, or spell its classes as the labels are spelled."
        )
    return errors


def read_table(
    path: PathLike,
    values: Polarity | None = None,
    label: str | None = None,
    *,
    header: bool | None = None,
) -> ErrorMatrix:
    """Read a wide CSV or Parquet table: a row for each object, a column for each classifier.

    The separator, the encoding, a title, empty rows and a column of ids are found by themselves.

    Parameters
    ----------
    path : path
    values : {"errors", "correct"}, optional
        What a 1 means in a table of 0/1 cells. It is never guessed.
    label : str, optional
        Instead of `values`: the column of true classes. The other columns hold predictions.
    header : bool, optional
        Whether the first row holds names. Needed only when that cannot be told.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "scores.csv")
    ...     _ = path.write_text("item;small;large\\nq1;1;1\\nq2;0;1\\nq3;0;0\\n")
    ...     read_table(path, values="correct")
    <ErrorMatrix 'scores': 3 objects x 2 classifiers>
    """
    with opened(path) as (file, name):
        if values not in ("errors", "correct", None) or (values is None) == (label is None):
            raise ValueError(
                "Say what the cells hold, in one way: values='correct' (--values correct) if 1 is "
                "a right answer, values='errors' (--values errors) if 1 is a mistake, or "
                "label='COLUMN' (--label COLUMN) if they are predictions."
            )
        frame, labels = read_frame(file, label, header)
        if label is not None:
            return _from_predictions(*_ignore_case(frame, labels), name)
        build = ErrorMatrix.from_errors if values == "errors" else ErrorMatrix.from_correct
        return build(frame, name)

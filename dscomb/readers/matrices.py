"""A wide table, one row an object, as an error matrix."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from dscomb.data.cells import (
    Cells,
    Grid,
    as_labels,
    binary_rule,
    class_rule,
    describe_cell,
    foreign_to,
    show,
)
from dscomb.data.matrix import ErrorMatrix, check_shape
from dscomb.data.places import PathLike, as_place
from dscomb.data.slabs import gather
from dscomb.readers.codes import Coded
from dscomb.readers.roles import Roles, find_roles, interpret, may_have_role
from dscomb.readers.rules import Polarity
from dscomb.readers.tables import Table, scanned
from dscomb.readers.values import cell_value, fold

_COMPRESSED = {".gz", ".bz2", ".zst", ".lz4"}


@contextmanager
def opened(source: PathLike) -> Iterator[tuple[Path, str]]:
    """Yield the file's path and its dataset's name, and name the file in any error."""
    place = as_place(source)
    if not place.exists():
        raise FileNotFoundError(f"There is no file at {source}.")
    with place.as_file() as path:
        try:
            yield path, (path.with_suffix("") if path.suffix in _COMPRESSED else path).stem
        except (ValueError, OSError, pa.ArrowException) as error:
            raise ValueError(f"{source}: {error}") from None


def read_frame(path: Path, label: str, header: bool | None) -> tuple[pd.DataFrame, Cells]:
    """The features of a table, all in memory, and its labels."""
    with scanned(path, label, header, lambda _: True) as table:
        roles = find_roles(table, label, features=True)
        columns = [interpret(table.held[i], table.decimal_comma) for i in roles.columns]
    return pd.DataFrame(np.stack(columns).T, roles.objects, roles.names, copy=False), roles.labels


def _case_folding(labels: Cells) -> Callable[[Any], Any]:
    """Fold letter case, unless it tells two classes apart."""
    classes = {label for label in labels.tolist() if isinstance(label, str)}
    ignores_case = len(set(map(fold, classes))) == len(classes) > 0
    return lambda value: fold(value) if ignores_case and isinstance(value, str) else value


class _Marking:
    """Compares cells with the right answers: the labels, or the one digit that means correct."""

    def __init__(self, table: Table, roles: Roles, values: Polarity | None) -> None:
        self._table, self._roles = table, roles
        self._fold = _case_folding(roles.labels)
        if values is None:
            labels = as_labels(roles.labels, Grid(None, roles.objects, roles.names), "p")
            answers, distinct = pd.factorize(labels)
            classes = list(map(self._fold, distinct.tolist()))
            self._rule, self._is_bad = class_rule(classes[0]), foreign_to(classes)
        else:
            classes = [0, 1]
            answers = np.full(len(roles.objects), int(values == "correct"))
            self._rule = binary_rule(int(values == "errors"))
            self._is_bad = lambda value: value not in classes
        self._numbers = {value: number for number, value in enumerate(classes)}
        self._answers = answers.astype(np.min_scalar_type(len(classes)))
        self.holds_a_class = np.zeros(len(roles.columns), bool)

    def errors(self, block: Coded, top: int) -> NDArray[np.bool_]:
        """The errors of a block whose first row is `top`, with a row for each classifier."""
        values = [self._fold(cell_value(cell, self._table.decimal_comma)) for cell in block.cells]
        is_bad = np.array([pd.isna(value) or self._is_bad(value) for value in values])
        if is_bad.any() and (bad := is_bad[block.codes]).any():
            row = int(bad.any(axis=0).argmax())
            column = int(bad[:, row].argmax())
            place = self._roles.objects[top + row], self._roles.names[column]
            cell = describe_cell(values[block.codes[column, row]], *place)
            raise ValueError(f"{cell}, but {self._rule}.")
        no_class = len(self._numbers)
        numbers = [self._numbers.get(value, no_class) for value in values]
        given = np.array(numbers, self._answers.dtype).take(block.codes)
        self.holds_a_class |= given.min(axis=1, initial=no_class) < no_class
        errors: NDArray[np.bool_] = given != self._answers[top : top + given.shape[1]]
        return errors


def _to_matrix(table: Table, roles: Roles, values: Polarity | None, name: str) -> ErrorMatrix:
    check_shape(len(roles.objects), len(roles.columns))
    marking = _Marking(table, roles, values)
    slabs = map(marking.errors, table.blocks(roles.columns), table.edges)
    bits = gather(slabs, table.edges, len(roles.columns))
    for column in roles.names[~marking.holds_a_class][:1]:
        raise ValueError(
            f"Column {show(column)} holds none of the true classes, so it is hardly a classifier's "
            "predictions. Remove it, or spell its classes as the labels are spelled."
        )
    return ErrorMatrix(bits, name, roles.objects, roles.names)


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
    path : path or str
        A local file, or an ``s3://`` URL, which is downloaded to a temporary file.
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
        with scanned(file, label, header, partial(may_have_role, label)) as table:
            return _to_matrix(table, find_roles(table, label), values, name)

"""Tables of any layout, and folders of them, as error matrices."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.places import PathLike, as_place
from dscomb.readers.batches import Source
from dscomb.readers.fields import is_long, is_one_model
from dscomb.readers.files import check_exists, is_hidden, is_table_name, naming, opened
from dscomb.readers.logs import holds_logs, read_logs
from dscomb.readers.long import Part, join_parts, read_part
from dscomb.readers.names import listed
from dscomb.readers.request import Request, Totals
from dscomb.readers.rules import Missing, Polarity, Repeated, Rules
from dscomb.readers.sources import frame_source, open_source
from dscomb.readers.wide import read_wide


def _read_source(source: Source, request: Request, name: str | None) -> ErrorMatrix:
    if not source.names:
        raise ValueError("The table is empty: it has no columns of plain values.")
    if is_long(source, request):
        return join_parts([read_part(source, request, name, one_of_many=False)], request, name)
    return read_wide(source, request, name)


def tables_in(folder: PathLike) -> list[str]:
    return [n for n in as_place(folder).names() if is_table_name(n) and not is_hidden(n)]


def is_log(path: PathLike, score: str | None) -> bool:
    """Whether a path holds logs and no table. Naming a `score` column makes any file a table."""
    if score is not None or not holds_logs(path):
        return False
    return Path(path).expanduser().is_file() or all(
        holds_logs(Path(path, name)) for name in tables_in(path)
    )


def _read_folder(folder: PathLike, request: Request) -> ErrorMatrix:
    place, names, parts = as_place(folder), tables_in(folder), []
    with naming(folder):
        request.refuse("transpose", to="a folder of tables")
        if not names:
            raise ValueError("No file in this folder is a .csv, .tsv, .xlsx, .parquet or .jsonl.")
    for name in names:
        with opened(str(place / name)) as file, open_source(file, request) as source:
            parts.append(read_part(source, request, file.stem, one_of_many=True))
    others = sorted({name for name in place.names() if not is_hidden(name)} - set(names))
    with naming(folder):
        errors = join_parts(parts, request, Path(os.path.normpath(str(place))).name)
    return errors.with_notes(f"Skipped the files {listed(others)}.") if others else errors


def _join_files(parts: dict[str, Part], request: Request) -> dict[str, ErrorMatrix]:
    """Under the first path. Where two files have one name, their paths name the models."""
    stems = Counter(part.name for part in parts.values())
    named = [part if stems[part.name] == 1 else part.of_model(path) for path, part in parts.items()]
    folder = os.path.commonpath([Path(os.path.normpath(str(as_place(p)))) for p in parts])
    with naming(listed(parts)):
        name = named[0].name if len(named) == 1 else Path(folder).name
        return {next(iter(parts)): join_parts(named, request, name)}


def read_tables(paths: Sequence[str], request: Request) -> dict[str, ErrorMatrix]:
    """By their paths. Of several files, those that hold one model each become one matrix."""
    matrices, parts = {}, {}
    for path in paths:
        if as_place(path).is_folder():
            matrices[path] = _read_folder(path, request)
            continue
        with opened(path) as file, open_source(file, request) as source:
            if len(paths) > 1 and is_one_model(source, request):
                parts[path] = read_part(source, request, file.stem, one_of_many=True)
            else:
                matrices[path] = _read_source(source, request, file.stem)
    return matrices | (_join_files(parts, request) if parts else {})


def read_table(
    path: PathLike | pd.DataFrame,
    values: Polarity | None = None,
    label: str | None = None,
    *,
    header: bool | None = None,
    sheet: str | None = None,
    item: str | None = None,
    model: str | None = None,
    score: str | None = None,
    transpose: bool = False,
    totals: Totals | None = None,
    metric: str | None = None,
    filter: str | None = None,
    tasks: Sequence[str] | None = None,
    missing: Missing | None = None,
    repeated: Repeated | None = None,
    threshold: float | None = None,
    groups: str | None = None,
    group_before: str | None = None,
    stratify: str | None = None,
) -> ErrorMatrix:
    """Read a wide or a long table, or a folder with a table for each model.

    The layout, the separator, the encoding, a title, empty rows and a column of ids are found by
    themselves. The result's `notes` say what was found, and how many cells each rule touched.

    Parameters
    ----------
    path : path, str or DataFrame
        CSV, TSV, xlsx, Parquet, JSONL or npy, compressed or not, on a disk or at an ``s3://`` URL.
        The logs of an evaluation tool go to `read_logs`, and need no `values`.
    values : {"errors", "correct"}, optional
        What a 1 means in a table of 0/1 cells. It is never guessed.
    label : str, optional
        Instead of `values`: the column of true classes. The cells are then predictions.
    header : bool, optional
        Whether the first row holds names. Needed only when that cannot be told.
    sheet : str, optional
        The sheet of a workbook in which several are filled.
    item, model, score : str, optional
        The columns of a long table, where their names do not tell. `score` holds the predictions
        if there is a `label`, and `item` may name the ids of a wide table too.
    transpose : bool
        Each row is a model, and each column an item.
    totals : {"drop", "keep"}, optional
        What to do with last rows, or with columns, that are named like "Total" or "Mean".
    metric, filter : str, optional
        The rows to take, where a long table's column of that name holds several.
    tasks : sequence of str, optional
        The benchmarks to take from a long table. By default all are pooled.
    missing : {"wrong", "drop"}, optional
        Count a missing cell as an error, or leave its item out. By default it is refused.
    repeated : {"first", "last", "mean", "keep"}, optional
        For a cell with several values. "keep" gives each a row, and groups the rows by item.
    threshold : float, optional
        A cell at or above it counts as 1. By default only 0 and 1 are accepted.
    groups, stratify : str, optional
        A column of groups that partitions keep together, or of classes that they split evenly.
    group_before : str, optional
        Group the items by the part of their id before this text.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "scores.csv")
    ...     _ = path.write_text("item;small;large\\nq1;1;1\\nq2;0;1\\nq3;0;0\\n")
    ...     read_table(path, values="correct")
    <ErrorMatrix 'scores': 3 objects x 2 classifiers>
    """
    if not isinstance(path, pd.DataFrame):
        check_exists(path)
    has_logs = not isinstance(path, pd.DataFrame) and is_log(path, score)
    rules = Rules(
        missing=missing,
        repeated=repeated,
        threshold=threshold,
        groups=groups,
        group_before=group_before,
        stratify=stratify,
    )
    request = Request(
        values=values or ("correct" if has_logs and label is None else None),
        label=label,
        header=header,
        sheet=sheet,
        item=item,
        model=model,
        score=score,
        transpose=transpose,
        totals=totals,
        metric=metric,
        filter=filter,
        tasks=tasks,
        rules=rules,
    )
    if isinstance(path, pd.DataFrame):
        request.refuse("header", "sheet", to="a DataFrame")
        return _read_source(frame_source(path), request, None)
    if has_logs:
        layout = "label", "header", "sheet", "item", "model", "transpose", "totals"
        request.refuse(*layout, *["values"] * (values == "errors"), to="logs")
        return read_logs(path, metric=metric, filter=filter, tasks=tasks, **vars(rules))
    [errors] = read_tables([os.fspath(path)], request).values()
    return errors

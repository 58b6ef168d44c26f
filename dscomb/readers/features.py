"""A table of features and labels, and the families on it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dscomb.data.cells import Cells, show
from dscomb.data.features import is_greater_class
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.places import PathLike
from dscomb.data.text import counted
from dscomb.families import conjunction_space, conjunctions, linear, linear_space, stumps
from dscomb.methods.walks import random_walk
from dscomb.readers.columns import as_written, interpret
from dscomb.readers.files import opened
from dscomb.readers.names import position
from dscomb.readers.request import Request
from dscomb.readers.roles import find_roles
from dscomb.readers.rules import option
from dscomb.readers.sources import open_source
from dscomb.readers.tables import scanned
from dscomb.readers.values import cell_value, is_missing

_MOST_NAMED = 8


def _check_options(request: Request) -> None:
    unfit = "model", "score", "transpose", "metric", "filter", "tasks", "threshold"
    request.refuse(*unfit, to="a table of features")
    if request.rules.missing == "wrong" or request.rules.repeated == "mean":
        rule = "missing" if request.rules.missing == "wrong" else "repeated"
        request.refuse(rule, to="a table of features")


def _gaps(cells: Cells) -> Any:
    return np.array(list(map(is_missing, cells))) if cells.dtype == object else pd.isna(cells)


def _rows_to_keep(objects: pd.Index, request: Request) -> tuple[Any, list[str]]:
    """The rows that the rule for repeats keeps, and a note."""
    rule, repeats = request.rules.repeated, objects[objects.duplicated()]
    if rule is None and len(repeats):
        raise ValueError(
            f"The id {show(repeats[0])} is repeated in column {show(objects.name)}. Give "
            f"{option('repeated', 'first')}, 'last', or 'keep' to group the rows of an id."
        )
    ids = counted(repeats.nunique(), "repeated id")
    if rule == "first" or rule == "last":
        return ~objects.duplicated(rule), [f"Took the {rule} row of {ids}."]
    return np.ones(len(objects), bool), [f"Kept the rows of {ids}."] if rule else []


class Sample(NamedTuple):
    name: str
    X: pd.DataFrame
    y: Cells
    notes: list[str]


def _chosen(names: pd.Index, wanted: Sequence[str] | None) -> list[int]:
    places = {str(name): place for place, name in enumerate(names)}
    for name in wanted or ():
        if name not in places:
            known = ", ".join(map(show, list(places)[:_MOST_NAMED])) + ", ..." * (
                len(places) > _MOST_NAMED
            )
            raise ValueError(f"No feature is named {show(name)}. The table has {known}.")
    return [places[name] for name in dict.fromkeys(wanted)] if wanted else [*range(len(names))]


@contextmanager
def opened_sample(
    path: PathLike, request: Request, features: Sequence[str] | None, categories: bool = False
) -> Iterator[tuple[Sample, Callable[[str], Cells]]]:
    """The table, held whole, and a function for its groups or classes. Errors name the file.

    With `categories`, words such as yes and no stay words.
    """
    _check_options(request)
    with opened(path) as file, open_source(file, request) as source:
        with scanned(source, range(len(source.names))) as table:
            roles = find_roles(table, request, features=True, categories=categories)
            places = _chosen(roles.names, features)
            read = as_written if categories else interpret
            columns = [read(table.held[roles.columns[i]], table.decimal_comma) for i in places]
            labels = roles.labels
            if categories:
                label = position(table.names, str(request.label))
                labels = as_written(table.held[label], table.decimal_comma)
        kept, notes = _rows_to_keep(roles.objects, request)
        if request.rules.missing == "drop":
            gaps = map(pd.isna if categories else _gaps, columns)
            n_missing = (sum(gaps) + pd.isna(labels)) * kept
            kept &= n_missing == 0
            items, cells = int(np.count_nonzero(n_missing)), int(n_missing.sum())
            notes.append(f"Dropped {counted(items, 'item')} with {counted(cells, 'missing cell')}.")
        frame = pd.DataFrame(dict(enumerate(c[kept] for c in columns)), roles.objects[kept])
        frame.columns = pd.Index([roles.names[i] for i in places])
        notes = [*source.notes, *roles.notes, *notes]
        yield Sample(file.stem, frame, labels[kept], notes), lambda _: roles.scheme[kept]


def read_stumps(
    path: PathLike,
    request: Request,
    features: Sequence[str] | None = None,
    one_direction: bool = False,
) -> ErrorMatrix:
    with opened_sample(path, request, features) as ((name, X, y, notes), scheme):
        errors = stumps(X, y, not one_direction, name=name).with_notes(*notes)
        return request.rules.with_scheme(errors, scheme)


def conjunction_arguments(
    X: pd.DataFrame, y: Cells, positive: str | None, at_least: Sequence[str] | None
) -> dict[str, Any]:
    """From a sample that was read with its categories, and from the command line's options."""
    codes, spelled = pd.factorize(y, use_na_sentinel=False)
    classes = np.array([cell_value(each, False) for each in spelled.tolist()], object)[codes]
    target = cell_value(positive, False)
    if positive is None and not pd.isna(classes).any():
        classes, target = is_greater_class(classes, "without --positive, conjunctions"), True
    signs = dict.fromkeys(X.columns[_chosen(X.columns, at_least)] if at_least else (), ">=")
    return {"X": X, "y": classes, "positive": target, "signs": signs}


def read_conjunctions(
    path: PathLike,
    request: Request,
    features: Sequence[str] | None = None,
    positive: str | None = None,
    at_least: Sequence[str] | None = None,
    bins: int | None = None,
    walk: int | None = None,
) -> ErrorMatrix:
    with opened_sample(path, request, features, True) as ((name, X, y, notes), scheme):
        given = conjunction_arguments(X, y, positive, at_least)
        given |= {"bins": bins, "name": name}
        if walk is None:
            errors = conjunctions(**given)
        else:
            errors = random_walk(conjunction_space(**given), walk)
        return request.rules.with_scheme(errors.with_notes(*notes), scheme)


def read_linear(
    path: PathLike,
    request: Request,
    features: Sequence[str] | None = None,
    max_errors: int | None = None,
    walk: int | None = None,
) -> ErrorMatrix:
    if None not in (max_errors, walk):
        raise ValueError("Give --max-errors or --walk, not both.")
    with opened_sample(path, request, features) as ((name, X, y, notes), scheme):
        if walk is None:
            errors = linear(X, y, max_errors=max_errors, name=name)
        else:
            errors = random_walk(linear_space(X, y, name=name), walk)
        return request.rules.with_scheme(errors.with_notes(*notes), scheme)

"""The inputs of the command line: tables, stores, families on a table, and the built-in example."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import Partitions
from dscomb.data.places import as_place
from dscomb.families import stumps
from dscomb.readers.matrices import opened, read_frame, read_table
from dscomb.readers.rules import Polarity

Kind = TypeVar("Kind", ErrorMatrix, Partitions)


def example() -> dict[str, ErrorMatrix]:
    """All stumps of the Wisconsin breast-cancer data (Wolberg, Mangasarian and Street)."""
    from sklearn.datasets import load_breast_cancer

    return {"breast-cancer stumps": stumps(*load_breast_cancer(return_X_y=True))}


def _open_store(path: str, kind: type[Kind]) -> Kind:
    from dscomb.data.opening import open_zarr  # zarr is slow to import

    stored = open_zarr(path)
    if not isinstance(stored, kind):
        raise ValueError(f"The store {path} holds {type(stored).__name__}, not {kind.__name__}.")
    return stored


def load_partitions(given: int | str) -> int | Partitions:
    """A count as it is, or the partitions in a store."""
    return _open_store(given, Partitions) if isinstance(given, str) else given


def _load(
    path: str, values: Polarity | None, label: str | None, family: str | None, header: bool | None
) -> ErrorMatrix:
    is_store = as_place(path).is_folder()
    if family is None:
        if is_store:
            return _open_store(path, ErrorMatrix)
        return read_table(path, values, label, header=header)
    if label is None or values is not None or is_store:
        raise ValueError("--family needs a table of features and --label COLUMN, and no --values.")
    with opened(path) as (file, name):
        return stumps(*read_frame(file, label, header), name=name)


def load_inputs(
    sources: Sequence[str],
    values: Polarity | None,
    label: str | None,
    family: str | None,
    header: bool | None,
) -> dict[str, ErrorMatrix]:
    """Each input by its name, or by its path where two names are equal."""
    for place, count in Counter(map(as_place, sources)).most_common(1):
        if count > 1:
            raise ValueError(f"The input {place} is given {count} times.")
    matrices = {path: _load(path, values, label, family, header) for path in sources}
    names = [matrix.name or Path(path).stem for path, matrix in matrices.items()]
    return {
        name if names.count(name) == 1 else path: matrix
        for name, (path, matrix) in zip(names, matrices.items(), strict=True)
    }

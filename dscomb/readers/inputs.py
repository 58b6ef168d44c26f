"""The inputs of the command line: tables, stores, families on a table, and the built-in example."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dscomb.data.matrix import ErrorMatrix
from dscomb.families import stumps


def example() -> ErrorMatrix:
    """All stumps of the Wisconsin breast-cancer data (Wolberg, Mangasarian and Street)."""
    from sklearn.datasets import load_breast_cancer

    return stumps(*load_breast_cancer(return_X_y=True), name="breast-cancer stumps")


def _load(
    path: Path, values: str | None, label: str | None, family: str | None, header: bool | None
) -> ErrorMatrix:
    # Each branch imports its own slow libraries.
    if path.is_dir():
        from dscomb.data.opening import open_zarr

        stored = open_zarr(path)
        if not isinstance(stored, ErrorMatrix):
            raise ValueError(f"The store {path} holds partitions, not an error matrix.")
        return stored

    from dscomb.readers.matrices import opened, read_frame, read_table

    if family is None:
        return read_table(path, values, label, header=header)  # type: ignore[arg-type]
    if label is None or values is not None:
        raise ValueError("--family needs --label COLUMN, the true classes, and takes no --values.")
    with opened(path) as (file, name):
        return stumps(*read_frame(file, label, header, features=True), name=name)


def load_inputs(
    paths: Sequence[Path],
    values: str | None,
    label: str | None,
    family: str | None,
    header: bool | None,
) -> dict[str, ErrorMatrix]:
    """Each input by its name, or by its path where two names are equal."""
    for path, count in Counter(paths).most_common(1):
        if count > 1:
            raise ValueError(f"The input {path} is given {count} times.")
    matrices = [_load(path, values, label, family, header) for path in paths]
    names = [matrix.name or path.stem for matrix, path in zip(matrices, paths, strict=True)]
    return {
        name if names.count(name) == 1 else str(path): matrix
        for name, path, matrix in zip(names, paths, matrices, strict=True)
    }

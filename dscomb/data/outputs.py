"""Writing a file or folder whole or not at all, and never over other data."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]


class OutputExistsError(FileExistsError, ValueError):
    """The place to write to is taken."""


def local_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "://" in str(path):
        raise ValueError(f"Expected the path of a local file or folder, not {path!r}.")
    return Path(path).expanduser()


def _is_our_store(folder: Path) -> bool:
    try:
        return "dscomb_version" in json.loads((folder / "zarr.json").read_bytes())["attributes"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def free_path(destination: PathLike, *, overwrite: bool) -> Path:
    """The absolute path, once it is known to be writable without loss."""
    path = local_path(destination).resolve()
    folder = next(parent for parent in [*path.parents, path] if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write {path}: {folder} is not a writable folder.")
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return path
    if not overwrite:
        raise OutputExistsError(
            f"{path} already exists. Choose another name, or replace it with overwrite=True "
            "(--overwrite)."
        )
    if not path.is_file() and not _is_our_store(path):
        raise OutputExistsError(
            f"{path} already exists and is not a store that dscomb wrote, so it is left alone."
        )
    return path


@contextmanager
def staged(destination: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a path beside `destination`; what is written there takes its name on success."""
    path = free_path(destination, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".dscomb-partial-", dir=path.parent) as folder:
        draft, former = Path(folder, "new" + path.suffix), Path(folder, "former")
        yield draft
        free_path(path, overwrite=overwrite)  # the writing may have taken hours
        try:
            if path.exists():
                path.rename(former)
            draft.rename(path)
        except BaseException:
            if former.exists() and not path.exists():
                former.rename(path)
            raise

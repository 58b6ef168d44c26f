"""Writing a file or store whole or not at all, and never over other data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dscomb.data.drafts import S3_DRAFT, Draft, find_drafts, new_draft, own_attributes
from dscomb.data.places import LocalPlace, PathLike, S3Place, as_place


class OutputExistsError(FileExistsError, ValueError):
    """The place to write to is taken."""


def _check_writable(place: LocalPlace | S3Place, *, is_file: bool) -> None:
    if isinstance(place, LocalPlace):
        folder = next(parent for parent in [*place.path.parents, place.path] if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise PermissionError(f"Cannot write {place}: {folder} is not a writable folder.")
    else:  # S3 cannot be asked, only tried
        draft = new_draft(place)
        if is_file:  # some servers let no name be both a file and a folder
            draft = replace(draft, folder=replace(place, key=f"{place.key}.{draft.folder.name}"))
        draft.begin()
        with suppress(OSError):
            draft.folder.remove()


def _holds_files(place: LocalPlace | S3Place) -> bool:
    if isinstance(place, LocalPlace):
        return place.is_folder() and any(place.path.iterdir())
    return not all(map(S3_DRAFT.match, place.walk()))


def _check_free(place: LocalPlace | S3Place, *, overwrite: bool, is_file: bool = False) -> None:
    if place.exists():
        is_replaceable = is_file or isinstance(place, LocalPlace)
    elif place.is_folder() if is_file else _holds_files(place):
        is_replaceable = not is_file and bool(own_attributes(place))
    else:
        return
    if not is_replaceable:
        kind = "a file" if is_file else "a store that dscomb wrote"
        raise OutputExistsError(f"{place} already exists and is not {kind}, so it is left alone.")
    if not overwrite:
        raise OutputExistsError(
            f"{place} already exists. Choose another name, or replace it with overwrite=True "
            "(--overwrite)."
        )


def free_path(
    destination: PathLike, *, overwrite: bool, is_file: bool = False
) -> LocalPlace | S3Place:
    """The place for a store or a file, once it is known to be writable without loss."""
    place = as_place(destination)
    if isinstance(place, LocalPlace):
        place = LocalPlace(place.path.resolve())
    for draft in find_drafts(place):
        draft.roll_back()
    _check_free(place, overwrite=overwrite, is_file=is_file)
    _check_writable(place, is_file=is_file)
    return place


@contextmanager
def drafting(destination: PathLike, *, overwrite: bool) -> Iterator[Draft[Any]]:
    """Yield the draft of a store, which takes the place of `destination` on success."""
    place = free_path(destination, overwrite=overwrite)
    for abandoned in find_drafts(place):  # first, since they may be what fills the disk
        abandoned.discard()
    draft = new_draft(place)
    try:
        draft.begin()
        yield draft
        _check_free(place, overwrite=overwrite)  # the writing may have taken hours
    except BaseException:
        draft.discard()
        raise
    draft.commit()


def local_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "://" in str(path):
        raise ValueError(f"Expected the path of a local file or folder, not {path!r}.")
    return Path(path).expanduser()


@contextmanager
def staged(destination: PathLike, *, overwrite: bool) -> Iterator[Path]:
    """Yield a local path; what is written there takes the name `destination` on success."""
    with drafting(local_path(destination), overwrite=overwrite) as draft:
        yield draft.folder.path / "data"

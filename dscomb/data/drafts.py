"""A Zarr store on its way to its destination, where it appears whole or not at all."""

import json
import re
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dscomb.data.places import LocalPlace, Place, S3Place, flush, temporary_directory

METADATA = "zarr.json"
EMPTY_GROUP = {"zarr_format": 3, "node_type": "group"}
S3_DRAFT = re.compile(r"dscomb-[0-9a-f]{32}(?=/)")

_ARRAY_FILE = re.compile(r"(flips/\d+|[^/]+)/(zarr\.json|c(/\d+)*)")
_MANIFEST_ARRAYS = ("words/", "flips/", "objects/", "classifiers/", "scheme/")


def read_metadata(place: Place) -> dict[str, Any]:
    return dict(json.loads((place / METADATA).read()))


def own_attributes(store: Place) -> dict[str, Any]:
    """The attributes of a store that dscomb wrote, and none for anything else."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        attributes = dict(read_metadata(store)["attributes"])
        if "dscomb_version" in attributes:
            return attributes
    return {}


@dataclass(frozen=True)
class Draft[P: Place](ABC):
    """The new store grows in `folder`/data. The one it replaces may rest in `folder`/former."""

    destination: P
    folder: P

    @property
    def _mark(self) -> P:
        """There while the draft is wanted. As a group, it is passed over by Zarr's readers."""
        return self.folder / METADATA

    @property
    @abstractmethod
    def scratch(self) -> Path:
        """A name for a file that lasts as long as the draft."""

    @contextmanager
    def _naming_destination(self) -> Iterator[None]:
        try:
            with self.folder.access("write"):
                yield
        except OSError as error:
            cause = str(error).rpartition(": ")[2]
            raise type(error)(f"Cannot write {self.destination}: {cause}") from error

    def begin(self) -> None:
        with self._naming_destination():
            self._mark.write(json.dumps(EMPTY_GROUP).encode())

    def check(self) -> None:
        """A worker that does not see the draft would write to a disk of its own."""
        with self.destination.checking():
            if not self._mark.exists():
                raise OSError(f"It does not see {self.destination}, which is being written.")

    def write(self, files: Mapping[str, bytes]) -> None:
        """Add files to the new store, from any process."""
        with self._naming_destination():
            try:
                for name, content in files.items():
                    (self.folder / "data" / name).write(content)
            finally:
                if not self._mark.exists():  # a task may outlive a failed write
                    self.folder.remove()
                    raise OSError("its draft is gone, perhaps because another write has begun.")

    @abstractmethod
    def _commit(self) -> None: ...

    def commit(self) -> None:
        self.write({})  # the draft is still wanted, so it has lost nothing
        with self._naming_destination():
            self._commit()
        self.discard()

    @abstractmethod
    def roll_back(self) -> None:
        """Undo a commit that stopped halfway."""

    def _is_in_use(self) -> bool:
        return False

    def discard(self) -> None:
        """Delete what is no longer needed. What cannot be deleted now is left to the next write."""
        with suppress(OSError):
            self.scratch.unlink(missing_ok=True)
            self.roll_back()
            if not self._is_in_use():
                self._mark.delete()
                self.folder.remove()


class LocalDraft(Draft[LocalPlace]):
    """It lies beside its destination, and is renamed."""

    @property
    def scratch(self) -> Path:
        return self.folder.path / "scratch"

    def _commit(self) -> None:
        path = self.destination.path
        try:
            if path.exists():
                path.rename(self.folder.path / "former")
            (self.folder.path / "data").rename(path)
        except BaseException:
            self.discard()
            raise
        flush(path.parent)

    def roll_back(self) -> None:
        path, former = self.destination.path, self.folder.path / "former"
        is_halfway = (self.folder.path / "data").exists() and former.exists()
        if is_halfway and not path.exists():
            former.rename(path)


def _array_files(store: S3Place) -> list[str]:
    """The files of the arrays in a group, without any other object or store that is kept there."""
    names = store.walk()
    nested = (name.split("/") for name in names if name.endswith("/" + METADATA))
    groups = {parts[0] for parts in nested if len(parts) > 2} - {"flips"}
    return [
        name
        for name in filter(_ARRAY_FILE.fullmatch, names)
        if name.partition("/")[0] not in groups and not S3_DRAFT.match(name)
    ]


def _copy_store(source: S3Place, target: S3Place) -> None:
    def copy(name: str) -> None:
        (target / name).write((source / name).read())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(copy, _array_files(source)))
    copy(METADATA)


class S3Draft(Draft[S3Place]):
    """It lies inside its destination. S3 cannot rename, but it replaces one object atomically."""

    @property
    def scratch(self) -> Path:
        return Path(temporary_directory(), self.folder.name)

    def _commit(self) -> None:
        former, old_files = own_attributes(self.destination), _array_files(self.destination)
        if "manifest" in former:
            old_files = [name for name in old_files if name.startswith(_MANIFEST_ARRAYS)]
        metadata = read_metadata(self.folder / "data")
        if "manifest" in metadata["attributes"]:
            # If this fails the draft stays, since a request that timed out may yet take effect.
            metadata["attributes"]["folder"] = f"{self.folder.name}/data"
            (self.destination / METADATA).write(json.dumps(metadata).encode())
            with suppress(OSError):
                self.destination.remove(old_files)
        else:
            self._commit_to_top(old_files, has_former=bool(former))
        for draft in _s3_drafts(self.destination, [former.get("folder", "")]):
            draft.discard()

    def _commit_to_top(self, old_files: list[str], *, has_former: bool) -> None:
        """xarray would follow no pointer to a result's arrays."""
        try:
            if has_former:
                _copy_store(self.destination, self.folder / "former")
                (self.destination / METADATA).delete()
                self.destination.remove(old_files)
            _copy_store(self.folder / "data", self.destination)
        except BaseException:
            self.discard()
            raise

    def roll_back(self) -> None:
        if (self.destination / METADATA).exists():
            return
        self.destination.remove(
            {*_array_files(self.destination)} & {*(self.folder / "data").walk()}
        )
        if (self.folder / "former" / METADATA).exists():
            _copy_store(self.folder / "former", self.destination)

    def _is_in_use(self) -> bool:
        return own_attributes(self.destination).get("folder") == f"{self.folder.name}/data"


def _s3_drafts(destination: S3Place, names: Iterable[str]) -> list[Draft[Any]]:
    folders = {match[0] for match in map(S3_DRAFT.match, names) if match}
    return [S3Draft(destination, destination / folder) for folder in sorted(folders)]


def _local_prefix(destination: LocalPlace) -> str:
    # The name itself might be too long.
    return f".dscomb-partial-{zlib.crc32(bytes(Path(destination.name))):08x}-"


def new_draft(destination: LocalPlace | S3Place) -> Draft[Any]:
    if isinstance(destination, S3Place):
        return S3Draft(destination, destination / f"dscomb-{uuid.uuid4().hex}")
    folder = destination.path.parent / (_local_prefix(destination) + uuid.uuid4().hex)
    return LocalDraft(destination, LocalPlace(folder))


def find_drafts(destination: LocalPlace | S3Place) -> list[Draft[Any]]:
    """Those of earlier writes to this destination."""
    if isinstance(destination, S3Place):
        return _s3_drafts(destination, destination.walk())
    folders = destination.path.parent.glob(_local_prefix(destination) + "*")
    return [LocalDraft(destination, LocalPlace(path)) for path in folders if not path.is_symlink()]

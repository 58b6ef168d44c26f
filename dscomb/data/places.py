"""A file or folder, on a disk or on S3. Every failure is a short OSError that names it."""

import os
import re
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import dask

from dscomb.data import s3_client

if TYPE_CHECKING:
    from obstore.store import S3Store
    from zarr.storage import StorePath

PathLike = str | os.PathLike[str]

_DOWNLOAD_BYTES = 2**24  # a request, so that none outlasts its time limit


def temporary_directory() -> str:
    """Dask's `temporary-directory`, or else the system's."""
    folder = Path(dask.config.get("temporary-directory", None) or tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    return str(folder.absolute())


class Place(ABC):
    """A name and no more: it holds no connection and no secret, so it may travel in a graph."""

    _HOW_TO_SHARE: ClassVar[str]

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @property
    def name(self) -> str:
        return Path(str(self)).name

    @abstractmethod
    def access(self, verb: str) -> AbstractContextManager[None]:
        """Restate a failure of the storage as "Cannot `verb` this place", with its cause."""

    @abstractmethod
    def read(self) -> bytes:
        """The file's content, or a FileNotFoundError."""

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Create or replace the file, whole or not at all, and durably."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether a file has this name. A folder does not count."""

    @abstractmethod
    def delete(self) -> None:
        """Delete the file, if there is one."""

    @abstractmethod
    def names(self) -> list[str]:
        """The files directly inside, sorted; none if there is no such folder."""

    @abstractmethod
    def walk(self) -> list[str]:
        """The relative paths of all files below, in no order."""

    @abstractmethod
    def is_folder(self) -> bool: ...

    @abstractmethod
    def remove(self) -> None:
        """Delete the folder and all it holds."""

    @abstractmethod
    def as_file(self) -> AbstractContextManager[Path]:
        """The file on a disk: itself, or a temporary copy."""

    @abstractmethod
    def for_zarr(self) -> StorePath:
        """The folder, for Zarr to read under `access`."""

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Add the way out to the failure of a worker's check."""
        try:
            yield
        except OSError as error:
            raise OSError(f"{error} {self._HOW_TO_SHARE}") from None


def flush(path: Path) -> None:
    """Make a file's content, or a folder's names, outlast a power cut."""
    handle = os.open(path, os.O_RDONLY) if os.name == "posix" else None
    if handle is not None:
        try:
            os.fsync(handle)
        except OSError:
            if not path.is_dir():  # some network file systems cannot flush a folder
                raise
        finally:
            os.close(handle)


@dataclass(frozen=True)
class LocalPlace(Place):
    path: Path

    _HOW_TO_SHARE = "Share the folder with every worker, under the same path, or use S3."

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    @contextmanager
    def access(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not error.strerror:  # in plain words already
                raise
            raise type(error)(f"Cannot {verb} {self}: {error.strerror}.") from error

    def read(self) -> bytes:
        with self.access("read"):
            return self.path.read_bytes()

    def write(self, data: bytes) -> None:
        draft = self.path.with_name(f".dscomb-partial-{uuid.uuid4().hex}")
        with self.access("write"):
            new_folders = [folder for folder in self.path.parents if not folder.exists()]
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(data)
                flush(draft)
                draft.replace(self.path)
            finally:
                draft.unlink(missing_ok=True)
            for path in self.path, *new_folders:
                flush(path.parent)

    def exists(self) -> bool:
        with self.access("read"):
            return self.path.is_file()

    def delete(self) -> None:
        with self.access("delete"):
            self.path.unlink(missing_ok=True)

    def names(self) -> list[str]:
        with self.access("list"), suppress(FileNotFoundError):
            return sorted(path.name for path in self.path.iterdir() if path.is_file())
        return []

    def walk(self) -> list[str]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        with self.access("list"):
            folders = os.walk(self.path, onerror=fail, followlinks=True)
            paths = [Path(folder, name) for folder, _, names in folders for name in names]
        return [path.relative_to(self.path).as_posix() for path in paths]

    def is_folder(self) -> bool:
        with self.access("read"):
            return self.path.is_dir()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)  # a task may be removing it too

    def as_file(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    def for_zarr(self) -> StorePath:
        from zarr.storage import LocalStore, StorePath

        return StorePath(LocalStore(self.path, read_only=True))


@dataclass(frozen=True)
class S3Place(Place):
    bucket: str
    key: str

    _HOW_TO_SHARE = "Start every worker with the same AWS_* variables as the client."

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.bucket, f"{self.key}/{name}".strip("/"))

    def _failure(self, verb: str, error: Exception) -> OSError:
        kind, cause = s3_client.explain(error)
        return kind(f"Cannot {verb} {self}: {cause}.")

    @property
    def _client(self) -> S3Store:
        try:
            return s3_client.client(self.bucket)
        except Exception as error:
            raise self._failure("reach", error) from None

    @contextmanager
    def access(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_absent = isinstance(error, FileNotFoundError) and "Object at location" in str(error)
            if not is_absent and not type(error).__module__.startswith("obstore"):
                raise
            raise self._failure(verb, error) from None

    def read(self) -> bytes:
        with self.access("read"):
            return bytes(self._client.get(self.key).bytes())

    def write(self, data: bytes) -> None:
        with self.access("write"):  # the parts of a killed upload would stay, unseen and paid for
            self._client.put(self.key, data, use_multipart=False)

    def exists(self) -> bool:
        with suppress(FileNotFoundError), self.access("read"):
            return bool(self.key and self._client.head(self.key))
        return False

    def delete(self) -> None:
        with suppress(FileNotFoundError), self.access("delete"):
            self._client.delete(self.key)

    def names(self) -> list[str]:
        with self.access("list"):
            found = self._client.list_with_delimiter(self.key)["objects"]
        return sorted(Path(item["path"]).name for item in found if item["path"] != self.key)

    def walk(self) -> list[str]:
        with self.access("list"):
            keys = [item["path"] for item in self._client.list(self.key).collect()]
        # A console marks a folder with an empty object of the folder's own name.
        return [key.removeprefix(self.key).lstrip("/") for key in keys if key != self.key]

    def is_folder(self) -> bool:
        return bool(self.walk())

    def remove(self, names: Iterable[str] | None = None) -> None:
        """Delete the named files below, or all of them."""
        keys = [(self / name).key for name in (self.walk() if names is None else names)]
        with self.access("delete"):
            self._client.delete(keys)

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        import obstore

        with tempfile.TemporaryDirectory(prefix="dscomb-", dir=temporary_directory()) as folder:
            copy = LocalPlace(Path(folder, self.name))
            with copy.access("write"), copy.path.open("wb") as file, self.access("read"):
                source = obstore.open_reader(self._client, self.key, buffer_size=_DOWNLOAD_BYTES)
                while piece := source.read(_DOWNLOAD_BYTES):
                    file.write(piece)
            yield copy.path

    def for_zarr(self) -> StorePath:
        from zarr.storage import ObjectStore, StorePath

        return StorePath(ObjectStore(self._client, read_only=True), self.key)


def as_place(location: PathLike | Place) -> LocalPlace | S3Place:
    """The place that a local path or an ``s3://bucket/prefix`` URL names."""
    if isinstance(location, LocalPlace | S3Place):
        return location
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else None
    if text is not None and "://" not in text and not text.startswith("s3:/"):
        return LocalPlace(Path(text).expanduser().absolute())
    # No empty or dotted parts, and no backslash, which Zarr would take for a slash.
    part = r"/(?!\.\.?(?:/|$))[^/\\\x00-\x1f\x7f]+"
    url = re.fullmatch(rf"s3://([\w.-]+)((?:{part})*)/*", text or "", re.ASCII)
    if url is None:
        shown = re.sub(r"//.*@", "//...@", repr(location))
        raise ValueError(f"Expected a local path, or s3://bucket/prefix as text, not {shown}.")
    s3_client.require_obstore()
    return S3Place(url[1], url[2].lstrip("/"))

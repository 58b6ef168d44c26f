"""The Zarr format of error matrices and partitions; docs/store-format.md specifies it."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dscomb._version import __version__
from dscomb.data.chunks import (
    FORMAT_VERSION,
    HASHES,
    DamagedStoreError,
    expect,
    open_array,
    open_rows,
    reading,
    write_array,
    write_rows,
)
from dscomb.data.drafts import EMPTY_GROUP, METADATA, S3_DRAFT, Draft, own_attributes, read_metadata
from dscomb.data.outputs import drafting
from dscomb.data.places import PathLike, Place, as_place
from dscomb.data.rows import BitRows


@dataclass(frozen=True)
class Stored:
    kind: str
    rows: BitRows
    details: Mapping[str, Any]
    labels: Mapping[str, pd.Index]


def _digest_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _write_labels(draft: Draft[Any], name: str, labels: pd.Index) -> str:
    values = labels.to_numpy()
    if values.dtype.kind not in "iufb":
        values = np.array(list(map(str, labels.tolist())), np.dtypes.StringDType())
    write_array(draft, name, values)
    return _digest_json(values.tolist())


def write(destination: PathLike, stored: Stored, *, overwrite: bool) -> None:
    with drafting(destination, overwrite=overwrite) as draft:
        manifest = write_rows(draft, stored.rows.for_writing(draft.scratch)) | {
            "kind": stored.kind,
            "labels": {
                name: _write_labels(draft, name, labels)
                for name, labels in stored.labels.items()
                if not labels.equals(pd.RangeIndex(len(labels)))
            },
            "details": dict(stored.details),
        }
        attributes = {
            "format_version": FORMAT_VERSION,
            "dscomb_version": __version__,
            "manifest": manifest,
            "checksum": _digest_json(manifest),
        }
        # Last, so that a store without all its chunks has no manifest.
        metadata = json.dumps(EMPTY_GROUP | {"attributes": attributes}, indent=2)
        draft.write({METADATA: metadata.encode()})


def _read_labels(store: Place, array: Place, digest: str) -> pd.Index:
    with reading(store, f"the labels of its {array.name}"):
        values = open_array(array, read_metadata(array))[:].tolist()
        expect(_digest_json(values), digest)
    labels: pd.Index = pd.Index(values)
    return labels


def _read_attributes(store: Place) -> dict[str, Any]:
    with reading(store, "its metadata"), suppress(FileNotFoundError, NotADirectoryError):
        return dict(read_metadata(store).get("attributes", {}))
    if not store.is_folder() and not store.exists():
        raise FileNotFoundError(f"There is no store at {store}.")
    raise DamagedStoreError(
        f"{store} is not a dscomb store, or was not written to the end: it has no {METADATA}."
    )


def _check_same(store: Place, checksum: str, folder: str | None) -> None:
    with store.checking():
        found = own_attributes(store)
        if not found:
            raise OSError(f"It finds no store at {store}.")
        if (found.get("checksum"), found.get("folder")) != (checksum, folder):
            raise OSError(
                f"It finds another store at {store}. If that was replaced, open it again. If not:"
            )


def read(source: PathLike) -> Stored:
    """Check the metadata and that every chunk is there. Contents are checked as they are read."""
    store = as_place(source)
    attributes = _read_attributes(store)
    version = attributes.get("format_version", FORMAT_VERSION)
    if version not in list(HASHES):
        raise ValueError(
            f"The store {store} has format version {version}, and this dscomb reads versions up to "
            f"{FORMAT_VERSION}. Upgrade dscomb."
        )
    if "manifest" not in attributes:
        raise DamagedStoreError(
            f"{store} holds no error matrix or partitions: it is another kind of Zarr store, or "
            "was not written to the end. Results open with xarray.open_zarr."
        )
    manifest, pointer = attributes["manifest"], attributes.get("folder")
    with reading(store, "its metadata"):
        expect(_digest_json(manifest), attributes["checksum"])
        if pointer is not None and not re.fullmatch(S3_DRAFT.pattern + "/data", pointer):
            raise ValueError("it names a folder that is not its own.")
    folder = store / pointer if pointer else store
    check = partial(_check_same, store, attributes["checksum"], pointer)
    labels = manifest["labels"].items()
    return Stored(
        manifest["kind"],
        open_rows(store, folder, version, manifest, check),
        manifest["details"],
        {name: _read_labels(store, folder / name, digest) for name, digest in labels},
    )

"""Opening whichever kind of object a store holds."""

import pandas as pd

from dscomb.data import store as stores
from dscomb.data.growth import Growth
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import Partitions
from dscomb.data.places import PathLike
from dscomb.data.schemes import as_scheme


def open_zarr(store: PathLike) -> ErrorMatrix | Partitions:
    """Open, lazily, what `ErrorMatrix.to_zarr` or `Partitions.to_zarr` wrote.

    `store` is a local folder or an ``s3://bucket/prefix`` URL.

    Raises
    ------
    OSError
        If the store is missing, damaged or out of reach. A chunk is checked whenever it is read.
    """
    stored = stores.read(store)
    details, labels = stored.details, stored.labels
    if stored.kind == "partitions":
        return Partitions(stored.rows, dict(details["train_sizes"]), details.get("scheme"))
    numbers = pd.RangeIndex(stored.rows.n_bits)  # labels that are these are not stored
    objects = labels.get("objects", numbers).rename(details.get("id_column"))
    errors = ErrorMatrix(stored.rows, details["name"], objects, labels.get("classifiers"))
    errors.growth = Growth(tuple(details["growth"])) if "growth" in details else None
    errors.is_part = details.get("part", False)
    if "scheme" in details:
        errors.scheme = as_scheme(details["scheme"], labels.get("scheme", numbers))
    return errors.with_notes(*details.get("notes", ()))

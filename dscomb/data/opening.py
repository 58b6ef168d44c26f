"""Opening whichever kind of object a store holds."""

from dscomb.data import store as stores
from dscomb.data.growth import Growth
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.partitions import Partitions
from dscomb.data.places import PathLike


def open_zarr(store: PathLike) -> ErrorMatrix | Partitions:
    """Open, lazily, what `ErrorMatrix.to_zarr` or `Partitions.to_zarr` wrote.

    `store` is a local folder or an ``s3://bucket/prefix`` URL.

    Raises
    ------
    OSError
        If the store is missing, damaged or out of reach. A chunk is checked whenever it is read.
    """
    stored = stores.read(store)
    if stored.kind == "partitions":
        return Partitions(stored.rows, dict(stored.details["train_sizes"]))
    errors = ErrorMatrix(stored.rows, stored.details["name"], **stored.labels)
    weights = stored.details.get("growth")
    return errors.with_growth(Growth(tuple(weights))) if weights else errors

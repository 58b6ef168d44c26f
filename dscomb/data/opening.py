"""Opening whichever kind of object a store holds."""

from dscomb.data import store as stores
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.outputs import PathLike
from dscomb.data.partitions import Partitions


def open_zarr(store: PathLike) -> ErrorMatrix | Partitions:
    """Open, lazily, what `ErrorMatrix.to_zarr` or `Partitions.to_zarr` wrote.

    Raises
    ------
    OSError
        If the store is missing or damaged. A chunk is checked whenever it is read.
    """
    stored = stores.read(store)
    if stored.kind == "partitions":
        return Partitions(stored.rows, dict(stored.details["train_sizes"]))
    return ErrorMatrix(stored.rows, stored.details["name"], **stored.labels)

"""Error matrices and partitions: lazy, packed, and stored in Zarr."""

"""Partitions of the objects into a train and a test sample."""

from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dscomb.data.arguments import MAX_OBJECTS, MAX_PARTITIONS, train_count, whole_number
from dscomb.data.cells import as_grid, binary, checked_bits
from dscomb.data.places import PathLike
from dscomb.data.rows import BitRows, HeldRows, MadeRows, most_rows
from dscomb.data.tasks import spans
from dscomb.kernels.bits import count_ones, pack
from dscomb.kernels.jit import Words
from dscomb.kernels.sampling import random_masks

TrainSize = int | float | Fraction

_STORED_CHUNK_BYTES = 2**20  # a tile reads every stored chunk that it touches


class Partitions:
    """A list of ways to split L objects into a train and a test sample.

    Attributes
    ----------
    n_objects : int
    train_sizes : dict
        For each size of the train sample, the number of partitions that have it.

    Examples
    --------
    >>> Partitions.random(100, train_size=0.29, count=5).to_numpy().sum(axis=1)
    array([29, 29, 29, 29, 29])
    """

    def __init__(self, bits: BitRows, train_sizes: Mapping[int, int]) -> None:
        self.bits = bits  # one train mask for each partition
        self.n_objects = bits.n_bits
        self.train_sizes = dict(train_sizes)

    @classmethod
    def random(
        cls, n_objects: int, train_size: TrainSize = 0.5, count: int = 10_000, *, seed: int = 0
    ) -> "Partitions":
        """Independent uniform partitions. Number i depends only on i, the seed and the sizes."""
        L = whole_number(n_objects, "n_objects", 2, MAX_OBJECTS)
        size = train_count(train_size, L)
        count = whole_number(count, "count", 1, MAX_PARTITIONS)
        seed = whole_number(seed, "seed", 0)
        make = partial(random_masks, L, size, seed)
        # Without the count, so that a checkpoint of a shorter run serves a longer one.
        return cls(MadeRows(make, count, L, digests=[f"random {size} {seed}"]), {size: count})

    @classmethod
    def _from_words(cls, words: Words, L: int) -> "Partitions":
        sizes = count_ones(words)
        for index in np.flatnonzero((sizes == 0) | (sizes == L))[:1]:
            raise ValueError(
                f"Partition {index} has an empty {'test' if sizes[index] else 'train'} sample; "
                "both samples need one object at least."
            )
        values, counts = np.unique(sizes, return_counts=True)
        return cls(HeldRows(words, L), dict(zip(values.tolist(), counts.tolist(), strict=True)))

    @classmethod
    def from_masks(cls, masks: Any) -> "Partitions":
        """From an N x L array in which True marks a train object. Sizes may vary."""
        grid = as_grid(masks, "masks", ("partition", "object"))
        values, rule = np.asarray(grid.values), "a mask holds True (train) or False (test)"
        L = values.shape[1]
        blocks = [
            pack(checked_bits(grid, partial(binary, 1), rule, values[start:stop], start, 0))
            for start, stop in spans(len(values), most_rows(L, _STORED_CHUNK_BYTES))
        ]
        return cls._from_words(np.concatenate(blocks), L)

    @classmethod
    def from_cv(cls, cv: Any, X: Any, y: Any = None, groups: Any = None) -> "Partitions":
        """From a scikit-learn splitter: hold-out, t-fold, q x t-fold, leave-one-out and so on.

        Sizes may vary, but each split must put every object in exactly one of its two samples.
        """
        if isinstance(cv, str) or not hasattr(cv, "split"):
            raise ValueError(f"`cv` must be a scikit-learn splitter, such as KFold(5), not {cv!r}.")
        L = X.shape[0] if hasattr(X, "shape") else len(X)
        masks = []
        for index, (train, test) in enumerate(cv.split(X, y, groups)):
            in_train, in_test = (
                np.bincount(np.arange(L)[side], minlength=L) for side in (train, test)
            )
            for stray in np.flatnonzero(in_train + in_test != 1)[:1]:
                raise ValueError(
                    f"Split {index} of `cv` has object {stray} {in_train[stray]} times in train "
                    f"and {in_test[stray]} times in test, but every object must be in exactly one."
                )
            masks.append(pack(in_train[None] == 1))
        if not masks:
            raise ValueError("`cv` gave no splits.")
        return cls._from_words(np.concatenate(masks), L)

    def __len__(self) -> int:
        return self.bits.n_rows

    @property
    def shape(self) -> tuple[int, int]:
        """(N, L): the numbers of partitions and of objects."""
        return len(self), self.n_objects

    def to_numpy(self) -> NDArray[np.bool_]:
        """The N x L masks, True for a train object."""
        return self.bits.to_numpy()

    def rechunk(self, partitions: int) -> "Partitions":
        """The same partitions, at most so many a chunk. Results do not depend on it."""
        chunk_rows = whole_number(partitions, "partitions", 1)
        return Partitions(self.bits.rechunk(chunk_rows), self.train_sizes)

    def to_zarr(self, store: PathLike, *, overwrite: bool = False) -> None:
        """Write to a folder or ``s3://`` URL, for `open_zarr`. `overwrite` replaces a store."""
        from dscomb.data.store import Stored, write  # zarr is slow to import

        chunk_rows = min(self.bits.chunk_rows, most_rows(self.n_objects, _STORED_CHUNK_BYTES))
        details = {"train_sizes": sorted(self.train_sizes.items())}
        stored = Stored("partitions", self.bits.rechunk(chunk_rows), details, {})
        write(store, stored, overwrite=overwrite)

    def __repr__(self) -> str:
        low, high = min(self.train_sizes), max(self.train_sizes)
        sizes = f"{low}" if low == high else f"{low} to {high}"
        return f"<Partitions: {len(self)} of {self.n_objects} objects, {sizes} in train>"

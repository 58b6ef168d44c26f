"""Partitions of the objects into a train and a test sample."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dscomb.data.arguments import MAX_OBJECTS, MAX_PARTITIONS, train_count, whole_number
from dscomb.data.cells import as_grid, binary, checked_bits
from dscomb.data.places import PathLike
from dscomb.data.rows import BitRows, HeldRows, MadeRows, digest_arrays, most_rows
from dscomb.data.schemes import Kind, Scheme, as_scheme, how_partitioned
from dscomb.data.tasks import spans
from dscomb.kernels.bits import count_common, count_ones, pack, take_bits
from dscomb.kernels.jit import Integers, Words
from dscomb.kernels.sampling import random_masks
from dscomb.kernels.strata import list_classes, stratified_masks

TrainSize = int | float | Fraction

_STORED_CHUNK_BYTES = 2**20  # a tile reads every stored chunk that it touches
_MOST_BY_GROUP = 10**8  # their sizes are counted at once


def _group_masks(codes: Integers, G: int, size: int, seed: int, start: int, stop: int) -> Words:
    return take_bits(random_masks(G, size, seed, start, stop), codes)


def _count_train_sizes(sizes: Integers, n_train: int, count: int, seed: int) -> dict[int, int]:
    """How many partitions by group have each number of train objects."""
    if sizes.min() == sizes.max():
        return {n_train * int(sizes[0]): count}
    digits = pack(sizes >> np.arange(int(sizes.max()).bit_length())[:, None] & 1 == 1)
    found: Counter[int] = Counter()
    for span in spans(count, most_rows(len(sizes), _STORED_CHUNK_BYTES)):
        masks = random_masks(len(sizes), n_train, seed, *span)
        parts = [count_common(masks, digit) << power for power, digit in enumerate(digits)]
        found.update(np.sum(parts, axis=0).tolist())
    return dict(sorted(found.items()))


def _splitter_kind(cv: Any) -> Kind | None:
    """scikit-learn's splitters say in their names whether they heed groups or classes."""
    name = type(cv).__name__
    return "groups" if "Group" in name else "strata" if "Stratified" in name else None


class Partitions:
    """A list of ways to split L objects into a train and a test sample.

    Attributes
    ----------
    n_objects : int
    train_sizes : dict
        For each size of the train sample, the number of partitions that have it.
    kind : "groups", "strata" or None
        Whether they keep groups together, or split classes in proportion.

    Examples
    --------
    >>> Partitions.random(100, train_size=0.29, count=5).to_numpy().sum(axis=1)
    array([29, 29, 29, 29, 29])
    """

    def __init__(
        self, bits: BitRows, train_sizes: Mapping[int, int], kind: Kind | None = None
    ) -> None:
        self.bits = bits  # one train mask for each partition
        self.n_objects = bits.n_bits
        self.train_sizes = dict(train_sizes)
        self.kind = kind

    @classmethod
    def random(
        cls, n_objects: int, train_size: TrainSize = 0.5, count: int = 10_000, *, seed: int = 0
    ) -> Partitions:
        """Independent uniform partitions. Number i depends only on i, the seed and the sizes."""
        L = whole_number(n_objects, "n_objects", 2, MAX_OBJECTS)
        size = train_count(train_size, L)
        count = whole_number(count, "count", 1, MAX_PARTITIONS)
        seed = whole_number(seed, "seed", 0)
        make = partial(random_masks, L, size, seed)
        # Without the count, so that a checkpoint of a shorter run serves a longer one.
        return cls(MadeRows(make, count, L, digests=[f"random {size} {seed}"]), {size: count})

    @classmethod
    def by_group(
        cls, groups: Any, train_size: TrainSize = 0.5, count: int = 10_000, *, seed: int = 0
    ) -> Partitions:
        """Partitions that keep objects with equal labels on one side.

        `train_size` is a share or a count of the groups, so the numbers of objects may vary.

        Examples
        --------
        >>> Partitions.by_group(["a", "a", "a", "b"], count=50)
        <Partitions: 50 of 4 objects by group, 1 to 3 in train>
        """
        return cls.from_scheme(as_scheme("groups", groups), train_size, count, seed=seed)

    @classmethod
    def stratified(
        cls, y: Any, train_size: TrainSize = 0.5, count: int = 10_000, *, seed: int = 0
    ) -> Partitions:
        """Partitions that split each class in proportion, rounded up or down at random."""
        return cls.from_scheme(as_scheme("strata", y), train_size, count, seed=seed)

    @classmethod
    def from_scheme(
        cls, scheme: Scheme, train_size: TrainSize, count: int, *, seed: int
    ) -> Partitions:
        """As a matrix's `scheme` asks. Number i depends only on i, it, the size and the seed."""
        L = whole_number(len(scheme.codes), "the number of objects", 2, MAX_OBJECTS)
        seed = whole_number(seed, "seed", 0)
        if scheme.kind == "groups":
            if (G := len(scheme.names)) < 2:
                raise ValueError("All objects are in one group, which cannot be split.")
            count = whole_number(count, "count", 1, _MOST_BY_GROUP)
            size = train_count(train_size, G, "groups")
            make = partial(_group_masks, scheme.codes, G, size, seed)
            train_sizes = _count_train_sizes(scheme.sizes, size, count, seed)
        else:
            size = train_count(train_size, L)
            make = partial(stratified_masks, list_classes(scheme.codes), size, seed)
            train_sizes = {size: whole_number(count, "count", 1, MAX_PARTITIONS)}
        digests = [f"{scheme.kind} {size} {seed} {digest_arrays(scheme.codes)}"]
        return cls(MadeRows(make, count, L, digests=digests), train_sizes, scheme.kind)

    @classmethod
    def _from_words(cls, words: Words, L: int, kind: Kind | None = None) -> Partitions:
        sizes = count_ones(words)
        for index in np.flatnonzero((sizes == 0) | (sizes == L))[:1]:
            raise ValueError(
                f"Partition {index} has an empty {'test' if sizes[index] else 'train'} sample; "
                "both samples need one object at least."
            )
        values, counts = np.unique(sizes, return_counts=True)
        train_sizes = dict(zip(values.tolist(), counts.tolist(), strict=True))
        return cls(HeldRows(words, L), train_sizes, kind)

    @classmethod
    def from_masks(cls, masks: Any) -> Partitions:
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
    def from_cv(cls, cv: Any, X: Any, y: Any = None, groups: Any = None) -> Partitions:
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
        return cls._from_words(np.concatenate(masks), L, _splitter_kind(cv))

    def __len__(self) -> int:
        return self.bits.n_rows

    @property
    def shape(self) -> tuple[int, int]:
        """(N, L): the numbers of partitions and of objects."""
        return len(self), self.n_objects

    def to_numpy(self) -> NDArray[np.bool_]:
        """The N x L masks, True for a train object."""
        return self.bits.to_numpy()

    def rechunk(self, partitions: int) -> Partitions:
        """The same partitions, at most so many a chunk. Results do not depend on it."""
        chunk_rows = whole_number(partitions, "partitions", 1)
        return Partitions(self.bits.rechunk(chunk_rows), self.train_sizes, self.kind)

    def to_zarr(self, store: PathLike, *, overwrite: bool = False) -> None:
        """Write to a folder or ``s3://`` URL, for `open_zarr`. `overwrite` replaces a store."""
        from dscomb.data.store import Stored, write  # zarr is slow to import

        chunk_rows = min(self.bits.chunk_rows, most_rows(self.n_objects, _STORED_CHUNK_BYTES))
        details: dict[str, Any] = {"train_sizes": sorted(self.train_sizes.items())}
        details |= {"scheme": self.kind} if self.kind else {}
        stored = Stored("partitions", self.bits.rechunk(chunk_rows), details, {})
        write(store, stored, overwrite=overwrite)

    def __repr__(self) -> str:
        low, high = min(self.train_sizes), max(self.train_sizes)
        sizes = f"{low}" if low == high else f"{low} to {high}"
        how = f" {how_partitioned(self.kind)}" if self.kind else ""
        return f"<Partitions: {len(self)} of {self.n_objects} objects{how}, {sizes} in train>"

"""Decision stumps: thresholds on one feature."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from dscomb.data.cells import Cells, as_grid, as_labels
from dscomb.data.features import is_greater_class, numeric_feature
from dscomb.data.growth import Growth
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.mixed_columns import feature_name
from dscomb.data.rows import Block, MadeRows, join, overlaps
from dscomb.kernels.bits import all_ones, pack
from dscomb.kernels.flips import Flips
from dscomb.methods.exact_chain import Chain


@dataclass(frozen=True)
class _Chain:
    """One feature's stumps in one direction. Each next one flips the objects of one value."""

    flips: Flips
    thresholds: Cells
    prefix: str


@dataclass(frozen=True)
class _Stumps:
    chains: list[_Chain]
    starts: list[int]  # of each chain, and the end

    def _parts(self, start: int, stop: int) -> Iterator[Flips]:
        for index, rows in overlaps(self.starts, start, stop):
            yield self.chains[index].flips[rows]

    def flips(self, start: int, stop: int) -> Block:
        return join(list(self._parts(start, stop)))

    def words(self, start: int, stop: int) -> Block:
        return join([part.packed() for part in self._parts(start, stop)])

    def labels(self) -> pd.Index:
        return pd.Index(
            [f"{c.prefix} {t}" for c in self.chains for t in ["-inf", *c.thresholds.tolist()]]
        )


def stumps(X: Any, y: Any, both_directions: bool = True, *, name: str = "stumps") -> ErrorMatrix:
    """The errors of ``[x_j > t]`` for every feature j and threshold t, both constants included.

    They are kept as flips where that is smaller than packed bits, so L may be in the millions.
    The matrix carries the family's growth bound, for `dscomb.observable_bound`. With one feature,
    `dscomb.exact` reaches thousands of objects.

    Parameters
    ----------
    X : array or DataFrame, L x features
        Numbers, none missing. No threshold separates equal values.
    y : L labels of two classes
        A stump predicts the greater class where it holds.
    both_directions : bool
        Also take ``[x_j <= t]``.
    name : str

    Examples
    --------
    >>> errors = stumps([[1.0], [2.0], [3.0]], [0, 1, 1], both_directions=False)
    >>> list(errors.classifiers)
    ['x0 > -inf', 'x0 > 1.0', 'x0 > 2.0', 'x0 > 3.0']
    >>> errors.to_numpy().sum(axis=0)
    array([1, 0, 1, 2])
    """
    grid = as_grid(X, "X", ("object", "feature"))
    values, L = np.asarray(grid.values), len(grid.rows)
    is_positive = is_greater_class(as_labels(y, grid, "X"), "stumps")
    positives = pack(is_positive[None])
    firsts = {">": positives ^ all_ones(L)} | ({"<=": positives} if both_directions else {})
    chains = []
    for index, column in enumerate(grid.columns):
        feature = numeric_feature(grid, values, index, "stumps")
        order = np.argsort(feature).astype(np.int32)
        rising = feature[order]
        ends = np.concatenate([[0], np.flatnonzero(rising[1:] != rising[:-1]) + 1, [L]])
        thresholds, prefix = rising[ends[:-1]], feature_name(column)
        chains += [
            _Chain(Flips(first[0], ends, order), thresholds, f"{prefix} {sign}")
            for sign, first in firsts.items()
        ]
    family = _Stumps(chains, [0, *accumulate(len(chain.flips) for chain in chains)])
    # A chain ends where the opposite one starts. In one direction, getting back takes L flips more.
    flip_chunks = [(len(chain.flips), L if both_directions else 2 * L) for chain in chains]
    encodings = [
        MadeRows(family.words, family.starts[-1], L),
        MadeRows(family.flips, family.starts[-1], L, flip_chunks=flip_chunks),
    ]
    # Features with few values, and short samples, are smaller packed.
    bits = min(encodings, key=lambda bits: bits.n_bytes)
    # The two constants, and for each chain a stump in each gap between neighbouring objects.
    errors = ErrorMatrix(bits, name, grid.rows, family.labels).with_growth(Growth((2, len(chains))))
    if len(grid.columns) > 1:
        return errors
    by_value = np.add.reduceat(is_positive[order], ends[:-1], dtype=np.int64)
    return errors.with_own_law(Chain.of_thresholds(by_value, np.diff(ends), bool(both_directions)))

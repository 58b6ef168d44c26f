"""Decision stumps: thresholds on one feature."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dscomb.data.cells import Cells, Grid, as_grid, as_labels, describe_cell, show
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.rows import MadeRows
from dscomb.kernels.bits import all_ones, n_words, pack
from dscomb.kernels.jit import Words


@dataclass(frozen=True)
class _Chain:
    """One feature's stumps in one direction. Stump t + 1 flips the objects of rank t."""

    first: Words
    ranks: NDArray[np.int32]
    thresholds: Cells
    prefix: str

    def __len__(self) -> int:
        return len(self.thresholds) + 1

    def fill(self, words: Words, start: int) -> None:
        """Write the stumps from `start` on into zeroed rows."""
        objects = np.flatnonzero(self.ranks < start + len(words) - 1)
        rows = np.maximum(self.ranks[objects] + 1 - start, 0)
        words[:1] = self.first
        np.bitwise_xor.at(words, (rows, objects // 64), (1 << objects % 64).view(np.uint64))
        np.bitwise_xor.accumulate(words, out=words)


@dataclass(frozen=True)
class _Stumps:
    chains: list[_Chain]

    def words(self, start: int, stop: int) -> Words:
        words = np.zeros((stop - start, n_words(len(self.chains[0].ranks))), np.uint64)
        offset = 0
        for chain in self.chains:
            low, high = max(start, offset), min(stop, offset + len(chain))
            if low < high:
                chain.fill(words[low - start : high - start], low - offset)
            offset += len(chain)
        return words

    def labels(self) -> pd.Index:
        return pd.Index(
            [f"{c.prefix} {t}" for c in self.chains for t in ["-inf", *c.thresholds.tolist()]]
        )


def _feature(grid: Grid, values: Cells, index: int) -> Cells:
    feature = values[:, index]
    if feature.dtype.kind in "biuf":
        bad = np.isnan(feature)
    else:
        is_number = [isinstance(value, numbers.Real | np.bool_) for value in feature]
        bad = pd.isna(feature) | ~np.array(is_number)
    for row in np.flatnonzero(bad)[:1]:
        cell = describe_cell(feature[row], grid.rows[row], grid.columns[index])
        raise ValueError(f"{cell}, but stumps need a number there. Encode, fill or drop it.")
    return np.array(feature.tolist()) if feature.dtype == object else feature


def _is_positive(labels: Cells) -> NDArray[np.bool_]:
    classes = pd.unique(labels).tolist()
    if set(classes) <= {0, 1} or set(classes) == {-1}:
        return np.asarray(labels == 1)
    if len(classes) != 2 or isinstance(classes[0], str) != isinstance(classes[1], str):
        raise ValueError(
            f"Stumps need labels of two classes, but there are {len(classes):,}: "
            f"{', '.join(map(show, classes[:5]))}{', ...' if len(classes) > 5 else ''}."
        )
    return np.asarray(labels == max(classes))


def stumps(X: Any, y: Any, both_directions: bool = True, *, name: str = "stumps") -> ErrorMatrix:
    """The errors of ``[x_j > t]`` for every feature j and threshold t, both constants included.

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
    positives = pack(_is_positive(as_labels(y, grid, "X"))[None])
    firsts = {">": positives ^ all_ones(L)} | ({"<=": positives} if both_directions else {})
    chains = []
    for index, column in enumerate(grid.columns):
        thresholds, inverse = np.unique(_feature(grid, values, index), return_inverse=True)
        ranks, feature = (
            inverse.astype(np.int32),
            column if isinstance(column, str) else f"x{column}",
        )
        chains += [
            _Chain(first, ranks, thresholds, f"{feature} {sign}") for sign, first in firsts.items()
        ]
    family = _Stumps(chains)
    bits = MadeRows(family.words, sum(map(len, chains)), L)
    return ErrorMatrix(bits, name, grid.rows, family.labels)

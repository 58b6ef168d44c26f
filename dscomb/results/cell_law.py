"""A sampled or exact law: a table of how often each outcome occurred."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.tally import count_rows
from dscomb.results.law import Statistic

Weights = NDArray[Any]  # integers, unless tied classifiers share a partition


def _add_equal(keys: Integers, weights: Weights) -> tuple[Integers, Weights]:
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=keys.min() - 1))
    return keys[order[starts]], np.add.reduceat(weights[order], starts)


class CellMarginal:
    def __init__(self, numerators: Integers, denominators: Integers, weights: Weights) -> None:
        order = np.argsort(numerators / denominators, kind="stable")
        self._numerators, self._denominators = numerators[order], denominators[order]
        self.values: Floats = self._numerators / self._denominators
        self.counts_above = np.append(weights[order][::-1].cumsum()[::-1], 0)
        self.shares: Floats = weights[order] / self.counts_above[0]

    def __len__(self) -> int:
        return len(self.values)

    def level(self, index: int) -> Fraction:
        return Fraction(int(self._numerators[index]), int(self._denominators[index]))

    def first_at(self, value: Fraction) -> int:
        # Rounding keeps order, so only levels that round to the same float need the exact test.
        low, high = (
            int(self.values.searchsorted(float(value), side)) for side in ("left", "right")
        )
        return bisect.bisect_left(range(len(self)), value, low, high, key=self.level)

    def tails(self, indices: Sequence[int]) -> tuple[Floats, Floats]:
        mass = self.counts_above[list(indices)] / self.counts_above[0]
        with np.errstate(divide="ignore"):
            return mass, np.log(mass)

    def exceeds(self, index: int, log_mass: float) -> bool:
        return math.log(self.counts_above[index] / self.counts_above[0]) > log_mass

    def excess(self, index: int) -> float:
        return float((self.shares[index:] * (self.values[index:] - self.values[index])).sum())


@dataclass(frozen=True)
class CellLaw:
    """For each train size, the cells m * (L + 1) + s that occurred, and their weights."""

    n_objects: int
    tables: dict[int, tuple[Integers, Weights]]

    @classmethod
    def count(
        cls, L: int, l: int, errors: Integers, train_errors: Integers, ties: Integers | None = None
    ) -> "CellLaw":
        """Tally outcomes. Each is a whole partition, or shares one equally with its `ties`."""
        if ties is None:
            (m, s), counts = count_rows(errors, train_errors)
            return cls(L, {l: (m * (L + 1) + s, counts)})
        (m, s, n), counts = count_rows(errors, train_errors, ties)
        return cls(L, {l: _add_equal(m * (L + 1) + s, counts / n)})

    def marginal(self, statistic: Statistic) -> CellMarginal:
        columns = []
        for l, (cells, weights) in self.tables.items():
            m, s = np.divmod(cells, self.n_objects + 1)
            slope, drop, denominator = statistic.scale(self.n_objects, l)
            numerators, weights = _add_equal(slope * m - drop * s, weights)
            columns.append((numerators, np.full(len(weights), denominator), weights))
        return CellMarginal(*map(np.concatenate, zip(*columns, strict=True)))

    def parts(self) -> Sequence["CellLaw"]:
        return [self]


def add_laws(*laws: CellLaw) -> CellLaw:
    if len(laws) == 1:
        return laws[0]
    tables = {}
    for l in sorted({l for law in laws for l in law.tables}):
        pieces = [law.tables[l] for law in laws if l in law.tables]
        tables[l] = _add_equal(*map(np.concatenate, zip(*pieces, strict=True)))
    return CellLaw(laws[0].n_objects, tables)

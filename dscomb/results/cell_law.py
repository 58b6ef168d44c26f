"""A sampled or exact law: a table of how often each outcome occurred."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.tally import count_rows
from dscomb.results.law import Ratio, Statistic, least_numerators

Weights = NDArray[Any]  # integers, unless tied classifiers share a partition


def add_equal(
    keys: Integers, weights: Weights, *, add: np.ufunc = np.add
) -> tuple[Integers, Weights]:
    """The distinct keys in order, and the sum of the weights of each."""
    order = keys.argsort(kind="stable")
    keys, is_first = keys[order], np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    starts = is_first.nonzero()[0]
    return keys[starts], add.reduceat(weights[order], starts)


class ListedMarginal:
    """A marginal whose levels are listed, each with its share of the mass and its tail."""

    values: Floats
    shares: Floats
    _tails: Floats
    _log_tails: Floats

    def level(self, index: int) -> float:
        return float(self.values[index])

    def tails(self, indices: Integers) -> tuple[Floats, Floats]:
        return self._tails[indices], self._log_tails[indices]

    def last_with_more(self, log_mass: float, indices: Integers, logs: Floats) -> int:
        return int(np.count_nonzero(self._log_tails[1:] > log_mass))

    def excess(self, index: int) -> float:
        return float((self.shares[index:] * (self.values[index:] - self.values[index])).sum())


class LogMarginal(ListedMarginal):
    """Of cells m * (L + 1) + s at one train size, whose weights are logarithms."""

    def _merge(self, cells: Integers, logs: Floats, L: int, l: int, statistic: Statistic) -> Floats:
        """List the levels, and give the sum of the weights at each."""
        m, s = np.divmod(cells, L + 1)
        slope, drop, self.denominator = statistic.scale(L, l)
        self.numerators, logs = add_equal(slope * m - drop * s, logs, add=np.logaddexp)
        self.values = self.numerators / self.denominator
        return logs

    def first_at(self, thresholds: Sequence[Ratio]) -> Integers:
        return np.searchsorted(self.numerators, least_numerators(thresholds, self.denominator))


class CellMarginal(ListedMarginal):
    """Its levels are the values that occurred, once for each train size."""

    def __init__(self, law: CellLaw, statistic: Statistic) -> None:
        self._fractions: list[tuple[Integers, int]] = []
        weights_by_size = []
        for l, (cells, weights) in law.tables.items():
            m, s = np.divmod(cells, law.n_objects + 1)
            slope, drop, denominator = statistic.scale(law.n_objects, l)
            numerators, weights = add_equal(slope * m - drop * s, weights)
            self._fractions.append((numerators, denominator))
            weights_by_size.append(weights)
        self.values = np.concatenate([tops / bottom for tops, bottom in self._fractions])
        if len(weights_by_size) > 1:
            order = self.values.argsort(kind="stable")
            self.values, weights = self.values[order], np.concatenate(weights_by_size)[order]
        self.counts_above = np.concatenate(([0], weights[::-1])).cumsum()[::-1]
        self.shares = weights / self.counts_above[0]
        self._tails = self.counts_above / self.counts_above[0]
        self._log_tails = np.concatenate((np.log(self._tails[:-1]), [-math.inf]))

    def first_at(self, thresholds: Sequence[Ratio]) -> Integers:
        below = np.zeros(len(thresholds), np.int64)
        for numerators, denominator in self._fractions:
            below += numerators.searchsorted(least_numerators(thresholds, denominator))
        return below


@dataclass(frozen=True)
class CellLaw:
    """For each train size, the cells m * (L + 1) + s that occurred, and their weights."""

    n_objects: int
    tables: dict[int, tuple[Integers, Weights]]

    @classmethod
    def count(
        cls, L: int, l: int, errors: Integers, train_errors: Integers, ties: Integers | None = None
    ) -> CellLaw:
        """Tally outcomes. Each is a whole partition, or shares one equally with its `ties`."""
        if ties is None:
            (m, s), counts = count_rows(errors, train_errors)
            return cls(L, {l: (m * (L + 1) + s, counts)})
        (m, s, n), counts = count_rows(errors, train_errors, ties)
        return cls(L, {l: add_equal(m * (L + 1) + s, counts / n)})

    def marginals(self) -> Mapping[Statistic, CellMarginal]:
        return {statistic: CellMarginal(self, statistic) for statistic in Statistic}

    def parts(self) -> Sequence[CellLaw]:
        return [self]


def add_laws(*laws: CellLaw) -> CellLaw:
    if len(laws) == 1:
        return laws[0]
    tables = {}
    for l in sorted({l for law in laws for l in law.tables}):
        pieces = [law.tables[l] for law in laws if l in law.tables]
        tables[l] = add_equal(*map(np.concatenate, zip(*pieces, strict=True)))
    return CellLaw(laws[0].n_objects, tables)

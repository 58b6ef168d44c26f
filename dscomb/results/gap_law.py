"""The overfitting in one kind of objects, as a table that `kernels.closed_gaps` fills."""

import math

import numpy as np

from dscomb.kernels.jit import Floats
from dscomb.results.cell_law import LogMarginal
from dscomb.results.law import Statistic

_MOST_CELLS = 2**21


def gap_table(L: int, l: int, negligible: float) -> Floats:
    """Zeros, wide enough for all but a `negligible` mass of any classifier. The rows resolve every
    attainable value up to a few thousand objects, and at any size for a split such as 1/2 or 4/5.
    """
    by_hoeffding = math.sqrt(min(l, L - l) * -math.log(negligible) / 2)
    width = 2 * int(min(by_hoeffding, l * (L - l) / L)) + 5
    return np.zeros((min(Statistic.OVERFITTING.scale(L, l).drop, _MOST_CELLS // width), width))


class GapMarginal(LogMarginal):
    """What the table has `lost` counts as the worst overfitting."""

    def __init__(self, L: int, l: int, table: Floats, lost: float = 0.0) -> None:
        _, drop, self.denominator = Statistic.OVERFITTING.scale(L, l)
        columns, rows = table.T.nonzero()
        numerators = (columns - table.shape[1] // 2) * drop + rows * drop // len(table)
        self.shares = table[rows, columns]
        if lost:
            numerators = np.append(numerators, self.denominator)
            self.shares = np.append(self.shares, lost)
        self.numerators = np.minimum(numerators, self.denominator)
        self.values = self.numerators / self.denominator
        self._tails, self._log_tails = np.zeros(len(numerators) + 1), np.empty(len(numerators) + 1)
        self._tails[:-1] = self.shares[::-1].cumsum()[::-1]
        self._log_tails[:-1], self._log_tails[-1] = np.log(self._tails[:-1]), -math.inf

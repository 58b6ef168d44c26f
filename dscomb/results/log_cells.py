"""Single cells of a bound's law, whose masses are kept as logarithms."""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.jit import Floats, Integers
from dscomb.results.law import Scale


class Cells(NamedTuple):
    """By rising errors."""

    errors: Integers
    train_errors: Integers
    log_masses: Floats

    def values(self, scale: Scale) -> Integers:
        """The numerators of a statistic."""
        return np.int64(scale.slope) * self.errors - np.int64(scale.drop) * self.train_errors

    def layer_tails(self, layers: Integers, scale: Scale, levels: Integers) -> Floats:
        """By layer and level, the mass at or above it."""
        values, masses = self.values(scale), np.exp(self.log_masses)
        places, found = layers.searchsorted(self.errors), np.empty((len(layers), len(levels)))
        for i, level in enumerate(levels):
            found[:, i] = np.bincount(places, masses * (values >= level), len(layers))
        return found


NO_CELLS = Cells(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))


class CellSums:
    """Cells along one statistic, whose levels are numerators here."""

    def __init__(self, cells: Cells, scale: Scale) -> None:
        values = cells.values(scale)
        order = values.argsort(kind="stable")
        self._values, self._logs = values[order], cells.log_masses[order]
        self._tails = np.logaddexp.accumulate(np.append(self._logs, -np.inf)[::-1])[::-1]

    def log_tails(self, levels: Integers | int) -> Floats:
        return np.asarray(self._tails[self._values.searchsorted(levels)])

    def between(self, start: int, stop: int) -> Floats:
        """Rows (value, log mass) for the values in `range(start, stop)`."""
        rows = slice(*self._values.searchsorted([start, stop]))
        return np.column_stack([self._values[rows], self._logs[rows]])

    def excess(self, level: int) -> float:
        first = self._values.searchsorted(level + 1)
        return float((np.exp(self._logs[first:]) * (self._values[first:] - level)).sum())

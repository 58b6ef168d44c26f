"""The closed form D * 1.5 * exp(-eps**2 * l), as a measure."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfcx

from dscomb.kernels.jit import Floats, Integers
from dscomb.results.law import EvenLevels, Ratio, Statistic
from dscomb.results.search import bracket

_FACTOR = 1.5
_STEPS = 2**60  # levels from 0 to 1: so many that the formula is taken at any float as it is


def _log_sum(logs: Floats) -> float:
    top = logs.max()
    return float(top + math.log(np.exp(logs - top).sum()))


class BellMarginal(EvenLevels):
    """Each centre has the tail count * 1.5 * exp(-(rate * (value - centre))**2) from itself up to
    1, and no mass below itself.
    """

    def __init__(self, centres: Floats, counts: Integers, rate: float, least: int) -> None:
        super().__init__(_STEPS, least)
        self._centres, self._logs, self._rate = centres, np.log(_FACTOR * counts), rate

    def _heights(self, value: float) -> Floats:
        return self._rate * np.maximum(value - self._centres, 0)

    def _log_tail(self, index: int) -> float:
        if index >= self._n_levels:
            return -math.inf
        return _log_sum(self._logs - self._heights(self.level(index)) ** 2)

    def tails(self, indices: Integers) -> tuple[Floats, Floats]:
        logs = np.array([self._log_tail(index) for index in indices.tolist()])
        return np.exp(logs), logs

    def last_with_more(self, log_mass: float, indices: Integers, logs: Floats) -> int:
        known = dict(zip(indices.tolist(), logs.tolist(), strict=True))
        known[self._n_levels] = -math.inf
        return bracket(self._log_tail, log_mass, known, 1)[0]  # the whole mass is above 1

    def excess(self, index: int) -> float:
        level = self.level(index)
        flat = np.exp(self._logs) @ np.maximum(self._centres - level, 0)
        low, high = (np.exp(self._logs - x * x) @ erfcx(x) for x in map(self._heights, (level, 1)))
        return float(flat + (low - high) * math.sqrt(math.pi) / (2 * self._rate))


@dataclass(frozen=True)
class ClassicalLaw:
    """`counts` classifiers in each of the `layers`, each of which overfits by eps >= 0 or more with
    mass 1.5 * exp(-eps**2 * l). That dominates its true law if k is l or l + 1.
    """

    n_objects: int
    train_size: int
    layers: Integers
    counts: Integers

    @classmethod
    def rebuild(cls, plain: tuple[Any, ...]) -> ClassicalLaw:
        return cls(*plain)

    @property
    def fewest_errors(self) -> int:
        return int(self.layers[0])

    def _overfitting(self, count: int) -> BellMarginal:
        rate, least = math.sqrt(self.train_size), Statistic.OVERFITTING.least
        return BellMarginal(np.zeros(1), np.array([count]), rate, least)

    def marginals(self) -> Mapping[Statistic, BellMarginal]:
        # The test error rate is m / L + overfitting * l / L.
        L, rate = self.n_objects, self.n_objects / math.sqrt(self.train_size)
        test_error = BellMarginal(self.layers / L, self.counts, rate, Statistic.TEST_ERROR.least)
        overfitting = self._overfitting(int(self.counts.sum()))
        return {Statistic.OVERFITTING: overfitting, Statistic.TEST_ERROR: test_error}

    def parts(self) -> list[ClassicalLaw]:
        return [self]

    def layer_tails(self, thresholds: Sequence[Ratio]) -> tuple[Integers, Floats]:
        one = self._overfitting(1)
        return self.layers, np.outer(self.counts, one.tails(one.first_at(thresholds))[0])

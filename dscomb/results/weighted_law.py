"""A law from importance sampling: outcomes with weights, which are kept as logarithms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dscomb.kernels.jit import Floats, Integers
from dscomb.results.cell_law import LogMarginal, add_equal
from dscomb.results.law import Statistic


class Outcomes(NamedTuple):
    """Cells m * (L + 1) + s, each with the logs of its weights' sum and of their squares' sum."""

    cells: Integers
    logs: Floats


def add_outcomes(*parts: Outcomes) -> Outcomes:
    cells, logs = map(np.concatenate, zip(*parts, strict=True))
    return Outcomes(*add_equal(cells, logs, add=np.logaddexp))


def _running_sums(logs: Floats) -> Floats:
    return np.logaddexp.accumulate(np.concatenate([[[-math.inf] * 2], logs]))


class WeightedMarginal(LogMarginal):
    """Its levels are the values that occurred. Its weights are scaled to add up to 1.

    Attributes
    ----------
    above, below : for each index, the two sums of `Outcomes` from it on, and before it
    """

    def __init__(self, law: WeightedLaw, statistic: Statistic) -> None:
        logs = self._merge(*law.outcomes, law.n_objects, law.train_size, statistic)
        self.above, self.below = _running_sums(logs[::-1])[::-1], _running_sums(logs)
        self.shares, self.squares = np.exp(logs - self.above[0, 0] * np.array([1, 2])).T
        self._log_tails = self.above[:, 0] - self.above[0, 0]
        self._tails = np.exp(self._log_tails)


@dataclass(frozen=True)
class WeightedLaw:
    """Overfitting is cut into bands, each with draws of its own.

    Attributes
    ----------
    floors : the numerator of overfitting at which each band starts; the first has all below too
    log_units : for each band, the greatest weight that a draw could have had
    """

    n_objects: int
    train_size: int
    outcomes: Outcomes
    floors: Sequence[int]
    log_units: Sequence[float]

    def marginals(self) -> Mapping[Statistic, WeightedMarginal]:
        return {statistic: WeightedMarginal(self, statistic) for statistic in Statistic}

    def parts(self) -> Sequence[WeightedLaw]:
        return [self]

"""What every method produces: mass over the errors of the classifier that the learner picks."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from dscomb.kernels.jit import Floats, Integers

Measures = dict[str, Any]
Ratio = tuple[int, int]  # a numerator and a positive denominator: a Fraction costs far more


class Scale(NamedTuple):
    """A statistic of m errors, s of them in train, is (slope * m - drop * s) / denominator."""

    slope: int
    drop: int
    denominator: int


class Statistic(Enum):
    OVERFITTING = "test error rate minus train error rate"
    TEST_ERROR = "test error rate"

    def scale(self, L: int, l: int) -> Scale:
        if self is Statistic.TEST_ERROR:
            return Scale(1, 1, L - l)
        common = math.gcd(L, l)
        return Scale(l // common, L // common, l * (L - l) // common)

    @property
    def least(self) -> int:
        """The least possible value. The greatest is 1."""
        return 0 if self is Statistic.TEST_ERROR else -1


def least_numerators(thresholds: Sequence[Ratio], denominator: int) -> list[int]:
    """The least numerator over `denominator` that reaches each threshold."""
    return [-(-top * denominator // bottom) for top, bottom in thresholds]


class EvenLevels:
    """Levels for a `Marginal`: all multiples of 1 / `denominator`, from the least value to 1."""

    def __init__(self, denominator: int, least: int) -> None:
        self._denominator, self._first = denominator, least * denominator
        self._n_levels = denominator - self._first + 1

    def level(self, index: int) -> float:
        return (self._first + index) / self._denominator

    def first_at(self, thresholds: Sequence[Ratio]) -> Integers:
        numerators = np.array(least_numerators(thresholds, self._denominator), np.int64)
        return np.minimum(np.maximum(numerators - self._first, 0), self._n_levels)


class Marginal(Protocol):
    """A law's mass along one statistic. Its levels rise, and include every value that has mass.

    Levels go by their index, from 0. One more index stands for a level above them all.
    """

    def level(self, index: int) -> float: ...

    def first_at(self, thresholds: Sequence[Ratio]) -> Integers:
        """The first level at or above each threshold."""

    def tails(self, indices: Integers) -> tuple[Floats, Floats]:
        """The mass at or above each of these levels, and its logarithm, which never underflows."""

    def last_with_more(self, log_mass: float, indices: Integers, logs: Floats) -> int:
        """The highest level whose tail has a logarithm above `log_mass`, or else level 0.

        The logarithms of the tails at some `indices`, the first of which is 0, are known.
        """

    def excess(self, index: int) -> float:
        """The sum of mass * (value - level), over the values above a level."""


class Law(Protocol):
    """A sampled or true distribution, or a measure that dominates the true one."""

    def marginals(self) -> Mapping[Statistic, Marginal]: ...

    def parts(self) -> Sequence[Law]:
        """Laws that add up to this one, as many as its sums are worth tasks."""


class BoundLaw(Law, Protocol):
    """A measure that is a sum over the layers."""

    @property
    def fewest_errors(self) -> int: ...

    def parts(self) -> Sequence[BoundLaw]: ...

    def layer_tails(self, thresholds: Sequence[Ratio]) -> tuple[Integers, Floats]:
        """The layers, and the mass of each on overfitting at or above each threshold."""

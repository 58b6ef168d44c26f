"""What every method produces: mass over the errors of the classifier that the learner picks."""

import math
from collections.abc import Sequence
from enum import Enum
from fractions import Fraction
from typing import NamedTuple, Protocol

from dscomb.kernels.jit import Floats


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


class Marginal(Protocol):
    """A law's mass along one statistic. Its levels rise, and include every value that has mass."""

    def __len__(self) -> int: ...

    def level(self, index: int) -> Fraction: ...

    def first_at(self, value: Fraction) -> int:
        """The index of the first level at or above `value`; `len(self)` if there is none."""

    def tails(self, indices: Sequence[int]) -> tuple[Floats, Floats]:
        """The mass at or above each of these levels, and its logarithm, which never underflows."""

    def exceeds(self, index: int, log_mass: float) -> bool:
        """Whether the logarithm of the mass at or above a level is greater than `log_mass`."""

    def excess(self, index: int) -> float:
        """The sum of mass * (value - level), over the values above a level."""


class Law(Protocol):
    """A sampled or true distribution, or a measure that dominates the true one."""

    def marginal(self, statistic: Statistic) -> Marginal: ...

    def parts(self) -> Sequence["Law"]:
        """Laws that add up to this one, each worth a task."""

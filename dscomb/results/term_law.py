"""A bound's law, kept implicit as counts of equal hypergeometric terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.tails import log_tails, log_weights
from dscomb.kernels.tally import count_rows
from dscomb.results.law import Statistic

_FINE, _COARSE = 1e-17, 1e-3  # relative precision; the coarse one settles most steps of a search
_MOST_PARTS = 64
_PART_WORK = 2**18  # terms times the square root of L, which is how a tail's length grows


class TermMarginal:
    """Its levels are all multiples of the statistic's unit, from the least value to 1."""

    def __init__(self, law: "TermLaw", statistic: Statistic) -> None:
        terms, L, l = law.terms.astype(np.int64), law.n_objects, law.train_size
        slope, drop, self._denominator = statistic.scale(L, l)
        self._log_tails = partial(log_tails, terms, log_weights(terms, L, l), L, l, slope, drop)
        self._first = statistic.least * self._denominator

    def __len__(self) -> int:
        return self._denominator - self._first + 1

    def level(self, index: int) -> Fraction:
        return Fraction(self._first + index, self._denominator)

    def first_at(self, value: Fraction) -> int:
        return min(max(math.ceil(value * self._denominator) - self._first, 0), len(self))

    def _sums(self, indices: Sequence[int], precision: float = _FINE) -> Floats:
        return self._log_tails(np.array(indices, np.int64) + self._first, precision)

    def exceeds(self, index: int, log_mass: float) -> bool:
        margin = self._sums([index], _COARSE)[0, 0] - log_mass
        if 0 < margin < 4 * _COARSE:
            margin = self._sums([index])[0, 0] - log_mass
        return bool(margin > 0)

    def tails(self, indices: Sequence[int]) -> tuple[Floats, Floats]:
        logs = self._sums(indices)[0]
        return np.exp(logs), logs

    def excess(self, index: int) -> float:
        # Mass on the level itself adds nothing, and could be large enough to cost digits.
        return float(np.exp(self._sums([index + 1])).sum()) / self._denominator


@dataclass(frozen=True)
class TermLaw:
    """Rows (m, u, r, count), sorted: `count` classifiers with m errors each, which can be picked
    only if u given correct objects are in train and r given errors are in test.
    """

    n_objects: int
    train_size: int
    terms: NDArray[np.int32]

    @classmethod
    def count(cls, L: int, l: int, errors: Integers, up: Integers, barred: Integers) -> "TermLaw":
        columns, counts = count_rows(errors, up, barred)
        return cls(L, l, np.stack([*columns, counts], axis=1, dtype=np.int32))

    def marginal(self, statistic: Statistic) -> TermMarginal:
        return TermMarginal(self, statistic)

    def _cut(self, every: int) -> list["TermLaw"]:
        """Cut at the start of the layer of each term number `every`, 2 * `every`, and so on."""
        errors = self.terms[:, 0]
        cuts = np.unique(errors.searchsorted(errors[::every]))[1:]
        return [TermLaw(self.n_objects, self.train_size, t) for t in np.split(self.terms, cuts)]

    def parts(self) -> list["TermLaw"]:
        return self._cut(
            max(_PART_WORK // math.isqrt(self.n_objects), len(self.terms) // _MOST_PARTS, 1)
        )

    def layers(self) -> dict[int, "TermLaw"]:
        """The law of each layer, by its number of errors."""
        return {int(layer.terms[0, 0]): layer for layer in self._cut(1)}

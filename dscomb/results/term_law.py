"""A bound's law, kept implicit as counts of equal hypergeometric terms."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.tails import (
    Blocks,
    Terms,
    Trims,
    cells_between,
    into_blocks,
    layer_tails,
    log_tails,
    log_weights,
)
from dscomb.kernels.tally import count_rows
from dscomb.results.law import Ratio, Scale, Statistic, least_numerators
from dscomb.results.search import bracket

_PRECISION = 1e-17
_LISTED_SHARE = 1 / 8  # of the layers, at the end of a search
_MOST_PARTS = 16
_PART_WORK = 2**15  # terms, over which the whole grid takes longer than a few tasks' overhead


class TermMarginal:
    """Its levels are all multiples of the statistic's unit, from the least value to 1."""

    def __init__(self, blocks: Blocks, scale: Scale, least: int) -> None:
        self._blocks, self._scale = blocks, scale
        self._first = least * scale.denominator
        self._n_levels = scale.denominator - self._first + 1

    def level(self, index: int) -> float:
        return (self._first + index) / self._scale.denominator

    def first_at(self, thresholds: Sequence[Ratio]) -> Integers:
        numerators = np.array(least_numerators(thresholds, self._scale.denominator), np.int64)
        return np.minimum(np.maximum(numerators - self._first, 0), self._n_levels)

    def _sums(self, indices: Integers | int) -> Floats:
        slope, drop, _ = self._scale
        levels = np.array(indices, ndmin=1) + self._first
        return log_tails(self._blocks, slope, drop, levels, _PRECISION)

    def _log_tail(self, index: int) -> float:
        return float(self._sums(index)[0, 0])

    def tails(self, indices: Integers) -> tuple[Floats, Floats]:
        logs = self._sums(indices)[0]
        return np.exp(logs), logs

    def last_with_more(self, log_mass: float, indices: Integers, logs: Floats) -> int:
        if logs[0] <= log_mass:
            return 0
        known = dict(zip(indices.tolist(), logs.tolist(), strict=True))
        known[self._n_levels] = -math.inf
        slope, drop, _ = self._scale
        resolution = math.ceil(drop * _LISTED_SHARE)
        low, high, beyond = bracket(self._log_tail, log_mass, known, resolution)
        if high == low + 1:
            return low
        # This close, the tail is a staircase, and listing its few steps beats summing it again.
        cells = cells_between(self._blocks, slope, drop, self._first + low, self._first + high)
        values, steps = cells[(-cells[:, 0]).argsort()].T
        shares = np.exp(np.minimum(steps - log_mass, 1)).cumsum()
        reached = values[shares > -math.expm1(beyond - log_mass)]
        return int(reached[0]) - self._first if len(reached) else low

    def excess(self, index: int) -> float:
        # Mass on the level itself adds nothing, and could be large enough to cost digits.
        return float(np.exp(self._sums(index + 1)).sum()) / self._scale.denominator


@dataclass(frozen=True)
class TermLaw:
    """Rows (m, u, r, count), sorted: `count` classifiers with m errors each, which can be picked
    only if u given correct objects are in train and r given errors are in test. With `trims`, each
    row is scaled and cut off as `kernels.tails` describes.
    """

    n_objects: int
    train_size: int
    terms: Terms
    trims: Trims | None = None

    @classmethod
    def count(cls, L: int, l: int, errors: Integers, up: Integers, barred: Integers) -> "TermLaw":
        columns, counts = count_rows(errors, up, barred)
        return cls(L, l, np.stack([*columns, counts], axis=1, dtype=np.int32))

    @classmethod
    def of_cells(
        cls, L: int, l: int, errors: Integers, train_errors: Integers, log_masses: Floats
    ) -> "TermLaw":
        """Single cells, by rising errors: terms that pin down all but their train errors."""
        m, s = errors, train_errors
        terms = np.stack([m, l - s, m - s, np.ones_like(m)], axis=1, dtype=np.int32)
        return cls(L, l, terms, Trims(log_masses, np.full(len(m), -np.inf)))

    @classmethod
    def rebuild(cls, plain: tuple[Any, ...]) -> "TermLaw":
        """From a checkpoint's record."""
        law = cls(*plain)
        return replace(law, trims=law.trims and Trims(*law.trims))

    def _trimmed(self) -> tuple[Terms, Floats, Floats]:
        if self.trims:
            return self.terms, *self.trims
        L, l = self.n_objects, self.train_size
        terms = self.terms[(self.terms[:, 1] <= l) & (self.terms[:, 2] <= L - l)]
        return terms, log_weights(terms, L, l), np.full(len(terms), -np.inf)

    def plus(self, *others: "TermLaw") -> "TermLaw":
        columns = zip(*(law._trimmed() for law in (self, *others)), strict=True)
        terms, logs, floors = map(np.concatenate, columns)
        order = terms[:, 0].argsort(kind="stable")
        trims = Trims(logs[order], floors[order])
        return TermLaw(self.n_objects, self.train_size, terms[order], trims)

    @property
    def fewest_errors(self) -> int:
        return int(self.terms[0, 0])

    def marginals(self) -> Mapping[Statistic, TermMarginal]:
        L, l = self.n_objects, self.train_size
        blocks = into_blocks(self.terms, L, l, trims=self.trims)
        return {each: TermMarginal(blocks, each.scale(L, l), each.least) for each in Statistic}

    def parts(self) -> list["TermLaw"]:
        """Runs of whole layers."""
        errors = self.terms[:, 0]
        every = max(_PART_WORK, len(errors) // _MOST_PARTS + 1)
        cuts = [*np.unique(errors.searchsorted(errors[::every])), len(errors)]
        return [self._part(slice(*span)) for span in pairwise(cuts)]

    def _part(self, rows: slice) -> "TermLaw":
        trims = self.trims and Trims(*(column[rows] for column in self.trims))
        return TermLaw(self.n_objects, self.train_size, self.terms[rows], trims)

    def layer_tails(self, thresholds: Sequence[Ratio]) -> tuple[Integers, Floats]:
        """The layers, and the mass of each on overfitting at or above each threshold."""
        L, l = self.n_objects, self.train_size
        slope, drop, denominator = Statistic.OVERFITTING.scale(L, l)
        levels = np.array(least_numerators(thresholds, denominator), np.int64)
        return layer_tails(self.terms, L, l, slope, drop, levels, self.trims)

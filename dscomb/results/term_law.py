"""A bound's law, kept implicit as counts of equal hypergeometric terms."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.tails import cells_between, into_blocks, layer_tails, log_tails
from dscomb.kernels.tally import count_rows
from dscomb.kernels.terms import Blocks, Terms, Trims, untrimmed
from dscomb.results.law import EvenLevels, Ratio, Scale, Statistic, least_numerators
from dscomb.results.log_cells import NO_CELLS, Cells, CellSums
from dscomb.results.search import bracket

_PRECISION = 1e-17
_LISTED_SHARE = 1 / 8  # of the layers, at the end of a search
_MOST_PARTS = 16
_PART_WORK = 2**15  # terms, over which the whole grid takes longer than a few tasks' overhead


def _margin(L: int) -> float:
    """The share by which sums are raised, lest rounding lower them. Long walks round the most."""
    return 1e-14 * math.log2(L) + 1.5e-16 * math.sqrt(L)


def _raised(logs: Floats, L: int) -> Floats:
    return np.asarray(logs * (1 + 1e-15 * np.sign(logs)) + _margin(L))


class TermMarginal(EvenLevels):
    def __init__(self, blocks: Blocks, cells: Cells, scale: Scale, least: int) -> None:
        super().__init__(scale.denominator, least)
        self._blocks, self._cells, self._scale = blocks, CellSums(cells, scale), scale

    def _sums(self, indices: Integers | int) -> Floats:
        """Of the terms alone."""
        slope, drop, _ = self._scale
        levels = np.array(indices, ndmin=1) + self._first
        return log_tails(self._blocks, slope, drop, levels, _PRECISION)

    def _log_tails(self, indices: Integers | int) -> Floats:
        of_cells = self._cells.log_tails(np.add(indices, self._first))
        return _raised(np.logaddexp(self._sums(indices)[0], of_cells), int(self._blocks.L))

    def _log_tail(self, index: int) -> float:
        return float(self._log_tails(index)[0])

    def tails(self, indices: Integers) -> tuple[Floats, Floats]:
        logs = self._log_tails(indices)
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
        span = self._first + low, self._first + high
        cells = cells_between(self._blocks, slope, drop, *span)
        cells = np.concatenate([cells, self._cells.between(*span)])
        values, steps = cells[(-cells[:, 0]).argsort()].T
        shares = np.exp(np.minimum(steps - log_mass, 1)).cumsum()
        reached = values[shares > -math.expm1(beyond - log_mass)]
        return int(reached[0]) - self._first if len(reached) else low

    def excess(self, index: int) -> float:
        # Mass on the level itself adds nothing, and could be large enough to cost digits.
        of_terms = float(np.exp(self._sums(index + 1)).sum())
        excess = (of_terms + self._cells.excess(self._first + index)) / self._denominator
        return excess + _margin(int(self._blocks.L)) if excess else 0.0


def _by_layer(tables: Iterable[Sequence[Any]]) -> list[Any]:
    """Join tables of columns, and sort the rows by the first."""
    columns = [np.concatenate(parts) for parts in zip(*tables, strict=True)]
    order = columns[0].argsort(kind="stable")
    return [column[order] for column in columns]


@dataclass(frozen=True)
class TermLaw:
    """Rows (m, u, r, count), sorted: `count` classifiers with m errors each, which can be picked
    only if u given correct objects are in train and r given errors are in test. With `trims`, each
    row is scaled and cut off as `kernels.terms` describes. `cells` add what no term can express.
    """

    n_objects: int
    train_size: int
    terms: Terms
    trims: Trims | None = None
    cells: Cells = NO_CELLS

    @classmethod
    def count(cls, L: int, l: int, errors: Integers, up: Integers, barred: Integers) -> TermLaw:
        columns, counts = count_rows(errors, up, barred)
        return cls(L, l, np.stack([*columns, counts], axis=1, dtype=np.int32))

    @classmethod
    def of_cells(
        cls, L: int, l: int, errors: Integers, train_errors: Integers, log_masses: Floats
    ) -> TermLaw:
        """Single cells, by rising errors."""
        cells = Cells(errors.astype(np.int32), train_errors.astype(np.int32), log_masses)
        return cls(L, l, np.empty((0, 4), np.int32), None, cells)

    @classmethod
    def rebuild(cls, plain: tuple[Any, ...]) -> TermLaw:
        """From a checkpoint's record."""
        law = cls(*plain)
        return replace(law, trims=law.trims and Trims(*law.trims), cells=Cells(*law.cells))

    def _trims(self) -> Trims:
        """A term that weighs nothing stays, since it stands for its layer."""
        return self.trims or untrimmed(self.terms, self.n_objects, self.train_size)

    def up_to(self, train_errors: int) -> TermLaw:
        """The terms' mass on at most so many train errors."""
        L, l, trims = self.n_objects, self.train_size, self._trims()
        floors = np.maximum(trims.floors, float(l) * self.terms[:, 0] - L * train_errors)
        return TermLaw(L, l, self.terms, trims._replace(floors=floors))

    def plus(self, *others: TermLaw) -> TermLaw:
        laws = self, *others
        _, terms, *trims = _by_layer((law.terms[:, 0], law.terms, *law._trims()) for law in laws)
        cells = Cells(*_by_layer(law.cells for law in laws))
        return TermLaw(self.n_objects, self.train_size, terms, Trims(*trims), cells)

    @property
    def fewest_errors(self) -> int:
        return int(min([*self.terms[:1, 0], *self.cells.errors[:1]]))

    def marginals(self) -> Mapping[Statistic, TermMarginal]:
        L, l = self.n_objects, self.train_size
        blocks = into_blocks(self.terms, L, l, trims=self.trims)
        return {
            each: TermMarginal(blocks, self.cells, each.scale(L, l), each.least)
            for each in Statistic
        }

    def parts(self) -> list[TermLaw]:
        """Runs of whole layers."""
        errors = self.terms[:, 0]
        every = max(_PART_WORK, len(errors) // _MOST_PARTS + 1)
        cuts = [0, *np.unique(errors[::every])[1:], self.n_objects + 1]
        return [self._part(np.array(span, np.int32)) for span in pairwise(cuts)]

    def _part(self, span: Integers) -> TermLaw:
        rows, own = (slice(*m.searchsorted(span)) for m in (self.terms[:, 0], self.cells.errors))
        trims = self.trims and Trims(*(column[rows] for column in self.trims))
        cells = Cells._make(column[own] for column in self.cells)
        return TermLaw(self.n_objects, self.train_size, self.terms[rows], trims, cells)

    def layer_tails(self, thresholds: Sequence[Ratio]) -> tuple[Integers, Floats]:
        L, l = self.n_objects, self.train_size
        scale = Statistic.OVERFITTING.scale(L, l)
        levels = np.array(least_numerators(thresholds, scale.denominator), np.int64)
        own, tails = layer_tails(self.terms, L, l, scale.slope, scale.drop, levels, self.trims)
        layers = np.union1d(self.terms[:, 0], self.cells.errors).astype(np.int64)
        if len(own) < len(layers) or len(self.cells.errors):
            of_terms, tails = tails, self.cells.layer_tails(layers, scale, levels)
            tails[layers.searchsorted(own)] += of_terms
        tails *= 1 + _margin(L)
        return layers, tails

"""A small matrix as classes of equal rows, in the order in which they are decided."""

import math
from functools import cached_property

import numpy as np

from dscomb.data.routes import Goal
from dscomb.kernels.bits import count_ones, pack, take_bits, unpack
from dscomb.kernels.elimination import Decision
from dscomb.kernels.jit import Floats, Integers, Words, plain
from dscomb.kernels.log_tables import logarithm
from dscomb.methods.exact_core import Frame, Outcomes, order_of, window
from dscomb.results.exact_law import ExactLaw

MOST_CORE = 1000  # objects, whose partitions a float can count
_MOST_CELLS = 2**23  # of the core


class RowClasses:
    """
    Attributes
    ----------
    wrong : by class and column, whether the column errs there
    sizes : of the classes
    errors : of each column, on the core
    trains : the numbers of train objects that the core can have
    """

    def __init__(self, core: Words, frame: Frame) -> None:
        self.frame, self.errors = frame, count_ones(core)
        cells = unpack(core, frame.n_core).T
        _, firsts, sizes = np.unique(pack(cells), axis=0, return_index=True, return_counts=True)
        # The rows on which the good columns disagree most settle the most.
        weights = 0.5 ** (self.errors - self.errors.min())
        shares = cells[firsts] @ (weights / weights.sum())
        order = np.argsort(np.abs(shares - 0.5), kind="stable")
        self.wrong, self.sizes = cells[firsts[order]], sizes[order]
        self.layers, self._layer_of = np.unique(self.errors, return_inverse=True)
        self.trains, self._lost = window(frame.goal, frame.n_core, 1 / 4)
        self._words = pack(np.repeat(self.wrong, self.sizes, axis=0).T)

    @classmethod
    def of(cls, words: Words, goal: Goal) -> RowClasses | None:
        """From two distinct vectors or more; None if they differ on too many objects."""
        always, ever = np.bitwise_and.reduce(words), np.bitwise_or.reduce(words)
        core = np.flatnonzero(unpack((always ^ ever)[None], goal.n_objects))
        if len(core) > MOST_CORE or len(core) * len(words) > _MOST_CELLS:
            return None
        return cls(take_bits(words, core), Frame(goal, len(core), int(count_ones(always[None])[0])))

    @cached_property
    def decisions(self) -> list[Decision]:
        n, (unit, offsets) = self.frame.n_core, order_of(self.frame.goal, self.errors)
        combinations = np.zeros((n + 1, n + 1))
        combinations[:, 0] = 1
        for row in range(n):
            combinations[row + 1, 1:] = combinations[row, 1:] + combinations[row, :-1]
        shared = int(unit), plain(offsets, np.int64), plain(self._layer_of, np.int64), combinations
        found = []
        for wrong, size, done in zip(
            self.wrong, self.sizes.tolist(), self.sizes.cumsum().tolist(), strict=True
        ):
            undecided = pack(np.arange(n)[None] >= done)
            later = (self._words & undecided)[:, min(done, n - 1) // 64 :]
            errors = plain(wrong, np.int64), plain(later.T, np.uint64), count_ones(later)
            decided = size, *errors, n - done
            found.append(Decision._make([*decided, *shared]))
        return found

    def law(
        self, errors: Integers, train_errors: Integers, trains: Integers, counts: Floats
    ) -> ExactLaw:
        """From numbers of the core's partitions."""
        (L, l, _, _), n = self.frame.goal, self.frame.n_core
        logs = logarithm(counts) + trains * math.log(l / L) + (n - trains) * math.log1p(-l / L)
        return self.frame.law(
            Outcomes(errors, train_errors, trains, logs), self._lost + self.frame.lost
        )

    @property
    def table_shape(self) -> tuple[int, int, int]:
        """Of all outcomes on the core: by train objects, layer and train errors."""
        return len(self.trains), len(self.layers), min(int(self.errors.max()), self.trains[-1]) + 1

    def closing_seconds(self) -> float:
        return self.frame.seconds(math.prod(self.table_shape), math.prod(self.table_shape[1:]))

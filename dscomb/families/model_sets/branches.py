"""Chains, pencils and lattices: in each dimension a classifier goes some way along one branch."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dscomb.data.census import Census
from dscomb.data.routes import Goal, Route
from dscomb.data.rows import BitRows, Block, MadeRows, join, overlaps
from dscomb.families.model_sets.branch_law import Lattice, branch_routes
from dscomb.families.model_sets.shape import MOST_RANK, Ranks, Runs, check_counting, runs_in
from dscomb.kernels.bits import toggled_runs
from dscomb.kernels.flips import Flips


@dataclass(frozen=True)
class Branches:
    """All err on the first `n_wrong` objects. The branches follow, dimension by dimension.

    The set has the classifiers that take from `lowest` steps to the lattice's altitude in all.
    """

    n_objects: int
    n_wrong: int
    lattice: Lattice
    lowest: int

    @property
    def fewest_errors(self) -> int:
        return self.n_wrong + self.lattice.step * self.lowest

    def _below(self) -> Iterator[Ranks]:
        """For 0, 1, 2, ... dimensions: how many classifiers take fewer than e steps, by e."""
        h, w, H, T, _ = self.lattice
        n_bits = min(h * math.log2(w * H + 1), T * math.log2(h * w + 1))
        check_counting(h * (T + 1) * (32 + n_bits / 8))
        e = np.arange(T + 1)
        yield (below := np.array([0] + [1] * (T + 1), np.int64 if n_bits < 62 else object))
        for _ in range(h):
            layers = np.diff(below) + w * (below[:-1] - below[np.maximum(e - H, 0)])
            yield (below := np.append(0, layers.cumsum()))

    @cached_property
    def size(self) -> int:
        [below] = deque(self._below(), 1)
        return int(below[-1] - below[self.lowest])

    def runs(self, ranks: Ranks) -> Sequence[Runs]:
        _, w, H, _, step = self.lattice
        *tables, below = self._below()
        kind = np.int64 if below[-1] <= MOST_RANK else object
        below, rows = below.astype(kind), np.arange(len(ranks))
        ranks = ranks.astype(kind) + below[self.lowest]
        steps, found = below.searchsorted(ranks, "right") - 1, [runs_in(rows, 0, self.n_wrong)]
        for d, table in enumerate(reversed(tables)):
            # A layer starts with those that take no step here. The others lie on lower layers of
            # the remaining dimensions, once for each branch.
            place, below = ranks - below[steps], table.astype(kind)
            moved = place - (below[steps + 1] - below[steps])
            ranks = below[steps] + np.where(moved < 0, place, -1 - moved // w)
            left = below.searchsorted(ranks, "right") - 1
            start = self.n_wrong + (d * w + (moved % w).astype(np.int64)) * H * step
            found.append(runs_in(rows, start, (steps - left) * step))
            steps = left
        return found

    def _flips(self, starts: Sequence[int], start: int, stop: int) -> Block:
        _, _, H, T, step = self.lattice
        parts = []
        for branch, rows in overlaps(starts, start, stop):
            depths = range(max(self.lowest, branch > 0), T + 1)[rows]
            root = self.n_wrong + branch * H * step
            first, last = root + depths[0] * step, root + depths[-1] * step
            [row] = toggled_runs(1, self.n_objects, [0, 0], [0, root], [self.n_wrong, first])
            objects = np.arange(first, last, dtype=np.int32)
            parts.append(Flips(row, step * np.arange(len(depths)), objects))
        return join(parts)

    def as_flips(self) -> BitRows | None:
        """One dimension's classifiers, branch after branch."""
        h, w, _, T, step = self.lattice
        if h != 1 or w > T:
            return None
        sizes = [T + 1 - max(self.lowest, branch > 0) for branch in range(w)]
        read = partial(self._flips, np.cumsum([0, *sizes]).tolist())
        chunks = [(size, 2 * T * step) for size in sizes]
        return MadeRows(read, sum(sizes), self.n_objects, flip_chunks=chunks)

    def census(self) -> Census | None:
        if self.lowest:
            return None
        h, w, H, T, step = self.lattice
        e, parts = np.arange(T + 1), []
        ways = (e == 0).astype(np.int64)  # for the dimensions that stop within a branch, by steps
        for n_within in range(min(h, T) + 1):
            for n_ends in range(min(h - n_within, (T - n_within) // H) + 1):
                n_roots = h - n_within - n_ends
                steps = n_ends * H + np.flatnonzero(ways[: T + 1 - n_ends * H])
                choices = (
                    math.comb(h, n_within) * math.comb(h - n_within, n_ends) * w ** (h - n_roots)
                )
                up = (n_roots * w + n_within) * (steps < T) * (step == 1)
                down = np.full_like(steps, (h - n_roots) * (step == 1))
                parts.append(
                    [
                        self.n_wrong + step * steps,
                        up,
                        down,
                        step * steps,
                        choices * ways[steps - n_ends * H],
                    ]
                )
            below = np.append(0, ways.cumsum())
            ways = below[:-1] - below[np.maximum(e - H + 1, 0)]
        return Census(*np.concatenate(parts, axis=1))

    def routes(self, goal: Goal) -> Sequence[Route]:
        if self.lowest or goal.learner == "discrepancy":
            return []
        return branch_routes(self.lattice, self.n_wrong, goal)

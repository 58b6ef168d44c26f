"""Pairs, layers, intervals and balls: only the number of errors in each block matters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dscomb.data.census import Census
from dscomb.data.routes import Goal, Route
from dscomb.families.model_sets.block_law import Profiles, block_route
from dscomb.families.model_sets.shape import MOST_RANK, Ranks, Runs, check_counting, runs_in
from dscomb.kernels.jit import Integers

_COMBINATION_COST = 2**10  # one huge binomial coefficient takes as long as so many products


def _combinations(n: int, sizes: Integers) -> Ranks:
    """C(n, size) for each, in Python's integers."""
    low, high = int(sizes.min()), int(sizes.max())
    if high - low >= len(sizes):
        return np.array([math.comb(n, size) for size in sizes.tolist()], object)
    row = [math.comb(n, low)]
    for size in range(low, high):
        row.append(row[-1] * (n - size) // (size + 1))
    return np.array(row, object)[sizes - low]


def _members(n: int, size: int, ranks: Ranks) -> Integers:
    """The subsets with these numbers, a row each, for a `size` of at most n / 2."""
    if math.comb(n, min(size, 64)) > MOST_RANK:
        # Only random numbers reach so many subsets. As seeds they serve as well, and are quicker.
        rngs = map(np.random.default_rng, ranks.tolist())
        return np.array([rng.choice(n, size, replace=False) for rng in rngs])
    tables, ranks = [np.ones(n if size else 0, np.int64)], ranks.astype(np.int64)
    for _ in range(size):
        tables.append(tables[-1].cumsum() - tables[-1])  # C(member, 1), C(member, 2), ...
    members = np.empty((len(ranks), size), np.int64)
    for i in range(size, 0, -1):
        members[:, i - 1] = tables[i].searchsorted(ranks, "right") - 1
        ranks = ranks - tables[i][members[:, i - 1]]
    return members


@dataclass(frozen=True)
class Blocks:
    """The objects on which all err come first, then the two blocks."""

    n_objects: int
    profiles: Profiles

    @property
    def fewest_errors(self) -> int:
        return self.profiles.n_wrong + int(self.profiles.errors[0].sum())

    def _counts(self) -> list[Ranks]:
        _, sizes, errors = self.profiles
        check_counting(self.profiles.n_bits * max(len(errors), _COMBINATION_COST))
        return list(map(_combinations, sizes, errors.T, strict=True))

    @cached_property
    def _numbering(self) -> tuple[Ranks, Ranks]:
        """By profile: its first rank, and its patterns in the second block."""
        first, second = self._counts()
        starts = np.append(0, (first * second).cumsum())
        kind = np.int64 if starts[-1] <= MOST_RANK else object
        return starts.astype(kind), second.astype(kind)

    @property
    def size(self) -> int:
        return int(self._numbering[0][-1])

    def _profile_runs(self, profile: int, rows: Integers, ranks: Ranks) -> Iterator[Runs]:
        (start, sizes, errors), n_second = self.profiles, self._numbering[1][profile]
        parts = ranks // n_second, ranks % n_second
        for n, e, part in zip(sizes, errors[profile].tolist(), parts, strict=True):
            yield runs_in(rows, start, n * (2 * e > n))
            yield runs_in(rows[:, None], start + _members(n, min(e, n - e), part), 1)
            start += n

    def runs(self, ranks: Ranks) -> Sequence[Runs]:
        starts, _ = self._numbering
        ranks = ranks.astype(starts.dtype)
        profiles = starts.searchsorted(ranks, "right") - 1
        found = [runs_in(np.arange(len(ranks)), 0, self.profiles.n_wrong)]
        for profile in np.unique(profiles).tolist():
            rows = np.flatnonzero(profiles == profile)
            found += self._profile_runs(profile, rows, ranks[rows] - starts[profile])
        return found

    def census(self) -> Census:
        n_wrong, sizes, errors = self.profiles
        lacks = errors[:, None] - errors  # by profile, other profile and block
        fewer = (lacks > 0) & (lacks >= 0).all(axis=2, keepdims=True)
        edges = fewer & (lacks.sum(axis=2, keepdims=True) == 1)
        up = ((sizes - errors) * edges.any(axis=0)).sum(axis=1)
        down, inferiority = ((errors * each.any(axis=1)).sum(axis=1) for each in (edges, fewer))
        return Census(
            n_wrong + errors.sum(axis=1), up, down, inferiority, np.diff(self._numbering[0])
        )

    def routes(self, goal: Goal) -> Sequence[Route]:
        return [block_route(self.profiles, goal)]

"""The mean law over all random subsets of a block set, in whole numbers up to the last step."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dscomb.data.routes import Goal, Route
from dscomb.families.model_sets.block_law import Orbits
from dscomb.families.model_sets.blocks import Blocks
from dscomb.kernels.hypergeometric import stirling_rest
from dscomb.kernels.jit import Integers
from dscomb.methods.exact_core import Outcomes

_PRODUCT_SECONDS, _CELL_SECONDS = 1e-7, 8e-6
_RARE = 2**60  # so many times fewer than all, and a hit is as likely as its expected number
_LEAST_LOG = -1e11  # the tables hold no exponent beyond it


def _times_log(factor: int, top: int, bottom: int) -> float:
    """factor * log(top / bottom), for integers of any size."""
    if bottom < 2 * top < 4 * bottom:
        excess = (top - bottom) / bottom
        return factor * (top - bottom) / bottom * (math.log1p(excess) / excess if excess else 1)
    return factor * (math.log(top) - math.log(bottom))


def _stirling_error(n: int) -> float:
    return (
        stirling_rest(n) - math.log(2 * math.pi * n) / 2
        if n < 2**10
        else 1 / (12 * n) - 1 / (360 * n**3)
    )


def _spread(errors: int, n_train: int, n_test: int) -> Iterator[tuple[int, int]]:
    """For each number of train errors in a block, the patterns that have it."""
    low = max(0, errors - n_test)
    ways = math.comb(n_train, low) * math.comb(n_test, errors - low)
    for s in range(low, min(errors, n_train) + 1):
        yield s, ways
        ways = ways * (n_train - s) * (errors - s) // ((s + 1) * (n_test - errors + s + 1))


@dataclass(frozen=True)
class Subsets:
    parent: Blocks
    size: int
    replace: bool

    @property
    def fewest_errors(self) -> int:
        return self.parent.fewest_errors

    def _log_miss(self, total: int, marked: int) -> float:
        """Of the chance that draws from `total` vectors take none of the marked ones."""
        d, free = self.size, total - marked
        if free < (1 if self.replace else d):
            return -math.inf
        if self.replace or not marked or d * _RARE < free:
            return _times_log(d, free, total)
        if not (spare := free - d):
            return self._log_miss(total, marked - 1) - math.log(d + 1)
        # Stirling's formula for C(free, d) / C(total, d), in terms that hardly cancel.
        errors = sum(map(_stirling_error, (free, total - d))) - sum(
            map(_stirling_error, (total, spare))
        )
        overlap = _times_log(2 * spare + 1, free * (total - d), total * spare) / 2
        return _times_log(d, free, total) + _times_log(marked, total - d, total) + overlap + errors

    def _log_hit(self, total: int, marked: int) -> float:
        if marked * self.size * _RARE < total:
            return _times_log(1, marked * self.size, total)
        return math.log(-math.expm1(self._log_miss(total, marked)))

    def _ranks(self, goal: Goal, trains: Sequence[int]) -> Iterator[Counter[tuple[int, int]]]:
        """The parent's vectors by (m, s), in groups that the learner holds equal, best first."""
        (L, l, learner, _), (_, sizes, profiles) = goal, self.parent.profiles
        cells = Counter[tuple[int, int]]()
        for errors in profiles.tolist():
            first, second = (
                [*_spread(e, i, n - i)] for e, i, n in zip(errors, trains, sizes, strict=True)
            )
            m = sum(errors)
            for s, ways in first:
                for more, other in second:
                    cells[m, s + more] += ways * other
        slope, tie = l * (learner == "discrepancy"), {"optimistic": 1, "random": 0}.get(learner, -1)
        ranks = defaultdict[tuple[int, int], Counter[tuple[int, int]]](Counter)
        for (m, s), count in cells.items():
            ranks[L * s - slope * m, tie * m][m, s] = count
        return map(ranks.__getitem__, sorted(ranks))

    def _pick(self, goal: Goal, trains: Integers) -> Outcomes:
        D, cells, logs = self.parent.size, [], []
        for orbit, counts in enumerate(trains.tolist()):
            n_better = 0
            for rank in self._ranks(goal, counts):
                if (log_free := self._log_miss(D, n_better)) == -math.inf:
                    break
                log_rank = log_free + self._log_hit(D - n_better, n := rank.total())
                cells += [(m, s, orbit) for m, s in rank]
                logs += [log_rank + _times_log(1, count, n) for count in rank.values()]
                n_better += n
        m, s, orbits = np.array(cells).T
        return Outcomes(m, s, orbits, np.maximum(logs, _LEAST_LOG))

    def routes(self, goal: Goal) -> Sequence[Route]:
        profiles = self.parent.profiles
        orbits, m = Orbits(profiles, goal), profiles.errors.sum(axis=1)
        spreads = 1.0 + np.minimum(profiles.errors, np.array(profiles.sizes) - profiles.errors)
        n_cells = len(np.unique(m)) * int(spreads.sum(axis=1).max())
        work = spreads.prod(axis=1).sum() * _PRODUCT_SECONDS + n_cells * _CELL_SECONDS
        seconds = len(orbits) * work * (1 + profiles.n_bits / 2000)
        seconds += orbits.frame.seconds(len(orbits) * n_cells, n_cells)
        plan = partial(orbits.plan, partial(self._pick, goal), n_cells, seconds)
        return [Route("the block method, over all subsets", seconds, plan)]

"""The block method. Of a partition only its *orbit* matters: the train objects in each block."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from dscomb.data.routes import Goal, Route
from dscomb.data.tasks import Lazy, reduce_tree, spans, task
from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.log_tables import log_binomials
from dscomb.methods.exact_core import Frame, Outcomes, join_outcomes, n_tasks, order_of, window
from dscomb.results.exact_law import ExactLaw, add_exact_laws

_PAIR_SECONDS = {"random": 1e-7}  # of an orbit and a profile
_PLAIN_PAIR_SECONDS = 1e-8
_ORBIT_SECONDS = 3e-7
_SLAB_PAIRS, _TASK_PAIRS = 2**16, 2**22


class Profiles(NamedTuple):
    """A profile stands for all vectors with so many `errors` in each of two blocks.

    They are sorted by their sum. All vectors also err on `n_wrong` objects outside the blocks.
    """

    n_wrong: int
    sizes: tuple[int, int]
    errors: Integers

    @property
    def n_bits(self) -> float:
        """Of the number of vectors in the largest profile."""
        return float(
            _log_combinations(np.array(self.sizes), self.errors).sum(axis=1).max()
        ) / math.log(2)


Picking = Callable[[Integers], Outcomes]  # with orbits' numbers in place of their train objects


def _log_combinations(n: Integers, size: Integers) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(size + 1) - gammaln(n - size + 1))


class Orbits:
    """Those that are possible and not negligible, numbered by the first block's train objects."""

    def __init__(self, profiles: Profiles, goal: Goal) -> None:
        self._sizes, self.frame = profiles.sizes, Frame(goal, sum(profiles.sizes), profiles.n_wrong)
        windows = [window(goal, n, 1 / 4) for n in (*profiles.sizes, sum(profiles.sizes))]
        self.first, self.second, self.both = (each.counts for each in windows)
        self.lost = self.frame.lost + sum(each.lost for each in windows)
        first = np.arange(self.first.start, self.first.stop)
        self._lows = np.maximum(self.second.start, self.both.start - first)
        highs = np.minimum(self.second.stop, self.both.stop - first)
        self._starts = np.append(0, np.maximum(highs - self._lows, 0).cumsum())

    def __len__(self) -> int:
        return int(self._starts[-1])

    def _outcomes(self, pick: Picking, start: int, stop: int) -> Outcomes:
        numbers, (L, l, _, _) = np.arange(start, stop), self.frame.goal
        rows = self._starts.searchsorted(numbers, "right") - 1
        trains = np.column_stack(
            [self.first.start + rows, self._lows[rows] + numbers - self._starts[rows]]
        )
        m, s, orbits, logs = pick(trains)
        chances = log_binomials(self._sizes, trains, l, L).sum(axis=1)
        return Outcomes(m, s, trains.sum(axis=1)[orbits], logs + chances[orbits])

    def _law(self, pick: Picking, start: int, stop: int, slab: int) -> ExactLaw:
        parts = (self._outcomes(pick, start + i, start + j) for i, j in spans(stop - start, slab))
        return self.frame.law(join_outcomes(*parts), 0.0 if start else self.lost)

    def plan(self, pick: Picking, n_outcomes: int, seconds: float) -> Lazy[ExactLaw]:
        """For a `pick` that looks at so many outcomes in each orbit."""
        size = min(-(-len(self) // n_tasks(seconds / 10, len(self))), -(-_TASK_PAIRS // n_outcomes))
        slab = -(-_SLAB_PAIRS // n_outcomes)
        parts = [task(self._law, pick, *span, slab) for span in spans(len(self), size)]
        return reduce_tree(add_exact_laws, parts)


def _pick(profiles: Profiles, goal: Goal, trains: Integers) -> Outcomes:
    tests, m = np.array(profiles.sizes) - trains, profiles.errors.sum(axis=1)
    # A profile's best vectors put as many errors in test as fit there.
    s = np.add(*(np.maximum(profiles.errors[:, b] - tests[:, b, None], 0) for b in range(2)))
    unit, offsets = order_of(goal, m)
    scores = unit * (s - s.min(axis=1, keepdims=True)) + offsets
    orbits, best = np.nonzero(scores == scores.min(axis=1, keepdims=True))
    logs = np.zeros(len(best))
    if goal.learner == "random":
        errors, room = profiles.errors[best], tests[orbits]
        fits = errors <= room
        ways = _log_combinations(
            np.where(fits, room, trains[orbits]), np.where(fits, errors, errors - room)
        )
        ties = np.full(s.shape, -math.inf)
        ties[orbits, best] = logs = ways.sum(axis=1)
        logs = logs - logsumexp(ties, axis=1)[orbits]
    return Outcomes(m[best], s[orbits, best], orbits, logs)


def block_route(profiles: Profiles, goal: Goal) -> Route:
    orbits, n_profiles = Orbits(profiles, goal), len(profiles.errors)
    n_layers = len(np.unique(profiles.errors.sum(axis=1)))
    n_picks = len(orbits) * (n_layers if goal.learner == "random" else 1)
    pair_seconds = _PAIR_SECONDS.get(goal.learner, _PLAIN_PAIR_SECONDS)
    seconds = len(orbits) * (_ORBIT_SECONDS + n_profiles * pair_seconds)
    n_cells = min(n_picks, n_layers + 2 * (len(orbits.first) + len(orbits.second)))
    seconds += orbits.frame.seconds(n_picks, n_cells)
    plan = partial(orbits.plan, partial(_pick, profiles, goal), n_profiles, seconds)
    return Route("the block method", seconds, plan)

"""The branch method: the law of an ERM on chains, pencils and lattices.

A branch's *run* is the number of its leading steps that lie wholly in test. The classifiers with
the fewest train errors are those within the runs, so nothing else matters. A table here has a row
for each number of steps, and a column for each number of train objects on the branches so far.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from dscomb.data.routes import Goal, Route
from dscomb.data.tasks import Lazy, reduce_tree, task
from dscomb.kernels.jit import Floats
from dscomb.kernels.lattice_ties import share_ties
from dscomb.kernels.log_tables import log_binomials, mix_rows, sum_products, times_each
from dscomb.methods.exact_core import (
    TERM_SECONDS,
    Frame,
    Outcomes,
    add_tables,
    n_tasks,
    table_seconds,
)
from dscomb.results.exact_law import ExactLaw

_MOST_DIGITS = 300  # of a count of runs, which is a float


class Lattice(NamedTuple):
    dimension: int
    width: int  # branches in a dimension
    height: int  # steps in a branch
    altitude: int  # the most steps of a classifier; at most dimension * height
    step: int  # objects in a step

    @property
    def n_objects(self) -> int:
        return self.dimension * self.width * self.height * self.step


def _shortened(lattice: Lattice, goal: Goal) -> tuple[Lattice, float]:
    """Without the steps that hardly any pick takes, and a cap on the chance that one does."""
    (h, w, H, T, step), (L, l, learner, tolerance) = lattice, goal
    H, lost = 0 if learner == "optimistic" else min(H, T, (L - l) // step), 0.0
    if tolerance and H:
        log_step = step * math.log1p(-l / L)
        enough = max(0, math.ceil((math.log(tolerance) - math.log(2 * h * w)) / log_step) - 1)
        H, lost = (enough, h * w * math.exp((enough + 1) * log_step)) if enough < H else (H, 0.0)
    return Lattice(h * (H > 0), w, H, min(T, h * H), step), lost


def _in_test(goal: Goal, n_given: object, n_free: object, width: int) -> Floats:
    """A row for each pair: so many given objects are in test, and so many others anywhere."""
    L, l, _, _ = goal
    free = log_binomials(np.reshape(np.array(n_free), (-1, 1)), np.arange(width), l, L)
    return free + np.reshape(np.array(n_given), (-1, 1)) * math.log1p(-l / L)


def _stopping_step(lattice: Lattice, goal: Goal) -> Floats:
    row = _in_test(goal, 0, lattice.step, lattice.step + 1)
    row[0, 0] = -math.inf
    return row


def _runs(lattice: Lattice, goal: Goal) -> Floats:
    """Of one branch."""
    n, step = lattice.height * lattice.step, lattice.step
    given = np.arange(0, n, step)
    others = _in_test(goal, given, n - step - given, n - step + 1)
    rows = np.arange(len(given))
    stopped = sum_products(_stopping_step(lattice, goal), others, (0, rows, rows))
    return np.concatenate([stopped, _in_test(goal, n, 0, n + 1)])


def _added(table: Floats, count: int, most: int) -> Floats:
    """The sum of so many independent numbers of steps, or `most` if that is less."""
    total = table if count else np.zeros((1, 1))
    for _ in range(count - 1):
        i, j = np.indices((len(table), len(total)), sparse=True)
        total = sum_products(table, total, (i, j, np.minimum(i + j, most)))
    return total


def _adding_terms(n_rows: int, n_columns: int, count: int, most: int) -> float:
    done = np.arange(1.0, count)
    return float((np.minimum(done * n_rows, most + 1) * done).sum()) * n_rows * n_columns**2 / 3


def _longer(a: Floats, b: Floats) -> Floats:
    longer = times_each(a, np.logaddexp.accumulate(b))
    longer[1:] = np.logaddexp(longer[1:], times_each(np.logaddexp.accumulate(a[:-1]), b[1:]))
    return longer


def _longest(runs: Floats, count: int) -> Floats:
    if count == 1:
        return runs
    half = _longest(runs, count // 2)
    return _longer(runs, _longer(half, half)) if count % 2 else _longer(half, half)


def _random_depth(runs: Floats, width: int) -> Floats:
    """Of a uniform one among a dimension's ties: the root, and each step within a run."""
    others = _added(runs, width - 1, width * len(runs))
    shares = 1 / (1 + np.add.outer(np.arange(len(runs)), np.arange(len(others))))
    depths = np.logaddexp.accumulate(times_each(runs, mix_rows(shares, others))[::-1])[::-1]
    depths[1:] += math.log(width)
    return depths


def _law(lattice: Lattice, frame: Frame, lost: float, table: Floats) -> ExactLaw:
    steps, j = (each.ravel() for each in np.indices(table.shape))
    return frame.law(
        Outcomes(steps * lattice.step, np.zeros_like(j), j, table.ravel()), lost + frame.lost
    )


def _independent_dimensions(lattice: Lattice, goal: Goal) -> Floats:
    if not lattice.dimension:
        return np.zeros((1, 1))
    depths = (_random_depth if goal.learner == "random" else _longest)(
        _runs(lattice, goal), lattice.width
    )
    return _added(depths, lattice.dimension, lattice.altitude)


def _independent_seconds(lattice: Lattice, goal: Goal) -> float:
    (h, w, H, T, step), n = lattice, lattice.height * lattice.step + 1
    terms = H * n * step + (w > 1) * H * (w * n) ** 2 / 4 + _adding_terms(H + 1, w * n, h, T)
    if goal.learner == "random":
        terms = (
            terms / (1 + (w > 2)) + _adding_terms(H + 1, n, w - 1, w * H) + (w - 1) ** 2 * H * H * n
        )
        terms += table_seconds((w * H) * (w - 1) * n) / TERM_SECONDS
    return terms * TERM_SECONDS


def _tie_shares(lattice: Lattice, part: int, n_parts: int) -> Floats:
    h, w, H, T, _ = lattice
    runs = np.array(list(combinations_with_replacement(range(H + 1), w)))
    return share_ties(runs, h, T, range(part, len(runs), n_parts))


def _from_shares(lattice: Lattice, goal: Goal, shares: Floats) -> Floats:
    """Horner's rule over the number of branches that a train object has stopped."""
    n, step, stopping = lattice.n_objects, lattice.step, _stopping_step(lattice, goal)
    table = np.full((lattice.altitude + 1, 1), -math.inf)
    for n_stopped in reversed(range(len(shares))):
        used = np.flatnonzero(shares[n_stopped].any(axis=1))
        free = n - step * (used + n_stopped)
        chances = _in_test(goal, step * used, free, n - step * n_stopped + 1)
        earlier = times_each(table, stopping, range(chances.shape[1]))
        table = np.logaddexp(earlier, mix_rows(shares[n_stopped, used].T, chances))
    return table


def _coupled_seconds(lattice: Lattice) -> float:
    h, w, H, T, step = lattice
    if h * w * math.log10(H + 1) > _MOST_DIGITS:
        return math.inf
    n_nodes = math.comb(math.comb(H + w, w) + h, h)
    n_cells = (h * w + 1) * (h * w * H + 1) * (T + 1)
    terms = n_nodes * (20.0 + T * H / 3) + n_cells * lattice.n_objects * (1 / 4 + step / H)
    return terms * TERM_SECONDS + table_seconds(n_cells / 8)


def _plan_coupled(lattice: Lattice, goal: Goal) -> Lazy[Floats]:
    n_parts = n_tasks(_coupled_seconds(lattice) / 10, lattice.height + 1)
    parts = [task(_tie_shares, lattice, part, n_parts) for part in range(n_parts)]
    return task(_from_shares, lattice, goal, reduce_tree(add_tables, parts))


def branch_routes(whole: Lattice, n_wrong: int, goal: Goal) -> Sequence[Route]:
    lattice, lost = _shortened(whole, goal)
    h, _, H, T, _ = lattice
    frame, n_cells = Frame(goal, lattice.n_objects, n_wrong), (T + 1) * (lattice.n_objects + 1)
    # A cut leaves the pessimist's dimensions independent: it only caps their sum.
    is_coupled = goal.learner == "random" and h * H > T
    seconds = _coupled_seconds(lattice) if is_coupled else _independent_seconds(lattice, goal)
    seconds += table_seconds(n_cells) + frame.seconds(n_cells / 2, T + 1)
    plan = _plan_coupled if is_coupled else partial(task, _independent_dimensions)
    return [
        Route(
            "the branch method",
            seconds,
            lambda: task(_law, lattice, frame, lost, plan(lattice, goal)),
        )
    ]

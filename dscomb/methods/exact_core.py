"""What the routes to an exact law share.

A family's *core* is the objects on which its classifiers differ. Routes work as if each object fell
in train independently, with chance l / L, and condition on the train size at the end.
"""

import math
from typing import NamedTuple

import numpy as np

from dscomb.data.routes import Goal
from dscomb.kernels.jit import Floats, Integers
from dscomb.kernels.log_tables import log_binomials, times_each
from dscomb.results.cell_law import add_equal
from dscomb.results.exact_law import ExactLaw

TERM_SECONDS = 1e-9  # of a product of tables
_CELL_SECONDS = 3e-7  # of a law, until its measures are known
_MOST_CELLS = 2**24  # in a table or a law, which take about 100 bytes a cell at their peak
_TASK_SECONDS, _MOST_TASKS = 0.02, 64
_TILTS = np.geomspace(1 / 256, 16, 25).tolist()


class Order(NamedTuple):
    """A learner picks the least `unit * s + offsets[a]`. Only the `random` one meets ties."""

    unit: int
    offsets: Integers


def order_of(goal: Goal, errors: Integers) -> Order:
    D = len(errors)
    if goal.learner == "random":
        return Order(1, np.zeros(D, np.int64))
    ranks = np.empty(D, np.int64)
    ranks[np.argsort(errors if goal.learner == "optimistic" else -errors, kind="stable")] = (
        np.arange(D)
    )
    if goal.learner != "discrepancy":
        return Order(D, ranks)
    return Order(goal.n_objects * D, ranks - goal.train_size * D * (errors - errors.min()))


class Window(NamedTuple):
    """The train counts of some objects that are kept, and a cap on the chance of any other."""

    counts: range
    lost: float


def window(goal: Goal, n: int, share: float) -> Window:
    """For `n` objects, at the loss of this share of the tolerance, by Hoeffding's inequality."""
    L, l, _, tolerance = goal
    low, high = max(0, n - L + l), min(n, l)
    if tolerance:
        reach = math.sqrt(min(n, L - n, l, L - l) * (math.log(2 / share) - math.log(tolerance)) / 2)
        start = max(low, math.floor(n * l / L - reach))
        stop = min(high, math.ceil(n * l / L + reach))
        if (start, stop) != (low, high):
            return Window(range(start, stop + 1), share * tolerance)
    return Window(range(low, high + 1), 0.0)


def table_seconds(n_cells: float) -> float:
    """The time to make and sum so many cells; infinite if they would not fit."""
    return n_cells * _CELL_SECONDS if n_cells <= _MOST_CELLS else math.inf


def n_tasks(seconds: float, most: int) -> int:
    """Enough to share the work out, and few enough to hide Dask's cost for each."""
    return max(1, min(most, int(seconds / _TASK_SECONDS), _MOST_TASKS + int(seconds)))


def add_tables(*tables: Floats) -> Floats:
    return sum(tables[1:], tables[0])


class Outcomes(NamedTuple):
    """Picks on the core: their errors and train errors there, its train objects, and the chance."""

    errors: Integers
    train_errors: Integers
    train_objects: Integers
    logs: Floats


def join_outcomes(*parts: Outcomes) -> Outcomes:
    return Outcomes(*map(np.concatenate, zip(*parts, strict=True)))


class Frame(NamedTuple):
    """A core within the whole sample. All classifiers err on `n_wrong` of the other objects."""

    goal: Goal
    n_core: int
    n_wrong: int

    @property
    def _wrong(self) -> Window:
        return window(self.goal, self.n_wrong, 1 / 4)

    @property
    def lost(self) -> float:
        """What `law` drops of all outcomes together."""
        return self._wrong.lost

    def seconds(self, n_outcomes: float, n_cells: float) -> float:
        """Of `law`, for outcomes with so many distinct errors and train errors."""
        width = len(self._wrong.counts)
        return n_outcomes * width * TERM_SECONDS + table_seconds(n_cells * width)

    def law(self, outcomes: Outcomes, lost: float) -> ExactLaw:
        L, l, _, _ = self.goal
        is_possible = outcomes.logs > -math.inf
        m, s, j = (column[is_possible] for column in outcomes[:3])
        logs = outcomes.logs[is_possible]
        if not len(logs):
            return ExactLaw(L, l, m, logs, lost)
        cells, rows = np.unique(m * (L + 1) + s, return_inverse=True)
        low, width = int(j.min()), int(np.ptp(j)) + 1
        table = np.full((len(cells), width), -math.inf)
        places, sums = add_equal(rows * width + j - low, logs, add=np.logaddexp)
        table.flat[places] = sums
        wrong = self._wrong.counts
        # The objects on which all are right take the train places that are left.
        left = np.arange(l - wrong[-1] - low - width + 1, l - wrong[0] - low + 1)
        right = log_binomials(L - self.n_core - self.n_wrong, left, l, L)
        table = times_each(table, right[None], range(width - 1, len(left)))[:, ::-1]
        table += log_binomials(self.n_wrong, wrong, l, L) - log_binomials(L, l, l, L)
        m, s = np.divmod(cells, L + 1)
        return ExactLaw.from_rows(L, l, m + self.n_wrong, s + wrong[0], table, lost)


def log_lead_caps(L: int, l: int, own: Integers, other: Integers, lead: Integers) -> Floats:
    """Chernoff's caps on the chance that the train objects among `own` objects exceed those among
    `other` ones by at most `lead`.
    """
    caps, p = np.zeros(len(own)), l / L
    log_whole = float(log_binomials(L, l, l, L))
    for tilt in _TILTS:
        down, up = (math.log1p(p * math.expm1(sign * tilt)) for sign in (-1, 1))
        np.minimum(caps, own * down + other * up + (tilt * lead - log_whole), out=caps)
    return caps

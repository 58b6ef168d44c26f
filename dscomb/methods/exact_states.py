"""Row classes, for a few columns: partitions that leave them equally far apart are merged."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import binom

from dscomb.data.memory import budget
from dscomb.data.routes import Route
from dscomb.data.tasks import Lazy, constant, task
from dscomb.kernels.elimination import merge_states
from dscomb.kernels.jit import Floats, Integers
from dscomb.methods.exact_core import n_tasks
from dscomb.methods.exact_rows import RowClasses
from dscomb.results.exact_law import ExactLaw

_KEY_BITS = 63
_STATE_SECONDS, _COUNT_SECONDS = 4e-8, 1.5e-9
_CALL_SECONDS = 2e-5
_MOST_PARTS = 16  # of a class; each reads the states of all


class _States(NamedTuple):
    """By rising train objects, from `first` on: `sizes` states have each number of them."""

    first: int
    sizes: Integers
    keys: Integers
    counts: Floats


def _join(*parts: _States) -> _States:
    return _States(
        parts[0].first, *map(np.concatenate, zip(*(part[1:] for part in parts), strict=True))
    )


def _width(rows: RowClasses) -> int:
    """Of the train errors that a pick can have."""
    is_erm = rows.frame.goal.learner != "discrepancy"
    return min(int(rows.errors.min() if is_erm else rows.errors.max()), rows.trains[-1]) + 1


def _trains(rows: RowClasses, depth: int) -> range:
    """The train objects that the classes up to this one can have."""
    done = int(rows.sizes[: depth + 1].sum())
    return range(max(0, rows.trains[0] - rows.frame.n_core + done), min(done, rows.trains[-1]) + 1)


def _advance(rows: RowClasses, depth: int, trains: range, states: _States) -> _States:
    decision, (L, l, _, _) = rows.decisions[depth], rows.frame.goal
    starts, parts = np.append(0, states.sizes.cumsum()), []
    n = decision.n_undecided + L - rows.frame.n_core
    for j in trains:
        low, high = max(j - decision.size - states.first, 0), j - states.first + 2
        taken = j - states.first - low
        keys, counts = merge_states(
            decision, states.keys, states.counts, starts[low:high], taken, n, l - j
        )
        parts.append(_States(j, np.array([len(keys)]), keys, counts))
    return _join(*parts)


def _law(rows: RowClasses, states: _States) -> ExactLaw:
    bits = _KEY_BITS // len(rows.errors)
    gaps = states.keys[:, None] >> bits * np.arange(len(rows.errors)) & (1 << bits) - 1
    is_live = gaps != (1 << bits) - 1  # several only in a tie
    state, column, least = np.nonzero(is_live[:, :, None] & (states.counts[:, None] > 0))
    trains = states.first + np.repeat(np.arange(len(states.sizes)), states.sizes)
    counts = states.counts[state, least] / is_live.sum(axis=1)[state]
    return rows.law(rows.errors[column], least + gaps[state, column], trains[state], counts)


def _plan(rows: RowClasses, seconds: Floats) -> Lazy[ExactLaw]:
    shared, counts = constant(rows), np.eye(1, _width(rows))
    states = constant(_States(0, np.ones(1, np.int64), np.zeros(1, np.int64), counts))
    for depth, each in enumerate(seconds.tolist()):
        trains = _trains(rows, depth)
        n_parts = n_tasks(each, min(len(trains), _MOST_PARTS))
        cuts = pairwise(len(trains) * part // n_parts for part in range(n_parts + 1))
        parts = [task(_advance, shared, depth, trains[i:j], states) for i, j in cuts]
        states = task(_join, *parts) if n_parts > 1 else parts[0]
    return task(_law, shared, states)


def _n_states(rows: RowClasses) -> Floats:
    """About how many there are before each class.

    They are the lattice points of a sum of segments, one for each object, so the Cauchy-Binet
    formula caps them. Columns drop out later on, which keeps the number from growing further.
    """
    steps = np.column_stack([np.ones(len(rows.sizes)), np.diff(rows.wrong.astype(float))])
    D, sizes = steps.shape[1], rows.sizes
    grams = np.eye(D) + (sizes[:, None, None] * steps[:, :, None] * steps[:, None]).cumsum(axis=0)
    done = sizes.cumsum()
    points = np.sqrt(np.linalg.det(grams) * binom(done[:, None], np.arange(D + 1)).sum(axis=1))
    points /= 6 * 1.33**D  # as measured on random matrices
    L, l, _, _ = rows.frame.goal
    subsets = binom(done[:, None], np.arange(min(l, L - l, done[-1]) + 1)).sum(axis=1)
    caps = np.min([points, (sizes + 1.0).cumprod(), subsets], axis=0)
    return np.append(1, (caps * np.minimum(1, 2.5 * (1 - done / done[-1])) ** (D / 2))[:-1])


def state_routes(rows: RowClasses) -> list[Route]:
    D, width = len(rows.errors), _width(rows)
    # A live column is behind by at most what it can catch up, which is half of the core at most.
    is_erm = rows.frame.goal.learner != "discrepancy"
    if D > _KEY_BITS or (rows.frame.n_core // (1 + is_erm) + 2).bit_length() > _KEY_BITS // D:
        return []
    n_states = _n_states(rows)
    if 3 * 8 * width * n_states.max() > budget():
        return []
    seconds = n_states * (rows.sizes + 1) * (_STATE_SECONDS + width * _COUNT_SECONDS)
    calls = _CALL_SECONDS * sum(len(_trains(rows, depth)) for depth in range(len(seconds)))
    total = float(seconds.sum()) + calls + rows.closing_seconds()
    return [Route("row classes", total, partial(_plan, rows, seconds))]

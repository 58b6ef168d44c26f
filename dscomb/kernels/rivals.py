"""The best plan that is worth finding, for each of some classifiers, and its chances.

Near rivals come first, since they take few objects and nest. At a few radii, the strongest others
get what is left, with and without a fork, and the best of these plans is kept.
"""

import math
from typing import NamedTuple

import numpy as np

from dscomb.kernels.duels import Ladder, log_pinned, train_errors
from dscomb.kernels.forks import Free
from dscomb.kernels.fronts import MOST_OBJECTS, Scratch, hold_out, new_scratch
from dscomb.kernels.jit import Floats, Integers, kernel, lean, plain
from dscomb.kernels.plans import (
    FAR_RIVALS,
    FAR_ROWS,
    Ground,
    Pool,
    add_far,
    add_near,
    new_ground,
    scout,
)

_RADII = (0, 4, 12, 28, 64, MOST_OBJECTS)
_LEAST_WORTH, _SPARSE_WORTH, _DENSE_WORTH = 4, 40, 400  # for every 4th, 2nd and each column
_OUTDONE = 1.05  # a plan this much worse than the known bound is dropped


class Effort(NamedTuple):
    """How far to go for a classifier, by its *worth*: its bound at a typical s, times `scale`."""

    scale: float
    fork_worth: float  # the least for which a fork is tried


@lean
def _best_plan(
    pool: Pool,
    a: int,
    rivals: Integers,
    ground: Ground,
    free: Free,
    typical: Integers,
    effort: Effort,
    known: float,
    plans: Integers,
    chance: Floats,
    scratch: Scratch,
) -> tuple[int, float]:
    """Make `plans[1]` the best at the `typical` s; give its length and chance. The radius grows
    while the worth exceeds its square. The scale is that of a chance here.
    """
    plan, lists = plans[0], ground.near_rivals
    n_rows, n_fronts, n_best, least, distance = 0, 0, 0, 2.0, 0
    for radius in _RADII:
        if min(least, known) * effort.scale < radius * radius:
            break
        n_before = n_rows
        while distance <= radius:
            place = lists[distance]
            while place >= 0:
                if add_near(pool, a, rivals[place], distance, ground, n_fronts, plan[n_rows]):
                    n_fronts, n_rows = max(n_fronts, plan[n_rows, 0] + 1), n_rows + 1
                place = lists[MOST_OBJECTS + 1 + place]
            distance += 1
        scratch.work[0] += (n_rows - n_before + FAR_RIVALS) * (4 * len(ground.near) + 2 * radius)
        if radius and n_rows == n_before:
            continue
        for forks in (rivals[:0], rivals):
            if len(forks) and min(least, known) * effort.scale < effort.fork_worth:
                break
            n_all = n_rows + add_far(pool, a, forks, ground, free, n_fronts, plan[n_rows:])
            scratch.work[0] += len(forks) * (3 * len(ground.near) + 32)
            if n_all < n_rows:
                break
            hold_out(plan[:n_all], free, typical, chance, scratch)
            if chance[0] < least:
                n_best, least = n_all, chance[0]
                for row in range(n_all):
                    for entry in range(4):
                        plans[1, row, entry] = plan[row, entry]
    return n_best, least


@kernel
def _contest(
    pool: Pool,
    members: Integers,
    known: Floats,
    rivals: Integers,
    ladder: Ladder,
    middle: int,
    effort: Effort,
    ground: Ground,
    scratch: Scratch,
    logs: Floats,
) -> None:
    L, l, n_columns = ladder.L, ladder.l, len(ladder.offsets)
    plans, chances = np.empty((2, len(rivals) + FAR_ROWS, 4), np.int64), np.empty(n_columns)
    trains, columns = np.empty(n_columns, np.int64), np.empty(n_columns, np.int64)
    for index, a in enumerate(members):
        if effort.scale * known[index] < _LEAST_WORTH:
            continue
        m = pool.errors[a]
        s = min(train_errors(ladder, m, middle), m, l)
        ground.shares[0], ground.shares[1] = (l - s) / max(L - m, 1), s / max(m, 1)
        u, r = scout(pool, a, rivals, ground)
        scratch.work[0] += len(rivals) * (len(ground.near) + 32) // 2
        free, most = Free(m - r, L - m - u, l - u), min(m - r, l - u)
        n_rows, stride = 0, 1
        if train_errors(ladder, m, 0) <= most:
            trains[0] = min(s, most)
            share = math.exp(log_pinned(ladder, m, u, r, trains[0]))
            own = Effort(effort.scale * share, effort.fork_worth)
            given = known[index] / max(share, 1e-300)
            n_rows, chance = _best_plan(
                pool, a, rivals, ground, free, trains[:1], own, given, plans, chances, scratch
            )
            if chance > _OUTDONE * given:
                continue
            worth = own.scale * chance
            stride = 1 if worth > _DENSE_WORTH else 2 if worth > _SPARSE_WORTH else 4
        n_points = 0
        for column in range(middle % stride, n_columns, stride):
            s = train_errors(ladder, m, column)
            if s > most:
                logs[index, column] = -math.inf
            elif n_points == 0 or s > trains[n_points - 1]:
                trains[n_points], columns[n_points] = s, column
                n_points += 1
        hold_out(plans[1, :n_rows], free, trains[:n_points], chances, scratch)
        for point in range(n_points):
            pinned = log_pinned(ladder, m, u, r, trains[point])
            logs[index, columns[point]] = pinned + math.log(chances[point])


def contest(
    pool: Pool,
    members: Integers,
    known: Floats,
    rivals: Integers,
    ladder: Ladder,
    middle: int,
    effort: Effort,
) -> tuple[Floats, int]:
    """For some of the pool: the logs of bounds on P[a is picked | s], from some others. Also the
    work that they took, which is counted and not timed.

    Plans are tuned to the ladder's `middle` column, where a bound is `known` for each member.
    """
    W = pool.words.shape[1]
    ground = new_ground(W, len(rivals))
    pool = Pool(plain(pool.words, np.uint64), plain(pool.errors, np.int64), pool.n_hidden)
    lists = plain(members, np.int64), plain(known, np.float64), plain(rivals, np.int64)
    logs, ladder = np.zeros((len(members), len(ladder.offsets))), ladder.at(slice(None))
    scratch = new_scratch(ladder.L)
    _contest(pool, *lists, ladder, int(middle), Effort(*map(float, effort)), ground, scratch, logs)
    return logs, int(scratch.work[0])

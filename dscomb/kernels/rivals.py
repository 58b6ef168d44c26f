"""Choosing, for a classifier a, the fronts on which it has to hold out against its rivals.

Any choice gives a true bound. Near rivals come first, since they take few objects and nest. At
a few radii, the strongest others get what is left, and the best of these plans is kept.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.duels import Ladder, keep_best, log_pinned, train_errors
from dscomb.kernels.fronts import MOST_OBJECTS, Free, Scratch, hold_out, new_scratch
from dscomb.kernels.jit import Floats, Integers, Words, int64, kernel, lean, plain
from dscomb.kernels.vectors import lowest_bit, popcount

_RADII = (0, 4, 12, 28, 64, MOST_OBJECTS)
_NEAR_FRONTS, _FAR_FRONTS, _FAR_RIVALS = 12, 4, 16
_MISFIT = 0.5  # how many objects may be in the wrong front, in units of the root of a distance
_WEAKEST_NEAR, _WEAKEST_FAR = -2.0, -4.0  # in standard deviations
_LEAST_WORTH, _OUTDONE = 4.0, 1.05


class Pool(NamedTuple):
    """Distinct classifiers. Of two with as many errors, the earlier wins a tie."""

    words: Words
    errors: Integers
    n_hidden: int  # errors that all have, and that the words leave out


class _Field(NamedTuple):
    """What is known of a's objects, while a plan is made."""

    pinned: Words  # on a known side, if a is picked
    near: Words  # in a front of near rivals
    taken: Words  # in any front
    fronts: NDArray[np.int8]  # that of each near object
    sizes: Integers  # by front: a's correct objects, and its errors
    common: Integers  # the same, of those on which a rival differs from a
    shares: Floats  # of a's correct objects and of its errors, in train
    near_rivals: Integers  # linked lists by distance: their heads, and then the links
    far_rivals: Integers
    far_scores: Floats


@lean
def _shared_errors(pool: Pool, a: int, b: int) -> int:
    words, total = pool.words, np.uint64(0)
    for word in range(words.shape[1]):
        total += popcount(words[a, word] & words[b, word])
    return pool.n_hidden + int64(total)


@lean
def _wins_tie(pool: Pool, b: int, a: int) -> int:
    return int64(pool.errors[b] > pool.errors[a] or (pool.errors[b] == pool.errors[a] and b < a))


@lean
def _strength(field: _Field, n1: int, n0: int, bar: int) -> float:
    """Roughly by how many standard deviations j - i falls short of the bar."""
    shortfall = bar - 0.5 - n0 * field.shares[0] + n1 * field.shares[1]
    return float(2 * shortfall / math.sqrt(n1 + n0)) if bar > -n1 and n1 + n0 else -math.inf


@lean
def _scout(pool: Pool, a: int, rivals: Integers, field: _Field) -> tuple[int, int]:
    """Sort out the rivals, and give the numbers of pinned correct objects and errors."""
    words, pinned, lists = pool.words, field.pinned, field.near_rivals
    for word in range(len(pinned)):
        pinned[word] = field.near[word] = 0
    for distance in range(MOST_OBJECTS + 1):
        lists[distance] = -1
    for place in range(_FAR_RIVALS):
        field.far_scores[place] = _WEAKEST_FAR
    for place, b in enumerate(rivals):
        shared, bar = _shared_errors(pool, a, b), _wins_tie(pool, b, a)
        n1, n0 = pool.errors[a] - shared, pool.errors[b] - shared
        if n0 == bar:  # then a beats b in one way only
            for word in range(len(pinned)):
                pinned[word] |= words[a, word] ^ words[b, word]
            continue
        strength = _strength(field, n1, n0, bar)
        if strength > field.far_scores[_FAR_RIVALS - 1]:
            keep_best(field.far_scores, field.far_rivals, strength, b)
        if n1 + n0 <= MOST_OBJECTS and strength > _WEAKEST_NEAR:
            lists[MOST_OBJECTS + 1 + place], lists[n1 + n0] = lists[n1 + n0], place
    u, r = 0, 0
    for word in range(len(pinned)):
        u += int64(popcount(pinned[word] & ~words[a, word]))
        r += int64(popcount(pinned[word] & words[a, word]))
    return u, r


@lean
def _alone(pool: Pool, a: int, b: int, pinned: Words, taken: Words) -> tuple[int, int, int]:
    """The row (n1, n0, bar) for b on a front of its own. Objects that are taken count for a."""
    n1, n0 = np.uint64(0), np.uint64(0)
    all0 = np.uint64(0)
    for word in range(len(pinned)):
        own, theirs, free = pool.words[a, word], pool.words[b, word], ~(pinned[word] | taken[word])
        n1 += popcount(own & ~theirs & free)
        n0 += popcount(theirs & ~own & free)
        all0 += popcount(theirs & ~own)
    return int64(n1), int64(n0), _wins_tie(pool, b, a) - int64(all0 - n0)


@lean
def _add_near(
    pool: Pool, a: int, b: int, distance: int, field: _Field, n_fronts: int, row: Integers
) -> bool:
    """Fill in the row that adds b to the front which it fits best, if any is worth it."""
    words, sizes, common, near = pool.words, field.sizes, field.common, field.near
    n1, n0, bar = _alone(pool, a, b, field.pinned, near)
    n_taken = 0
    for front in range(n_fronts + 1):
        common[front, 0] = common[front, 1] = 0
    for word in range(len(near)):
        bits = (words[a, word] ^ words[b, word]) & near[word]
        while bits:
            bit = lowest_bit(bits)
            is_error = words[a, word] >> np.uint64(bit) & np.uint64(1)
            common[field.fronts[64 * word + int64(bit)], int64(is_error)] += 1
            bits, n_taken = bits & (bits - np.uint64(1)), n_taken + 1
    best, misfit = n_fronts, n_taken if n_fronts < _NEAR_FRONTS else 2 * MOST_OBJECTS
    sizes[best, 0] = sizes[best, 1] = 0
    for front in range(n_fronts):
        size = sizes[front, 0] + sizes[front, 1]
        wrong = n_taken + size - 2 * (common[front, 0] + common[front, 1])
        if wrong < misfit and size + n1 + n0 <= MOST_OBJECTS:
            best, misfit = front, wrong
    # The front's correct objects are no gift to a, but its errors that b shares must be made up.
    bar += common[best, 0] - (sizes[best, 1] - common[best, 1])
    strength = _strength(field, sizes[best, 1] + n1, sizes[best, 0] + n0, bar)
    if misfit > _MISFIT * math.sqrt(distance) or strength < _WEAKEST_NEAR:
        return False
    for word in range(len(near)):
        bits = (words[a, word] ^ words[b, word]) & ~(near[word] | field.pinned[word])
        near[word] |= bits
        while bits:
            field.fronts[64 * word + int64(lowest_bit(bits))] = best
            bits &= bits - np.uint64(1)
    sizes[best, 0], sizes[best, 1] = sizes[best, 0] + n0, sizes[best, 1] + n1
    row[0], row[1], row[2], row[3] = best, n1, n0, bar
    return True


@lean
def _add_far(pool: Pool, a: int, field: _Field, n_fronts: int, rows: Integers) -> int:
    """Fill in rows that give the strongest rivals fronts of their own, and count them."""
    taken = field.taken
    for word in range(len(taken)):
        taken[word] = field.near[word]
    for added in range(_FAR_FRONTS):
        best, most, row = -1, _WEAKEST_FAR, rows[added]
        for place, b in enumerate(field.far_rivals):
            if field.far_scores[place] <= most:
                break
            n1, n0, bar = _alone(pool, a, b, field.pinned, taken)
            strength = _strength(field, n1, n0, bar)
            if strength > most:
                best, most = b, strength
                row[0], row[1], row[2], row[3] = n_fronts + added, n1, n0, bar
        if best < 0:
            return added
        for word in range(len(taken)):
            taken[word] |= pool.words[a, word] ^ pool.words[best, word]
    return _FAR_FRONTS


@lean
def _best_plan(
    pool: Pool,
    a: int,
    rivals: Integers,
    field: _Field,
    free: Free,
    typical: Integers,
    worth: float,
    known: float,
    plans: Integers,
    chance: Floats,
    scratch: Scratch,
) -> tuple[int, float]:
    """Make `plans[1]` the best at the `typical` s; give its length and chance. The radius grows
    while `worth` times the chance exceeds its square.
    """
    plan, lists = plans[0], field.near_rivals
    n_rows, n_fronts, n_best, least, distance = 0, 0, 0, 2.0, 0
    for radius in _RADII:
        if min(least, known) * worth < radius * radius:
            break
        n_before = n_rows
        while distance <= radius:
            place = lists[distance]
            while place >= 0:
                if _add_near(pool, a, rivals[place], distance, field, n_fronts, plan[n_rows]):
                    n_fronts, n_rows = max(n_fronts, plan[n_rows, 0] + 1), n_rows + 1
                place = lists[MOST_OBJECTS + 1 + place]
            distance += 1
        scratch.work[0] += (n_rows - n_before + _FAR_RIVALS) * (4 * len(field.near) + 2 * radius)
        if radius and n_rows == n_before:
            continue
        n_all = n_rows + _add_far(pool, a, field, n_fronts, plan[n_rows:])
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
    effort: float,
    field: _Field,
    scratch: Scratch,
    logs: Floats,
) -> None:
    L, l, n_columns = ladder.L, ladder.l, len(ladder.offsets)
    plans, chances = np.empty((2, len(rivals) + _FAR_FRONTS, 4), np.int64), np.empty(n_columns)
    trains, columns = np.empty(n_columns, np.int64), np.empty(n_columns, np.int64)
    for index, a in enumerate(members):
        if effort * known[index] < _LEAST_WORTH:
            continue
        m = pool.errors[a]
        s = min(train_errors(ladder, m, middle), m, l)
        field.shares[0], field.shares[1] = (l - s) / max(L - m, 1), s / max(m, 1)
        u, r = _scout(pool, a, rivals, field)
        scratch.work[0] += len(rivals) * (len(field.near) + 32) // 2
        free, most = Free(m - r, L - m - u, l - u), min(m - r, l - u)
        n_rows, stride = 0, 1
        if train_errors(ladder, m, 0) <= most:
            trains[0] = min(s, most)
            share = math.exp(log_pinned(ladder, m, u, r, trains[0]))
            worth, given = effort * share, known[index] / max(share, 1e-300)
            n_rows, chance = _best_plan(
                pool, a, rivals, field, free, trains[:1], worth, given, plans, chances, scratch
            )
            if chance > _OUTDONE * given:
                continue
            stride = 1 if worth * chance > 400 else 2 if worth * chance > 40 else 4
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
    effort: float,
) -> tuple[Floats, int]:
    """For some of the pool: the logs of bounds on P[a is picked | s], from some others. Also the
    work that they took, which is counted and not timed.

    Plans are tuned to the ladder's `middle` column, where a bound is `known` for each member. The
    work on a follows `effort` times its bound.
    """
    W = pool.words.shape[1]
    field = _Field(
        pinned=np.empty(W, np.uint64),
        near=np.empty(W, np.uint64),
        taken=np.empty(W, np.uint64),
        fronts=np.empty(64 * W, np.int8),
        sizes=np.empty((_NEAR_FRONTS + 1, 2), np.int64),
        common=np.empty((_NEAR_FRONTS + 1, 2), np.int64),
        shares=np.empty(2),
        near_rivals=np.empty(MOST_OBJECTS + 1 + len(rivals), np.int64),
        far_rivals=np.empty(_FAR_RIVALS, np.int64),
        far_scores=np.empty(_FAR_RIVALS),
    )
    pool = Pool(plain(pool.words, np.uint64), plain(pool.errors, np.int64), pool.n_hidden)
    lists = plain(members, np.int64), plain(known, np.float64), plain(rivals, np.int64)
    logs, ladder = np.zeros((len(members), len(ladder.offsets))), ladder.at(slice(None))
    scratch = new_scratch(ladder.L)
    _contest(pool, *lists, ladder, int(middle), float(effort), field, scratch, logs)
    return logs, int(scratch.work[0])

"""Giving a classifier's objects to its rivals: the rows of a plan, which `fronts` defines.

Any choice gives a true bound, so this one goes by rules of thumb.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.duels import keep_best
from dscomb.kernels.forks import MOST_IN_FORK, Free
from dscomb.kernels.fronts import FORK, MOST_OBJECTS
from dscomb.kernels.jit import Floats, Integers, Words, int64, lean
from dscomb.kernels.vectors import lowest_bit, popcount

_NEAR_FRONTS, _FAR_FRONTS, FAR_RIVALS = 12, 4, 16
FAR_ROWS = 3 + _FAR_FRONTS
_MISFIT = 0.5  # how many objects may be in the wrong front, in units of the root of a distance
_WEAKEST_NEAR, _WEAKEST_FAR = -2.0, -4.0  # in standard deviations


class Pool(NamedTuple):
    """Distinct classifiers. Of two with as many errors, the earlier wins a tie."""

    words: Words
    errors: Integers
    n_hidden: int  # errors that all have, and that the words leave out


class Ground(NamedTuple):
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
    strengths: Floats  # of all rivals


def new_ground(W: int, n_rivals: int) -> Ground:
    return Ground(
        pinned=np.empty(W, np.uint64),
        near=np.empty(W, np.uint64),
        taken=np.empty(W, np.uint64),
        fronts=np.empty(64 * W, np.int8),
        sizes=np.empty((_NEAR_FRONTS + 1, 2), np.int64),
        common=np.empty((_NEAR_FRONTS + 1, 2), np.int64),
        shares=np.empty(2),
        near_rivals=np.empty(MOST_OBJECTS + 1 + n_rivals, np.int64),
        far_rivals=np.empty(FAR_RIVALS, np.int64),
        far_scores=np.empty(FAR_RIVALS),
        strengths=np.empty(n_rivals),
    )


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
def _strength(ground: Ground, n1: int, n0: int, bar: int) -> float:
    """Roughly by how many standard deviations j - i falls short of the bar."""
    shortfall = bar - 0.5 - n0 * ground.shares[0] + n1 * ground.shares[1]
    return float(2 * shortfall / math.sqrt(n1 + n0)) if bar > -n1 and n1 + n0 else -math.inf


@lean
def scout(pool: Pool, a: int, rivals: Integers, ground: Ground) -> tuple[int, int]:
    """Sort out the rivals, and give the numbers of pinned correct objects and errors."""
    words, pinned, lists = pool.words, ground.pinned, ground.near_rivals
    for word in range(len(pinned)):
        pinned[word] = ground.near[word] = 0
    for distance in range(MOST_OBJECTS + 1):
        lists[distance] = -1
    for place in range(FAR_RIVALS):
        ground.far_scores[place] = _WEAKEST_FAR
    for place, b in enumerate(rivals):
        shared, bar = _shared_errors(pool, a, b), _wins_tie(pool, b, a)
        n1, n0 = pool.errors[a] - shared, pool.errors[b] - shared
        ground.strengths[place] = strength = (
            _strength(ground, n1, n0, bar) if n0 > bar else -math.inf
        )
        if n0 == bar:  # then a beats b in one way only
            for word in range(len(pinned)):
                pinned[word] |= words[a, word] ^ words[b, word]
        if strength > ground.far_scores[FAR_RIVALS - 1]:
            keep_best(ground.far_scores, ground.far_rivals, strength, b)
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
def add_near(
    pool: Pool, a: int, b: int, distance: int, ground: Ground, n_fronts: int, row: Integers
) -> bool:
    """Fill in the row that adds b to the front which it fits best, if any is worth it."""
    words, sizes, common, near = pool.words, ground.sizes, ground.common, ground.near
    n1, n0, bar = _alone(pool, a, b, ground.pinned, near)
    n_taken = 0
    for front in range(n_fronts + 1):
        common[front, 0] = common[front, 1] = 0
    for word in range(len(near)):
        bits = (words[a, word] ^ words[b, word]) & near[word]
        while bits:
            bit = lowest_bit(bits)
            is_error = words[a, word] >> np.uint64(bit) & np.uint64(1)
            common[ground.fronts[64 * word + int64(bit)], int64(is_error)] += 1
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
    strength = _strength(ground, sizes[best, 1] + n1, sizes[best, 0] + n0, bar)
    if misfit > _MISFIT * math.sqrt(distance) or strength < _WEAKEST_NEAR:
        return False
    for word in range(len(near)):
        bits = (words[a, word] ^ words[b, word]) & ~(near[word] | ground.pinned[word])
        near[word] |= bits
        while bits:
            ground.fronts[64 * word + int64(lowest_bit(bits))] = best
            bits &= bits - np.uint64(1)
    sizes[best, 0], sizes[best, 1] = sizes[best, 0] + n0, sizes[best, 1] + n1
    row[0], row[1], row[2], row[3] = best, n1, n0, bar
    return True


@lean
def _strongest(pool: Pool, a: int, ground: Ground) -> int:
    """Of the far rivals, on the objects that are left; -1 if none is worth a front."""
    best, most = -1, _WEAKEST_FAR
    for place in range(FAR_RIVALS):
        b = int(ground.far_rivals[place])
        if ground.far_scores[place] <= most:
            break
        n1, n0, bar = _alone(pool, a, b, ground.pinned, ground.taken)
        strength = _strength(ground, n1, n0, bar)
        if strength > most:
            best, most = b, strength
    return best


@lean
def _overlap(pool: Pool, a: int, b: int, c: int, ground: Ground) -> tuple[int, int]:
    """Of a's errors and correct objects that are left: on how many both b and c differ from a."""
    n1, n0, words = np.uint64(0), np.uint64(0), pool.words
    for word in range(words.shape[1]):
        own, free = words[a, word], ~(ground.pinned[word] | ground.taken[word])
        n1 += popcount(own & ~(words[b, word] | words[c, word]) & free)
        n0 += popcount(~own & words[b, word] & words[c, word] & free)
    return int64(n1), int64(n0)


@lean
def _covariance(ground: Ground, free: Free, n1: int, n0: int, times1: int, times0: int) -> float:
    """Of j - i on two sets, from the sizes of their overlap and the products of their own."""
    p0, p1 = ground.shares[0], ground.shares[1]
    of_errors = p1 * (1 - p1) * (n1 - times1 / max(free.errors, 1))
    return float(of_errors + p0 * (1 - p0) * (n0 - times0 / max(free.correct, 1)))


@lean
def _margin(ground: Ground, free: Free, n1: int, n0: int, bar: int) -> tuple[float, float]:
    """By how many standard deviations j - i clears the bar on average, and their size."""
    deviation = math.sqrt(_covariance(ground, free, n1, n0, n1 * n1, n0 * n0) + 0.05)
    return (n0 * ground.shares[0] - n1 * ground.shares[1] - bar + 0.5) / deviation, deviation


@lean
def _partner(pool: Pool, a: int, b: int, rivals: Integers, ground: Ground, free: Free) -> int:
    """The rival likeliest to beat a where b does not, by a normal law; -1 if there is none."""
    n1, n0, bar = _alone(pool, a, b, ground.pinned, ground.taken)
    margin, deviation = _margin(ground, free, n1, n0, bar)
    margin = max(margin, -6.0)
    lift = (
        math.exp(-margin * margin / 2) / math.erfc(-margin / math.sqrt(2)) * math.sqrt(2 / math.pi)
    )
    best, least = -1, -_WEAKEST_NEAR
    for place, c in enumerate(rivals if max(n1, n0) <= MOST_IN_FORK else rivals[:0]):
        if ground.strengths[place] < _WEAKEST_NEAR or c == b:
            continue
        m1, m0, bar = _alone(pool, a, c, ground.pinned, ground.taken)
        both1, both0 = _overlap(pool, a, b, c, ground)
        own, spread = _margin(ground, free, m1, m0, bar)
        link = _covariance(ground, free, both1, both0, n1 * m1, n0 * m0) / (deviation * spread)
        score = (own + link * lift) / math.sqrt(1 - link * link * lift * (lift + margin))
        if score < least and max(m1, m0) <= MOST_IN_FORK:
            best, least = int64(c), score
    return best


@lean
def _take(pool: Pool, a: int, b: int, ground: Ground) -> None:
    for word in range(len(ground.taken)):
        ground.taken[word] |= pool.words[a, word] ^ pool.words[b, word]


@lean
def _add_fork(
    pool: Pool, a: int, rivals: Integers, ground: Ground, free: Free, rows: Integers
) -> bool:
    b = _strongest(pool, a, ground)
    c = _partner(pool, a, b, rivals, ground, free) if b >= 0 else -1
    if c < 0:
        return False
    both1, both0 = _overlap(pool, a, b, c, ground)
    rows[0, 0], rows[0, 1], rows[0, 2] = FORK, both1, both0
    for row, rival in ((1, b), (2, c)):
        n1, n0, bar = _alone(pool, a, rival, ground.pinned, ground.taken)
        rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = FORK, n1 - both1, n0 - both0, bar
    _take(pool, a, b, ground)
    _take(pool, a, c, ground)
    return True


@lean
def add_far(
    pool: Pool, a: int, forks: Integers, ground: Ground, free: Free, n_fronts: int, rows: Integers
) -> int:
    """Fill in rows for the objects that near rivals leave, and count them: a fork if there are
    rivals for `forks`, and then fronts of one rival each. -1 if those give no fork.
    """
    for word in range(len(ground.taken)):
        ground.taken[word] = ground.near[word]
    if len(forks) and not _add_fork(pool, a, forks, ground, free, rows):
        return -1
    first = 3 if len(forks) else 0
    for added in range(_FAR_FRONTS):
        b = _strongest(pool, a, ground)
        if b < 0:
            return first + added
        row = rows[first + added]
        row[0] = n_fronts + added
        row[1], row[2], row[3] = _alone(pool, a, b, ground.pinned, ground.taken)
        _take(pool, a, b, ground)
    return first + _FAR_FRONTS

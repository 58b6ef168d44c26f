"""Nested rivals along a long chain, for all of its classifiers at once.

With objects drawn independently, the train errors of the next classifiers, less a's own, are a
random walk that has to stay above a barrier. docs/bounds.md has the proof.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from dscomb.kernels.duels import Ladder, train_errors
from dscomb.kernels.jit import Floats, Integers, kernel, lean, plain
from dscomb.kernels.vectors import Code, Value, aligned_zeros, vector_code

LANES = 4  # columns of a ladder that are walked together
TIE_OBJECTS = 48  # after so many, every tie is granted to a
_TINY = 1e-60  # keeps chances clear of the slow subnormal floats


class Side(NamedTuple):
    """A chain in one direction. From each classifier to the next, errors are gained and then lost,
    all on different objects.
    """

    is_gain: NDArray[np.bool_]  # by object
    places: Integers  # of each classifier: the objects before it
    errors: Integers
    wins_ties: bool  # whether a later one beats an earlier one with as many errors

    @classmethod
    def of(cls, errors: Integers, distances: Integers, wins_ties: bool) -> Side:
        gains = (distances + np.diff(errors)) // 2
        counts = np.column_stack([gains, distances - gains]).ravel()
        is_gain = np.tile([True, False], len(gains)).repeat(counts)
        places = np.append(0, distances.cumsum(dtype=np.int64))
        return cls(is_gain, places, errors, wins_ties)


@lean
def _inflation(N: int, n: int, t: int) -> float:
    """How much likelier an event on n of N objects can be with t drawn, than with each at t / N.

    It is a ratio of two binomial peaks, each bounded by Robbins's form of Stirling's formula.
    """
    if n == 0 or t == 0 or t == N:
        return 1.0
    rest, mode = N - n, (N - n + 1) * t // N
    spread = 2 * math.pi * mode * (rest - mode) / max(rest, 1)
    slack = (1 / t + 1 / (N - t) + 1 / max(rest, 1)) / 12
    return math.sqrt(2 * math.pi * t * (N - t) / N / max(spread, 1.0)) / (1 - slack)


@vector_code
def _blend(
    code: Code, table: Value, first: Value, n: Value, way: Value, odds: Value, at: Value
) -> None:
    """Go through n rows from the first, up or down, and mix each with the next."""
    kind = ir.VectorType(ir.DoubleType(), LANES)
    stay, move = (code.read(kind, odds, code.times(at, 2 * LANES), i) for i in (0, LANES))
    with code.loop(n) as step:
        here = code.times(code.add(first, code.mul(step, way)), LANES)
        stayed = code.fadd(code.fmul(stay, code.read(kind, table, here)), kind([_TINY] * LANES))
        moved = code.fmul(move, code.read(kind, table, here, code.times(way, LANES)))
        code.write(code.fadd(stayed, moved), table, here)


@lean
def _step_back(table: Floats, n: int, is_gain: bool, odds: Floats) -> None:
    """The chances of survival from heights below n, one object earlier. Row 0 is height -1."""
    _blend(table, 1 if is_gain else n, n, 1 if is_gain else -1, odds, is_gain)


@lean
def _add_ties(side: Side, a: int, b: int, shared: Floats, odds: Floats, own: Floats) -> None:
    """a's own table, from the shared one at a classifier b that is close after it."""
    start = side.places[a]
    for entry in range(LANES * (side.places[b] - start + 2)):
        own[entry] = shared[entry]
    for row in range(b, a, -1):
        if side.errors[row] + side.wins_ties > side.errors[a]:
            for lane in range(LANES):
                own[LANES + lane] = 0
        for at in range(side.places[row] - 1, side.places[row - 1] - 1, -1):
            _step_back(own, at - start + 1, side.is_gain[at], odds)


@kernel
def _survive(
    side: Side, marks: Integers, ladder: Ladder, n_heights: int, tie_objects: int, chances: Floats
) -> None:
    (_, places, errors, _), L, l = side, ladder.L, ladder.l
    shared = aligned_zeros(8 * LANES * (n_heights + 2)).view(np.float64)
    own = aligned_zeros(8 * LANES * (tie_objects + 2)).view(np.float64)
    odds = np.empty((2, 2, LANES))  # of a loss and of a gain: that it is in test, or in train
    for mark in range(len(marks) - 2):
        first, stop, end = marks[mark], marks[mark + 1], min(marks[mark + 2], len(errors) - 1)
        for lane in range(LANES):
            p1, p0 = 1.0, 0.0
            for m in errors[first:stop]:
                s = min(train_errors(ladder, m, lane), m, l)
                p1, p0 = min(p1, s / max(m, 1)), max(p0, (l - s) / max(L - m, 1))
            odds[0, 0, lane], odds[0, 1, lane] = 1 - p1, p1
            odds[1, 0, lane], odds[1, 1, lane] = 1 - p0, p0
        shared[LANES:], b = 1.0, end
        for a in range(stop - 1, first - 1, -1):
            while places[b] > places[a] + tie_objects:
                for at in range(places[b] - 1, places[b - 1] - 1, -1):
                    _step_back(shared, n_heights, side.is_gain[at], odds)
                b -= 1
            _add_ties(side, a, b, shared, odds, own)
            m, n = errors[a], places[end] - places[a]
            n0 = (n + errors[end] - m) // 2
            for lane in range(LANES):
                s = min(train_errors(ladder, m, lane), m, l)
                inflation = _inflation(m, n - n0, s) * _inflation(L - m, n0, l - s)
                chances[a, lane] = min(chances[a, lane], inflation * own[LANES + lane])


def _n_heights(side: Side, width: int) -> int:
    """Above these the walk counts as safe. A step's gains come before its losses."""
    return math.isqrt(2 * width) + int(np.diff(side.places).max()) // 2 + TIE_OBJECTS + 1


def barrier_work(side: Side, width: int) -> int:
    """About how many vectors of chances `survive` updates for one width."""
    return 2 * _n_heights(side, width) * len(side.is_gain) + len(side.errors) * TIE_OBJECTS**2 // 2


def survive(side: Side, ladder: Ladder, widths: list[int]) -> Floats:
    """By classifier and column, the log of a bound on P[it beats the next ones | s]. It takes the
    best of windows that are one to two of each width long. The ladder has `LANES` columns.
    """
    chances, ladder = np.ones((len(side.errors), LANES)), ladder.at(slice(None))
    places, errors = plain(side.places, np.int64), plain(side.errors, np.int64)
    side = Side(plain(side.is_gain, np.bool_), places, errors, side.wins_ties)
    for width in widths:
        marks = places.searchsorted(np.arange(0, places[-1] + 2 * width + 1, width))
        _survive(side, marks, ladder, _n_heights(side, width), TIE_OBJECTS, chances)
    return np.log(chances)

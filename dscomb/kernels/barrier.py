"""Nested rivals along a long chain, for all of its classifiers at once.

With objects drawn independently, the train errors of the next classifiers, less a's own, are a
random walk that has to stay above a barrier. docs/bounds.md has the proof.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.duels import Ladder, train_errors
from dscomb.kernels.hypergeometric import stirling_rest
from dscomb.kernels.jit import Floats, Integers, kernel, lean, plain

TIE_OBJECTS = 32  # after so many, every tie is granted to a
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
    def of(cls, errors: Integers, distances: Integers, wins_ties: bool) -> "Side":
        gains = (distances + np.diff(errors)) // 2
        counts = np.column_stack([gains, distances - gains]).ravel()
        is_gain = np.tile([True, False], len(gains)).repeat(counts)
        places = np.append(0, distances.cumsum(dtype=np.int64))
        return cls(is_gain, places, plain(errors, np.int64), wins_ties)


@lean
def _log_inflation(N: int, n: int, t: int) -> float:
    """How much likelier an event on n of N objects can be with t drawn, than with each at t / N."""
    if t == 0 or t == N:
        return 0.0
    rest, mode = float(N - n), float((N - n + 1) * t // N)
    peak = stirling_rest(rest) - stirling_rest(mode) - stirling_rest(rest - mode)
    return peak - stirling_rest(float(N)) + stirling_rest(float(t)) + stirling_rest(float(N - t))


@lean
def _step_back(later: Floats, earlier: Floats, n: int, is_gain: bool, p1: float, p0: float) -> None:
    """The chances of survival from heights below n, one object earlier. Entry 0 is height -1."""
    stay, move, p = later[1:], later[2:] if is_gain else later, p0 if is_gain else p1
    target = earlier[1:]
    for height in range(n):
        target[height] = (1 - p) * stay[height] + p * move[height] + _TINY


@lean
def _with_ties(
    side: Side, a: int, b: int, table: Floats, p1: float, p0: float, work: Floats
) -> float:
    """a's chance of survival, from the shared table at a classifier b that is close after it."""
    later, earlier, start = work[0], work[1], side.places[a]
    for entry in range(side.places[b] - start + 2):
        later[entry] = table[entry]
    for row in range(b, a, -1):
        rise = side.errors[row] - side.errors[a]
        if rise > 0 or (rise == 0 and side.wins_ties):
            later[1] = 0
        for at in range(side.places[row] - 1, side.places[row - 1] - 1, -1):
            _step_back(later, earlier, at - start + 1, side.is_gain[at], p1, p0)
            later, earlier = earlier, later
    return float(later[1])


@kernel
def _survive(
    side: Side,
    first: int,
    stop: int,
    end: int,
    ladder: Ladder,
    n_heights: int,
    tie_objects: int,
    logs: Floats,
) -> None:
    (_, places, errors, _), L, l = side, ladder.L, ladder.l
    p1, p0 = 1.0, 0.0
    for a in range(first, stop):
        m, s = errors[a], min(train_errors(ladder, errors[a], 0), errors[a], l)
        p1, p0 = min(p1, s / max(m, 1)), max(p0, (l - s) / max(L - m, 1))
    tables, work = np.ones((2, n_heights + 2)), np.zeros((2, tie_objects + 2))
    tables[0, 0] = tables[1, 0] = 0
    later, earlier, b = tables[0], tables[1], end
    for a in range(stop - 1, first - 1, -1):
        while places[b] > places[a] + tie_objects:
            for at in range(places[b] - 1, places[b - 1] - 1, -1):
                _step_back(later, earlier, n_heights, side.is_gain[at], p1, p0)
                later, earlier = earlier, later
            b -= 1
        m, s = errors[a], min(train_errors(ladder, errors[a], 0), errors[a], l)
        n0 = (places[end] - places[a] + errors[end] - m) // 2
        n1 = places[end] - places[a] - n0
        log = _log_inflation(m, n1, s) + _log_inflation(L - m, n0, l - s)
        logs[a] = min(logs[a], log + math.log(_with_ties(side, a, b, later, p1, p0, work)))


def _n_heights(side: Side, width: int) -> int:
    """Above these the walk counts as safe. A step's gains come before its losses."""
    return math.isqrt(2 * width) + int(np.diff(side.places).max()) // 2 + TIE_OBJECTS + 1


def barrier_work(side: Side, widths: list[int]) -> int:
    """About how many chances `survive` updates."""
    tables = sum(2 * _n_heights(side, width) for width in widths) * len(side.is_gain)
    return tables + len(widths) * len(side.errors) * TIE_OBJECTS**2


def survive(side: Side, ladder: Ladder, widths: list[int]) -> Floats:
    """For each classifier, the log of a bound on P[it beats the next ones | s], in the ladder's
    first column. It takes the best of windows that are one to two of each width long.
    """
    logs, places, ladder = np.zeros(len(side.errors)), side.places, ladder.at(slice(1))
    for width in widths:
        n_heights = _n_heights(side, width)
        marks = places.searchsorted(np.arange(0, places[-1] + 2 * width + 1, width)).tolist()
        for first, stop, end in zip(marks, marks[1:], marks[2:], strict=False):
            _survive(
                side, first, stop, min(end, len(logs) - 1), ladder, n_heights, TIE_OBJECTS, logs
            )
    return logs

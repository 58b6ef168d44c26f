"""The chance that a classifier a with s train errors holds out against one rival b.

A *chance* is the log of an upper bound on P[a is picked | s, and its pinned objects in place].
Tables of them have a row for each a, and a column for each s = m * l // L - offset. The true value
only falls with s, so a chance holds for all later columns too. docs/bounds.md has the proofs.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.hypergeometric import log_mass, log_tail, log_tail_cap
from dscomb.kernels.jit import Floats, Integers, kernel, lean, plain

Counts = NDArray[np.int32]

LEAST_CHANCE = -90.0  # any lower one is raised to this, which ends a row
_FEW_PINS = 24
_SURE_TAIL = -16.0  # below this, a tail's cap is within a few percent of it


class Ladder(NamedTuple):
    """The numbers of train errors at which chances are taken."""

    L: int
    l: int
    offsets: Integers  # falling

    def at(self, columns: Integers | slice) -> Ladder:
        return Ladder(self.L, self.l, plain(self.offsets[columns], np.int64))


@lean
def train_errors(ladder: Ladder, m: int, column: int) -> int:
    """The column's s, or the least possible one if that is higher."""
    return int(max(m * ladder.l // ladder.L - ladder.offsets[column], m + ladder.l - ladder.L, 0))


@lean
def log_pinned(ladder: Ladder, m: int, u: int, r: int, s: int) -> float:
    """Of P[u given correct objects are in train, and r given errors in test | s]."""
    others = ladder.l - s
    if s > m - r or others < u:
        return -math.inf
    if u + r <= _FEW_PINS:  # several times as fast
        chance = 1.0
        for i in range(r):
            chance *= (m - s - i) / (m - i)
        for i in range(u):
            chance *= (others - i) / (ladder.L - m - i)
        return math.log(chance)
    in_test = log_mass(0.0, float(r), float(s), float(m - r - s))
    return in_test + log_mass(float(u), 0.0, float(others - u), float(ladder.L - m - others))


@lean
def keep_best(scores: Floats, kept: Integers, score: float, item: int) -> None:
    """Insert an item into a short list by falling score, if it beats the last."""
    place = len(kept)
    while place > 0 and scores[place - 1] < score:
        place -= 1
        if place + 1 < len(kept):
            scores[place + 1], kept[place + 1] = scores[place], kept[place]
    if place < len(kept):
        scores[place], kept[place] = score, item


@kernel
def _strongest(
    errors: Counts, shared: Integers, other_errors: Counts, weight: float, duels: Counts
) -> None:
    scores, kept = np.empty(duels.shape[1]), np.empty(duels.shape[1], np.int64)
    for a, m in enumerate(errors):
        scores[:] = -math.inf
        for b, m_b in enumerate(other_errors):
            own, theirs = weight * (m - shared[a, b]), m_b - shared[a, b]
            keep_best(scores, kept, (own - theirs) / math.sqrt(own + theirs + 1), b)
        for place in range(len(kept)):
            b = int(kept[place])
            duels[a, place, 0], duels[a, place, 1] = (
                m - shared[a, b],
                other_errors[b] - shared[a, b],
            )


def strongest(
    errors: Integers, shared: Integers, other_errors: Integers, weight: float, count: int
) -> Counts:
    """For each classifier a, pairs (|a \\ b|, |b \\ a|) for the `count` others b that are likeliest
    to beat it, if an error of a's own counts `weight` times.
    """
    duels = np.empty((len(errors), min(count, len(other_errors)), 2), np.int32)
    _strongest(plain(errors, np.int32), shared, plain(other_errors, np.int32), float(weight), duels)
    return duels


@lean
def _log_chernoff(N1: int, n1: int, t1: int, N0: int, n0: int, t0: int, lead: int) -> float:
    """Of a cap on P[HG(N0, n0, t0) + lead >= HG(N1, n1, t1)]."""
    p1, p0 = t1 / max(N1, 1), t0 / max(N0, 1)
    gap = n1 * p1 - n0 * p0 - lead
    if gap <= 0:
        return 0.0
    spread = n1 * (N1 - n1 + 1) / N1 + n0 * (N0 - n0 + 1) / max(N0, 1)
    serfling, variance = -2 * gap * gap / spread, n1 * p1 * (1 - p1) + n0 * p0 * (1 - p0)
    if serfling <= LEAST_CHANCE or variance > spread / 5:  # only lopsided shares gain from more
        return serfling
    tilt = min(gap / variance, 16.0)
    binomial = n1 * math.log1p(p1 * math.expm1(-tilt)) + n0 * math.log1p(p0 * math.expm1(tilt))
    return min(serfling, binomial + tilt * lead)


@kernel
def _duel(ladder: Ladder, terms: Counts, duels: Counts, chances: Floats) -> None:
    for a in range(len(terms)):
        m, u, r = terms[a, 0], terms[a, 1], terms[a, 2]
        # Which objects are pinned is not known here, so as many as can be are in a's favour.
        lead, own = min(u, duels[a, 0, 1]), max(duels[a, 0, 0] - r, 0)
        for column in range(len(ladder.offsets)):
            s = train_errors(ladder, m, column)
            if s > min(m - r, ladder.l - u):
                break
            theirs, N0, t0 = duels[a, 0, 1] - lead, ladder.L - m - u, ladder.l - u - s
            chances[a, column] = _log_chernoff(m - r, own, s, N0, theirs, t0, lead)
            if chances[a, column] <= LEAST_CHANCE:
                break


@lean
def _quick_log_tail(a: float, b: float, c: float, d: float) -> float:
    """At least `log_tail`, which is summed only where it is neither near 0 nor far below."""
    above = a - (a + b) * (a + c) / max(a + b + c + d, 1)
    if b <= 0 or c <= 0 or (above > 0 and -2 * above * above < _SURE_TAIL * (a + b)):
        return 0.0
    cap = log_tail_cap(a, b, c, d)
    return cap if cap < _SURE_TAIL else log_tail(a, b, c, d)


@kernel
def _sokolov(ladder: Ladder, terms: Counts, duels: Counts, chances: Floats) -> None:
    for a in range(len(terms)):
        m, r = terms[a, 0], terms[a, 2]
        for column in range(len(ladder.offsets)):
            s, least = train_errors(ladder, m, column), 0.0
            if s > min(m - r, ladder.l):
                break
            for b in range(duels.shape[1]):
                own, most = float(duels[a, b, 0]), float(duels[a, b, 1])
                least = min(least, _quick_log_tail(most, own - most, s - most, m - own - s + most))
            if least < 0:
                chances[a, column] = min(0.0, least - log_pinned(ladder, m, 0, r, s))
            if chances[a, column] <= LEAST_CHANCE:
                break


def duel_chances(
    ladder: Ladder, terms: Counts, duels: Counts, *, by_sokolov: bool = False
) -> Floats:
    """For rows (m, u, r), and for each of them pairs (|a \\ b|, |b \\ a|).

    Chernoff's bound against the first rival; or Sokolov's, which grants that all of b \\ a is in
    train, against the best.
    """
    chances, fill = np.zeros((len(terms), len(ladder.offsets))), _sokolov if by_sokolov else _duel
    fill(ladder.at(slice(None)), plain(terms, np.int32), plain(duels, np.int32), chances)
    return chances


@kernel
def _pin(ladder: Ladder, terms: Counts, logs: Floats) -> None:
    for a in range(len(terms)):
        m, u, r = terms[a, 0], terms[a, 1], terms[a, 2]
        for column in range(len(ladder.offsets) if u + r else 0):
            logs[a, column] = log_pinned(ladder, m, u, r, train_errors(ladder, m, column))


def log_pins(ladder: Ladder, terms: Counts) -> Floats:
    """A table of `log_pinned`, for rows (m, u, r)."""
    logs = np.zeros((len(terms), len(ladder.offsets)))
    _pin(ladder.at(slice(None)), plain(terms, np.int32), logs)
    return logs


def as_chances(ladder: Ladder, terms: Counts, logs: Floats) -> Floats:
    """From the logs of bounds on P[a is picked | s]."""
    pins = log_pins(ladder, terms)
    return np.subtract(logs, pins, out=np.zeros_like(logs), where=logs < pins)

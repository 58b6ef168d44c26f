"""Boosting rules by the logistic loss."""

import math

from dscomb.kernels.jit import Floats, Integers, kernel, lean
from dscomb.kernels.rule_search import Search, Table, list_covered

_SMOOTHING = 1.0  # objects


@lean
def _doubt(table: Table, chances: Floats, row: int, target: int) -> float:
    return float(abs(chances[row, target] - (table.classes[row] == target)))


@lean
def _vote(
    table: Table, search: Search, sizes: Floats, chances: Floats, target: int, n: int, rate: float
) -> float:
    """Give the first n of the search's rows the vote that suits them, times the `rate`."""
    p, total, curvature = 0.0, 0.0, 0.0
    for row in search.rows[:n]:
        doubt = _doubt(table, chances, row, target)
        p += sizes[row] * doubt * (table.classes[row] == target)
        total += sizes[row] * doubt
        curvature += sizes[row] * doubt * (1 - doubt)
    # Newton's step overshoots for a rare class, where the log-odds do not.
    newton = (2 * p - total) / (curvature + _SMOOTHING)
    log_odds = math.log((p + _SMOOTHING / 2) / (total - p + _SMOOTHING / 2))
    vote = rate * (newton if abs(newton) < abs(log_odds) else log_odds)
    gain = math.expm1(vote if n == len(sizes) else max(vote, 0.0))
    for row in search.rows[:n]:
        share = 1 / (1 + gain * chances[row, target])
        chances[row, target] *= 1 + gain
        for other in range(chances.shape[1]):
            chances[row, other] *= share
    return vote


@kernel
def cast_vote(
    table: Table,
    search: Search,
    sizes: Floats,
    chances: Floats,
    rule: Integers,
    target: int,
    rate: float,
) -> tuple[float, float, float]:
    """The rule's vote, which changes the `chances` if it is positive or the rule covers all. Also
    the sizes of its cover and of its positives.
    """
    n, covered, right = list_covered(table.codes, rule, search.rows), 0.0, 0.0
    for row in search.rows[:n]:
        covered, right = covered + sizes[row], right + sizes[row] * (table.classes[row] == target)
    return _vote(table, search, sizes, chances, target, n, rate), covered, right


@kernel
def reweigh(table: Table, sizes: Floats, chances: Floats, target: int, weights: Floats) -> None:
    """Each object by the chance of erring on it, scaled to the same total as the `sizes`."""
    total, whole = 1e-200, 0.0
    for row in range(len(sizes)):
        weights[row] = sizes[row] * _doubt(table, chances, row, target)
        total, whole = total + weights[row], whole + sizes[row]
    for row in range(len(sizes)):
        weights[row] *= whole / total

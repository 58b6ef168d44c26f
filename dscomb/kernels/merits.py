"""How informative a rule is that covers p of P positives and n of N negatives."""

import math

import numpy as np

from dscomb.kernels.jit import Floats, kernel, lean

CRITERIA = ("fisher", "entropy", "gini", "chi2")
_FISHER, _ENTROPY, _GINI = range(3)

_LISTED, _STEPS = 1024, 8  # objects, and entries for each
_LOG_FACTORIALS = np.array([math.lgamma(1 + n / _STEPS) for n in range(_STEPS * (_LISTED + 1))])


@lean
def _looked_up(x: float) -> float:
    """Weights make counts fractional, so the table is interpolated."""
    place = max(x, 0.0) * _STEPS
    at = np.uint32(np.int32(place))
    low = _LOG_FACTORIALS[at]
    return float(low + (_LOG_FACTORIALS[at + np.uint32(1)] - low) * (place - np.floor(place)))


@lean
def _log_factorial(x: float) -> float:
    if x < _LISTED:
        return _looked_up(x)
    return (x + 0.5) * math.log(x) - x + 0.5 * math.log(2 * math.pi) + 1 / (12 * x)


@lean
def _log_ways(p: float, n: float) -> float:
    if p + n < _LISTED:
        return _looked_up(p + n) - _looked_up(p) - _looked_up(n)
    return _log_factorial(p + n) - _log_factorial(p) - _log_factorial(n)


@lean
def _entropy(p: float, n: float) -> float:
    return p * math.log1p(n / p) + n * math.log1p(p / n) if min(p, n) > 1e-9 else 0.0


@lean
def _gini(p: float, n: float) -> float:
    return 2 * p * n / (p + n) if min(p, n) > 1e-9 else 0.0


@lean
def impurity(criterion: int, p: float, n: float) -> float:
    if criterion == _FISHER:
        return _log_ways(p, n)
    return _entropy(p, n) if criterion == _ENTROPY else _gini(p, n)


@lean
def merit(criterion: int, p: float, n: float, P: float, N: float, whole: float) -> float:
    """The fall from the `whole` impurity, or 0 unless the rule favours the positives.

    Fisher's is minus the log of the table's probability. With two classes, χ² is proportional to
    the fall in Gini's impurity.
    """
    if p * N <= n * P * (1 + 1e-9):
        return 0.0
    fall = whole - impurity(criterion, p, n) - impurity(criterion, P - p, N - n)
    return fall * (P + N) / whole if criterion > _GINI else fall


@kernel
def merit_table(criterion: int, P: int, N: int) -> Floats:
    """By p and n."""
    table, whole = np.empty((P + 1, N + 1)), impurity(criterion, float(P), float(N))
    for p in range(P + 1):
        for n in range(N + 1):
            table[p, n] = merit(criterion, float(p), float(n), float(P), float(N), whole)
    return table

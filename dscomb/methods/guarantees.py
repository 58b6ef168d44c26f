"""The formulas of the two observable bounds; docs/observable-bounds.md proves them."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from dscomb.kernels.hypergeometric import log_tail
from dscomb.kernels.jit import Floats

_LOG_ERROR = 1e-10  # relative, and far more than the logarithm of a tail has
_MOST_COUNTED = 2000  # objects, up to which a near tie is settled in integers
_ROUNDING = 1e-12


def _is_ruled_out(L: int, l: int, m: int, s: int, n_classifiers: int, eta: float) -> bool:
    """Whether P[HG(L, m, l) <= s] <= eta / D. In doubt it is not, which only raises the bound."""
    log_share = math.log(eta) - math.log(n_classifiers)
    surplus = log_tail(s, m - s, l - s, L - l - m + s) - log_share
    if abs(surplus) > _LOG_ERROR * (1 - log_share):
        return surplus < 0
    if L > _MOST_COUNTED:
        return False
    ways = sum(math.comb(m, i) * math.comb(L - m, l - i) for i in range(s + 1))
    return Fraction(ways * n_classifiers, math.comb(L, l)) <= eta


def inversion(l: int, k: int, s: int, n_classifiers: int, etas: Sequence[float]) -> Floats:
    """For each eta, the most overfitting of a classifier with `s` train errors."""

    def most_test_errors(eta: float) -> int:
        # None at all is never ruled out, so a position in this range is the count before it.
        counts = range(s + 1, s + k + 1)
        return bisect_left(
            counts, True, key=lambda m: _is_ruled_out(l + k, l, m, s, n_classifiers, eta)
        )

    return np.array([(most_test_errors(eta) * l - s * k) / (l * k) for eta in etas])


def _deviation(l: int, k: int, step: float, log_odds: Floats | float) -> Floats:
    """How far above its mean a function of the partition lies with chance exp(-log_odds) at most,
    if swapping two objects moves it by `step` at most (El-Yaniv and Pechyony, 2009).
    """
    squares = l * k / ((l + k - 0.5) * (1 - 0.5 / max(l, k)))
    return np.asarray(step * np.sqrt(squares * log_odds / 2))


def sampling_margin(l: int, k: int, n_partitions: int, log_odds: Floats) -> Floats:
    """How far the `discrepancy` EOF lies above its estimate with chance exp(-log_odds) at most."""
    return _deviation(l, k, 1 / l + 1 / k, log_odds / n_partitions)


def discrepancy_cap(l: int, k: int, n_classifiers: int) -> float:
    """At least the `discrepancy` EOF of any so many classifiers (Massart's lemma)."""
    return float(_deviation(l, k, 1 / l + 1 / k, math.log(n_classifiers)))


def permutational(l: int, k: int, discrepancy: Floats | float, log_odds: Floats) -> Floats:
    """The most overfitting of any classifier, but for a chance of exp(-log_odds).

    `discrepancy` is at least that learner's EOF on the train rows, with at most k of them in test.
    """
    return np.minimum(discrepancy + _deviation(l, k, 3 / l + 1 / k, log_odds) + _ROUNDING, 1)

"""Intervals for the measures of a weighted law.

A sum of weights is taken for a gamma variable with its mean and variance. Towards the limit that
is sought, it gains one draw of the greatest possible weight, as in Fay and Feuer's interval for
weighted counts. With equal weights, this gives Clopper and Pearson's interval.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import betaincinv, ndtri

from dscomb.kernels.jit import Floats
from dscomb.results.grid import Grid
from dscomb.results.intervals import RISK, TAILS_AND_MEANS, around_mean
from dscomb.results.law import Measures, Statistic, least_numerators
from dscomb.results.weighted_law import WeightedLaw, WeightedMarginal


def _most_log_odds(hits: Floats, misses: Floats, log_unit: float) -> float:
    """The upper limit for the ratio of two sums, each given as in `Outcomes`."""
    hits = np.logaddexp(hits, [log_unit, 2 * log_unit])
    if -math.inf in (hits[0], misses[0]):
        return -math.inf if hits[0] == -math.inf else math.inf
    share = betaincinv(*(math.exp(2 * sums[0] - sums[1]) for sums in (hits, misses)), 1 - RISK / 2)
    return float(math.log(share / (1 - share)) + (hits[1] - hits[0]) - (misses[1] - misses[0]))


def _log_limit(
    law: WeightedLaw, statistic: Statistic, marginal: WeightedMarginal, side: str, numerator: int
) -> float:
    """A limit for the mass at or above a numerator of the statistic."""
    index = np.searchsorted(marginal.numerators, numerator)
    hits, misses = marginal.above[index], marginal.below[index]
    if side == "low":
        return -float(np.logaddexp(0, _most_log_odds(misses, hits, max(law.log_units))))
    band = bisect_right(law.floors, numerator, 1) - 1 if statistic is Statistic.OVERFITTING else 0
    return -float(np.logaddexp(0, -_most_log_odds(hits, misses, max(law.log_units[band:]))))


def _last_above(limit: Callable[[int], float], top: int, eta: float) -> float:
    """The largest value whose tail can exceed `eta`, going by this limit of the tail's interval."""
    steps = bisect_left(range(1 - top, top + 1), -math.log(eta), key=lambda level: -limit(level))
    return (steps - top) / top


def weighted_intervals(law: WeightedLaw, grid: Grid) -> Measures:
    found: Measures = {}
    marginals = law.marginals()
    for statistic, tail, name in TAILS_AND_MEANS:
        marginal = marginals[statistic]
        mean = float((marginal.shares * marginal.values).sum())
        error = math.sqrt((marginal.squares * (marginal.values - mean) ** 2).sum())
        found |= around_mean(statistic, name, mean, error, ndtri(1 - RISK / 2) * error)
        top = marginal.denominator
        for side in ("low", "high"):
            limit = partial(_log_limit, law, statistic, marginal, side)
            numerators = least_numerators(grid.eps.thresholds, top)
            logs = np.array([limit(numerator) for numerator in numerators])
            found[f"{tail}_{side}"] = np.exp(logs)
            if statistic is Statistic.OVERFITTING:
                found[f"log10_Q_{side}"] = logs / math.log(10)
                found[f"epsilon_{side}"] = np.array([_last_above(limit, top, p) for p in grid.eta])
    return found

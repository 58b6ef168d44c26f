"""Intervals for the measures of a sampled law, whose partitions count as independent draws.

An interval's `risk` is the chance that it misses, half of it on each side.
"""

import bisect
import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import repeat

import numpy as np
from scipy.special import betaincinv, stdtrit

from dscomb.kernels.jit import Integers
from dscomb.results.cell_law import CellMarginal
from dscomb.results.law import Measures, Statistic

Limit = Callable[[int, int, float], float]

RISK = 0.05
TAILS_AND_MEANS = (Statistic.OVERFITTING, "Q", "EOF"), (Statistic.TEST_ERROR, "R", "CCV")


@lru_cache(maxsize=2**14)
def low_limit(hits: float, n: float, risk: float) -> float:
    """Clopper and Pearson's lower limit for a probability."""
    return float(betaincinv(hits, n - hits + 1, risk / 2)) if hits else 0.0


@lru_cache(maxsize=2**14)
def high_limit(hits: float, n: float, risk: float) -> float:
    return 1 - low_limit(n - hits, n, risk)


def width(share: float, n: int, risk: float) -> float:
    """Of the interval for a probability, when about this share of n draws are hits."""
    hits = round(share * n)
    return high_limit(hits, n, risk) - low_limit(hits, n, risk)


_LIMITS: dict[str, Limit] = {"low": low_limit, "high": high_limit}


@lru_cache(maxsize=2**10)
def _fewest_hits(limit: Limit, n: int, eta: float, risk: float) -> int:
    """The fewest hits of n whose limit is above `eta`; n + 1 if there are none."""
    return bisect.bisect_right(range(n + 1), eta, key=lambda hits: limit(hits, n, risk))


def _quantile_limit(marginal: CellMarginal, limit: Limit, eta: float, risk: float) -> float:
    """The largest value whose tail can exceed `eta`, going by this limit of the tail's interval."""
    fewest = _fewest_hits(limit, int(marginal.counts_above[0]), eta, risk)
    if fewest == 0:
        return 1.0
    index = int(np.count_nonzero(marginal.counts_above >= fewest)) - 1
    return marginal.level(index) if index >= 0 else -1.0


def _mean_interval(
    marginal: CellMarginal, statistic: Statistic, name: str, risk: float
) -> Measures:
    n = int(marginal.counts_above[0])
    mean = float((marginal.shares * marginal.values).sum())
    scatter = float((marginal.shares * (marginal.values - mean) ** 2).sum())
    error = math.sqrt(scatter / (n - 1)) if n > 1 else math.nan
    margin = stdtrit(n - 1, 1 - risk / 2) * error if n > 1 else math.inf
    return around_mean(statistic, name, mean, error, margin)


def around_mean(
    statistic: Statistic, name: str, mean: float, error: float, margin: float
) -> Measures:
    return {
        f"{name}_se": error,
        f"{name}_low": max(mean - margin, float(statistic.least)),
        f"{name}_high": min(mean + margin, 1.0),
    }


def intervals(
    marginals: Mapping[Statistic, CellMarginal],
    indices: Mapping[Statistic, Integers],
    etas: tuple[float, ...],
    risk: float,
) -> Measures:
    """The `indices` are the levels of each marginal at which Q and R are taken."""
    found: Measures = {}
    for statistic, tail, mean in TAILS_AND_MEANS:
        marginal = marginals[statistic]
        n = int(marginal.counts_above[0])
        counts = marginal.counts_above[indices[statistic]].tolist()
        found |= _mean_interval(marginal, statistic, mean, risk)
        for side, limit in _LIMITS.items():
            found[f"{tail}_{side}"] = np.fromiter(
                map(limit, counts, repeat(n), repeat(risk)), float
            )
            if statistic is Statistic.OVERFITTING:
                limits = [_quantile_limit(marginal, limit, eta, risk) for eta in etas]
                found[f"epsilon_{side}"] = np.array(limits)
    return found

"""95% intervals for the measures of a sampled law, whose partitions count as independent draws."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit

from dscomb.kernels.jit import Floats
from dscomb.results.cell_law import CellLaw, CellMarginal
from dscomb.results.grid import Grid
from dscomb.results.law import Statistic
from dscomb.results.measures import Measures, last_level

_EACH_SIDE = 0.025


def _low(hits: Any, n: int) -> Floats:
    """Clopper and Pearson's lower limit for a probability."""
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), n - hits + 1, _EACH_SIDE), 0.0)


def _high(hits: Any, n: int) -> Floats:
    return 1 - _low(n - hits, n)


def _quantile_limit(marginal: CellMarginal, limit: Callable[..., Floats], eta: float) -> float:
    """The largest value whose tail can exceed `eta`, going by this limit of the tail's interval."""
    hits, n = marginal.counts_above, marginal.counts_above[0]
    if limit(0, n) > eta:
        return 1.0
    index = last_level(marginal, lambda index: bool(limit(hits[index], n) > eta))
    return float(marginal.values[index]) if index >= 0 else -1.0


def _mean_interval(marginal: CellMarginal, statistic: Statistic, name: str) -> Measures:
    n = int(marginal.counts_above[0])
    mean = float((marginal.shares * marginal.values).sum())
    scatter = float((marginal.shares * (marginal.values - mean) ** 2).sum())
    error = math.sqrt(scatter / (n - 1)) if n > 1 else math.nan
    margin = stdtrit(n - 1, 1 - _EACH_SIDE) * error if n > 1 else math.inf
    return {
        f"{name}_se": error,
        f"{name}_low": max(mean - margin, float(statistic.least)),
        f"{name}_high": min(mean + margin, 1.0),
    }


def intervals(law: CellLaw, grid: Grid) -> Measures:
    found: Measures = {}
    for statistic, tail, mean in [
        (Statistic.OVERFITTING, "Q", "EOF"),
        (Statistic.TEST_ERROR, "R", "CCV"),
    ]:
        marginal = law.marginal(statistic)
        hits = marginal.counts_above[[marginal.first_at(eps) for eps in grid.eps.values()]]
        found |= _mean_interval(marginal, statistic, mean)
        for side, limit in [("low", _low), ("high", _high)]:
            found[f"{tail}_{side}"] = limit(hits, marginal.counts_above[0])
            if statistic is Statistic.OVERFITTING:
                limits = [_quantile_limit(marginal, limit, eta) for eta in grid.eta]
                found[f"epsilon_{side}"] = np.array(limits)
    return found

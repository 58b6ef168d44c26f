"""The PAC-Bayes margin bounds, as Jin and Wang (2012) state them."""

import math

import numpy as np

from dscomb.kernels.jit import Floats, inner, kernel, plain

# Each length of the posterior's mean gives a bound. Their logarithms are tried in ever finer steps.
_SHORTEST, _LONGEST, _FIRST_STEP, _HALVINGS = -7.0, 15.0, 0.25, 12


@inner
def _inverse_divergence(rate: float, budget: float) -> float:
    """At least the largest b with kl(rate, b) <= budget."""
    low, high = rate, 1.0
    entropy = -rate * math.log(max(rate, 1e-300)) - (1 - rate) * math.log(max(1 - rate, 1e-300))
    for _ in range(40):
        middle = (low + high) / 2
        if -rate * math.log(middle) - (1 - rate) * math.log1p(-middle) - entropy > budget:
            high = middle
        else:
            low = middle
    return high


@inner
def _at(margins: Floats, dimension: float, eta: float, log_length: float, least: float) -> float:
    """The bound at one length, or `least` if that is lower."""
    length, n, rate = math.exp(log_length), len(margins), 0.0
    cost = dimension * math.log1p(length**2 / dimension) if dimension else length**2
    budget = (cost / 2 + math.log((n + 1) / eta)) / n
    if -2 * math.expm1(-budget) >= least:  # even without errors
        return least
    for margin in margins:
        rate += math.erfc(margin * length * math.sqrt(0.5)) / 2
    return least if 2 * rate >= least * n else min(least, 2 * _inverse_divergence(rate / n, budget))


@kernel
def _minimise(margins: Floats, dimension: float, eta: float) -> float:
    best, least = _SHORTEST, 2.0
    start, stop, step = _SHORTEST, _LONGEST, _FIRST_STEP
    for halvings in range(_HALVINGS):
        while start <= stop:
            found = _at(margins, dimension, eta, start, least)
            if found < least:
                best, least = start, found
            start += step
        step = _FIRST_STEP / 2**halvings
        start, stop = best - step / 2, best + step / 2
    return least


def margin_bound(margins: Floats, dimension: int | None, eta: float) -> float:
    """On the error rate, from margins that are cosines. It is not capped at 1."""
    return _minimise(plain(margins, np.float64), float(dimension or 0), float(eta))

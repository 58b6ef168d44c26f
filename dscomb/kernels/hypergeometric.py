"""The hypergeometric law of the corner of a 2 × 2 table [[a, b], [c, d]] with fixed margins.

Its *mass* is the probability of this table, and its *tail* that of a corner of at most a. The tail
rises with a and d, and falls with b and c. Cells are whole floats, whose products are exact.
"""

import math

import numpy as np

from dscomb.kernels.jit import Floats, inner, lean

_SMALL_RESTS = np.array([math.log(math.factorial(n) / n**n * math.exp(n)) for n in range(512)])
_SERIES_TOLERANCE = 1e-18
_LEAST_FLUX = 1e-200


@inner
def stirling_rest(n: float) -> float:
    """log n! − (n log n − n)."""
    if n < len(_SMALL_RESTS):
        return float(_SMALL_RESTS[int(n)])
    return 0.5 * math.log(2 * math.pi * n) + (1 / 12 - 1 / (360 * n * n)) / n


@inner
def _deviance(cell: float, mean: float, surplus: float) -> float:
    """cell * log(cell / mean) − surplus, where the surplus is cell − mean."""
    if cell == 0:
        return mean
    v = surplus / (cell + mean)
    if abs(v) > 1 / 3:
        return cell * math.log(cell / mean) - surplus
    rest, power, odd = 0.0, v * v, 3.0  # near the mean, the two parts would cancel
    while power > 1e-17:
        rest, power, odd = rest + power / odd, power * (v * v), odd + 2
    return v * (surplus + 2 * cell * rest)


@inner
def log_mass(a: float, b: float, c: float, d: float) -> float:
    """By Loader's saddle-point form: log-factorials would cancel and lose seven digits."""
    n = a + b + c + d
    if n == 0:
        return 0.0
    surplus = (a * d - b * c) / n
    rests = (
        (stirling_rest(a + b) - stirling_rest(a))
        + (stirling_rest(b + d) - stirling_rest(b))
        + (stirling_rest(a + c) - stirling_rest(c))
        + (stirling_rest(c + d) - stirling_rest(d))
        - stirling_rest(n)
    )
    return rests - (
        _deviance(a, (a + b) * (a + c) / n, surplus)
        + _deviance(b, (a + b) * (b + d) / n, -surplus)
        + _deviance(c, (c + d) * (a + c) / n, -surplus)
        + _deviance(d, (c + d) * (b + d) / n, surplus)
    )


@inner
def log_pinned_share(L: float, l: float, u: float, r: float) -> float:
    """Of the chance that u <= l given objects are in train, and r <= L - l others in test."""
    return log_mass(u, 0.0, l - u, L - l) + log_mass(0.0, r, l - u, L - l - r)


@inner
def log_binomial(n: int, hits: int, l: int, L: int) -> float:
    """Of the chance of so many hits in n tries, each with chance l / L. By Loader's form too."""
    if not 0 <= hits <= n:
        return -math.inf
    a, b, surplus = float(hits), float(n - hits), (hits * L - n * l) / L
    rests = stirling_rest(a + b) - stirling_rest(a) - stirling_rest(b)
    return rests - _deviance(a, n * l / L, surplus) - _deviance(b, n * (L - l) / L, -surplus)


@inner
def log_tail_cap(a: float, b: float, c: float, d: float) -> float:
    """At least the log of the tail: the ratios of successive masses only fall."""
    if a < 0 or d < 0:
        return -math.inf
    if b <= 0 or c <= 0 or a * d >= b * c:
        return 0.0
    return min(0.0, log_mass(a, b, c, d) - math.log1p(-a * d / ((b + 1) * (c + 1))))


@inner
def _series(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The tail over the mass, for a corner below its mean, and the number of steps it took."""
    total, mass, steps = 1.0, 1.0, 0.0
    while True:
        ratio = (a - steps) * (d - steps) / ((b + steps + 1) * (c + steps + 1))
        mass *= ratio
        if mass < _SERIES_TOLERANCE * (1.0 - ratio):
            return total, steps
        total, steps = total + mass, steps + 1


@inner
def scaled_tail(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """The log of a unit; in that unit the tail and the flux; and the steps that they took.

    The *flux* is mass * b * c / (a + b + c + d + 1). The cells a and d must not be negative.
    """
    if b <= 0 or c <= 0:
        return 0.0, 1.0, 0.0, 0.0
    unit, flux = log_mass(a, b, c, d), b * c / (a + b + c + d + 1)
    if a * d < b * c:
        tail, steps = _series(a, b, c, d)
        return unit, tail, flux, steps
    mass = math.exp(unit)
    beyond, steps = _series(b - 1, a + 1, d + 1, c - 1)
    return 0.0, 1 - mass * beyond * (b * c / ((a + 1) * (d + 1))), mass * flux, steps


@inner
def log_tail(a: float, b: float, c: float, d: float) -> float:
    if a < 0 or d < 0:
        return -math.inf
    log_unit, tail, _, _ = scaled_tail(a, b, c, d)
    return log_unit + math.log(tail)


@inner
def shift(
    flux: float, start: float, stop: float, beside: float, above: float, opposite: float
) -> tuple[float, float]:
    """Move one of (a + 1, b, c, d + 1), given the other three. All four must stay positive.

    The tail is P[Beta(a + 1, b) > Beta(c, d + 1)], so raising one of them from x changes it by
    flux / x (John D. Cook's recurrence for beta inequalities). Returns the size of the
    whole change, and the new flux: 0 if it came near underflow.
    """
    x, change, others = start, 0.0, beside + above + opposite
    while x < stop:
        change += flux / x
        flux *= (x + beside) * (x + above) / (x * (x + others))
        x += 1
    while x > stop:
        x -= 1
        share = (x + others) / ((x + beside) * (x + above))
        change += flux * share
        flux *= x * share
    return change, flux if flux > _LEAST_FLUX else 0.0


@lean
def bulk(N: int, n: int, t: int, negligible: float, masses: Floats) -> tuple[int, int, float]:
    """Write at least P[HG(N, n, t) = i] for i from one result to the other, and cap the rest."""
    mode = (n + 1) * (t + 1) // (N + 2)
    masses[mode], total, lost, low, high = 1.0, 1.0, 0.0, mode, mode
    for sign in (1, -1):
        i, mass = mode, 1.0
        while True:
            if sign > 0:
                ratio = (n - i) * (t - i) / ((i + 1) * (N - n - t + i + 1))
            else:
                ratio = i * (N - n - t + i) / ((n - i + 1) * (t - i + 1))
            mass *= ratio
            if mass < negligible * (1 - ratio):  # ratios only fall
                lost += mass / (1 - ratio)
                break
            i += sign
            masses[i], total = mass, total + mass
        low, high = min(low, i), max(high, i)
    for i in range(low, high + 1):
        masses[i] *= 1 / total
    return low, high + 1, lost / total

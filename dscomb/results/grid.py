"""The values of epsilon and eta at which results are given."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dscomb.data.arguments import real_number
from dscomb.results.law import Ratio

Numbers = float | Fraction | Iterable[float | Fraction] | None

DEFAULT_ETA = (0.01, 0.05, 0.1, 0.5)
_STEPS = 24  # at most, in each stretch of the default grid
_UNITS = 10**18  # every step of the default grid is a whole number of these parts of 1


class Outline(NamedTuple):
    """What the default grid needs to know of a dataset."""

    n_objects: int
    train_size: int
    n_classifiers: int
    fewest_errors: int


class Eps(NamedTuple):
    labels: tuple[float, ...]
    thresholds: tuple[Ratio, ...]  # for each label, the least value that counts as reaching it


class Grid(NamedTuple):
    eps: Eps
    eta: tuple[float, ...]


def _parse[T](parser: Callable[..., T], values: Any, name: str) -> T:
    """Call a caching parser on the values."""
    if hasattr(values, "__array__"):
        values = np.asarray(values).ravel()
    elif isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    values = list(values)
    if not values:
        raise ValueError(f"`{name}` is empty; give one value at least, or None for the default.")
    for value in {type(value): value for value in values}.values():
        real_number(value, name)  # refuses types that the cache could not hash
    return parser(*values)


def _eps_of(thresholds: dict[float, Ratio]) -> Eps:
    return Eps(tuple(thresholds), tuple(thresholds.values()))


@lru_cache(maxsize=16, typed=True)
def _eps(*values: Any) -> Eps:
    thresholds = {}
    for value in values:
        exact, slack = real_number(value, "eps")
        # No statistic leaves -1 to 1, and a threshold far outside would overflow.
        top, bottom = (exact - slack).as_integer_ratio()
        thresholds[float(value)] = min(max(top, -2 * bottom), 2 * bottom), bottom
    return _eps_of(thresholds)


@lru_cache(maxsize=16, typed=True)
def _eta(*values: Any) -> tuple[float, ...]:
    etas = [float(real_number(value, "eta")[0]) for value in values]
    for eta in etas:
        if not 0 < eta < 1:
            raise ValueError(f"`eta` is a probability strictly between 0 and 1, not {eta}.")
    return tuple(dict.fromkeys(etas))


def parse_eps(eps: Numbers) -> Eps:
    """A float stands for any attainable value within its rounding error, so it reaches lower."""
    return _parse(_eps, eps, "eps")


def parse_eta(eta: Numbers) -> tuple[float, ...]:
    return DEFAULT_ETA if eta is None else _parse(_eta, eta, "eta")


def _round_steps(low: float, high: float) -> range:
    """Multiples of 1, 2 or 5 times a power of ten that cover low to high, within 0 to 1."""
    low, high = max(low, 0), min(high, 1)
    power = Fraction(10) ** math.floor(math.log10((high - low) / _STEPS))
    step = next(power * n for n in (1, 2, 5, 10) if power * n * _STEPS >= high - low)
    units = int(step * _UNITS)
    return range(units * math.floor(low / step), units * math.ceil(high / step) + 1, units)


@lru_cache(maxsize=64)
def default_eps(*outlines: Outline) -> Eps:
    """Round values over three stretches for each dataset: the true Q, its bounds, and R."""
    values: set[int] = set()
    for L, l, D, fewest in outlines:
        rate, width = (fewest + 0.5) / (L + 1), math.sqrt(1 / l + 1 / (L - l))
        spread = math.sqrt(rate * (1 - rate)) * width  # of the best classifier's overfitting
        reach = 4 + math.sqrt(2 * math.log(D))  # in deviations, for the luckiest of D
        values.update(
            _round_steps(0, reach * spread),
            _round_steps(0, reach * width / 2),
            _round_steps(rate - 3 * spread * l / L, rate + reach * spread * l / L),
        )
    return _eps_of({value / _UNITS: (value, _UNITS) for value in sorted(values)})

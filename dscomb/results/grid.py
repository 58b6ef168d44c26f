"""The values of epsilon and eta at which results are given."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dscomb.data.arguments import real_number

Numbers = float | Fraction | Iterable[float | Fraction] | None

DEFAULT_ETA = (0.01, 0.05, 0.1, 0.5)
_STEPS = 24  # at most, in each stretch of the default grid


class Outline(NamedTuple):
    """What the default grid needs to know of a dataset."""

    n_objects: int
    train_size: int
    n_classifiers: int
    fewest_errors: int


@dataclass(frozen=True)
class Grid:
    eps: dict[float, Fraction]  # each label, and the least value that counts as reaching it
    eta: list[float]


def _listed(values: Any, name: str) -> list[tuple[Fraction, Fraction]]:
    if hasattr(values, "__array__"):
        values = np.asarray(values).ravel()
    elif isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    numbers = [real_number(value, name) for value in values]
    if not numbers:
        raise ValueError(f"`{name}` is empty; give one value at least, or None for the default.")
    return numbers


def parse_eps(eps: Numbers) -> dict[float, Fraction]:
    """A float stands for any attainable value within its rounding error, so it reaches lower."""
    return {float(value): value - slack for value, slack in _listed(eps, "eps")}


def parse_eta(eta: Numbers) -> list[float]:
    values = [float(value) for value, _ in _listed(DEFAULT_ETA if eta is None else eta, "eta")]
    for value in values:
        if not 0 < value < 1:
            raise ValueError(f"`eta` is a probability strictly between 0 and 1, not {value}.")
    return list(dict.fromkeys(values))


def _round_steps(low: float, high: float) -> list[Fraction]:
    """Multiples of 1, 2 or 5 times a power of ten that cover low to high, within 0 to 1."""
    low, high = max(low, 0), min(high, 1)
    power = Fraction(10) ** math.floor(math.log10((high - low) / _STEPS))
    step = next(power * n for n in (1, 2, 5, 10) if power * n * _STEPS >= high - low)
    return [step * i for i in range(math.floor(low / step), math.ceil(high / step) + 1)]


def default_eps(outlines: Iterable[Outline]) -> dict[float, Fraction]:
    """Round values over three stretches for each dataset: the true Q, its bounds, and R."""
    values: set[Fraction] = set()
    for L, l, D, fewest in outlines:
        rate, width = (fewest + 0.5) / (L + 1), math.sqrt(1 / l + 1 / (L - l))
        spread = math.sqrt(rate * (1 - rate)) * width  # of the best classifier's overfitting
        reach = 4 + math.sqrt(2 * math.log(D))  # in deviations, for the luckiest of D
        values.update(
            _round_steps(0, reach * spread),
            _round_steps(0, reach * width / 2),
            _round_steps(rate - 3 * spread * l / L, rate + reach * spread * l / L),
        )
    return parse_eps(sorted(values))

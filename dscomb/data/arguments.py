"""Checks of the numbers that users pass, and the limits on them."""

import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np

MAX_OBJECTS = 2**24
MAX_CLASSIFIERS = 2**30
MAX_PARTITIONS = 10**10

_DOUBLE_SLACK = Fraction(2, 10**15)  # a few roundings of numbers near 1


def whole_number(value: Any, name: str, low: int, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"`{name}` must be a whole number, not {value!r}.")
    if int(value) < low:
        raise ValueError(f"`{name}` must be at least {low}, not {value}.")
    if high is not None and int(value) > high:
        raise ValueError(f"`{name}` is {int(value):,}, above the limit of {high:,}.")
    return int(value)


def real_number(value: Any, name: str) -> tuple[Fraction, Fraction]:
    """The number, and how far from it the value that was meant may lie: 0 unless it is a float."""
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return Fraction(int(value.numerator), int(value.denominator)), Fraction(0)
    if not isinstance(value, float | np.floating) or not math.isfinite(value):
        raise ValueError(f"`{name}` must be a finite float, integer or Fraction, not {value!r}.")
    exact = Fraction(float(value))
    if isinstance(value, float) and abs(value) <= 1:  # the usual case, without a costly product
        return exact, _DOUBLE_SLACK
    return exact, max(_DOUBLE_SLACK, abs(exact) * Fraction(float(np.finfo(type(value)).eps)))


def share(value: Any, name: str) -> float:
    if not 0 < (found := float(real_number(value, name)[0])) <= 1:
        raise ValueError(f"`{name}` must be above 0 and at most 1, not {value}.")
    return found


def train_count(train_size: Any, n_objects: int, units: str = "objects") -> int:
    """The number of train objects: a count as it is, and a share rounded down."""
    value, slack = real_number(train_size, "train_size")
    is_count = isinstance(train_size, numbers.Integral)
    count = int(value if is_count else (value + slack) * n_objects)
    if not 0 < count < n_objects:
        raise ValueError(
            f"`train_size`={train_size} asks for {count:,} train {units} of {n_objects:,}, but "
            "the train and the test sample need one each at least. Give a count (int) below the "
            f"number of {units}, or a share (float) between 0 and 1."
        )
    return count

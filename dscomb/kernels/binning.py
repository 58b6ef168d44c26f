"""Thresholds that cut a feature into bins of about equal weight."""

import math

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.jit import Floats, Integers, kernel, lean, plain

_POWERS = np.array([float(10**n) for n in range(23)])  # which floats hold exactly


@lean
def _round_between(low: float, high: float) -> float:
    """A short decimal near the middle, at least `low` and below `high`."""
    middle = low / 2 + high / 2
    if not (low < middle < high and 1e-20 < high - low < 1e20):
        return middle if low <= middle < high else low
    digits = -math.floor(math.log10((high - low) / 2.01))
    if digits >= 0:
        rounded = np.rint(middle * _POWERS[digits]) / _POWERS[digits]
    else:
        rounded = np.rint(middle / _POWERS[-digits]) * _POWERS[-digits]
    return float(rounded + 0.0 if low <= rounded < high else middle)


@kernel
def _cut(
    values: Floats, orders: Integers, weights: Floats, cuts: Floats, levels: NDArray[np.int32]
) -> Integers:
    n_cuts = np.zeros(len(values), np.int64)
    for j in range(len(values)):
        x, order, n_known, left, n_steps = values[j], orders[j], 0, 0.0, -1
        while n_known < len(order) and not np.isnan(x[order[n_known]]):
            left += weights[order[n_known]]
            n_steps += n_known == 0 or x[order[n_known]] != x[order[n_known - 1]]
            n_known += 1
        held, n = 0.0, 0
        for at in range(n_known):
            levels[j, order[at]] = n
            held += weights[order[at]]
            if at + 1 < n_known and x[order[at]] != x[order[at + 1]]:
                room = cuts.shape[1] - n
                if room and (n_steps <= room or held * (room + 1) >= left):
                    cuts[j, n] = _round_between(x[order[at]], x[order[at + 1]])
                    n, left, held = n + 1, left - held, 0.0
                n_steps -= 1
        n_cuts[j] = n
    return n_cuts


def into_bins(values: Floats, weights: Floats, bins: int) -> tuple[NDArray[np.int32], list[Floats]]:
    """For each row of `values`: each one's bin, or -1 for NaN, and the thresholds between the bins.

    Equal values share a bin. Where they fill several, the other bins get narrower.
    """
    values = plain(values, np.float64)
    cuts, levels = np.empty((len(values), bins - 1)), np.full(values.shape, -1, np.int32)
    n_cuts = _cut(values, values.argsort(axis=1), plain(weights, np.float64), cuts, levels)
    return levels, [row[:n] for row, n in zip(cuts, n_cuts.tolist(), strict=True)]

"""Logistic regression on a few features, by Newton's method, for callers that fit millions."""

import math

import numpy as np

from dscomb.kernels.atlas import bit_of
from dscomb.kernels.jit import Floats, Words, inner, int64, kernel, lean, plain

_MOST_STEPS = 100
_LEAST_GAIN = 1e-4  # in log-likelihood; the step that promises less is still taken
_INTERCEPT_PENALTY = 1e-8  # keeps a sample of one class finite


@lean
def _margin(signed: Floats, row: int, weights: Floats) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += signed[row, j] * weights[j]
    return total


@lean
def _derive(signed: Floats, weights: Floats, penalty: float, system: Floats) -> float:
    """The loss. The system gets the Hessian's lower half and, as its last row, the descent."""
    n, loss, product = len(weights), 0.0, 1.0
    for j in range(n):
        own = penalty if j < n - 1 else _INTERCEPT_PENALTY
        for i in range(n):
            system[j, i] = own * (i == j)
        system[n, j] = -own * weights[j]
        loss += own * weights[j] ** 2 / 2
    for row in range(len(signed)):
        margin = _margin(signed, row, weights)
        odds = math.exp(-abs(margin))
        likelier = 1 / (1 + odds)
        loss, product = loss + max(-margin, 0.0), product * likelier
        if product < 1e-200:  # one logarithm serves hundreds of rows
            loss, product = loss - math.log(product), 1.0
        miss, curvature = likelier * (odds if margin > 0 else 1.0), odds * likelier * likelier
        for j in range(n):
            system[n, j] += miss * signed[row, j]
            factor = curvature * signed[row, j]
            for i in range(j + 1):
                system[j, i] += factor * signed[row, i]
    return loss - math.log(product)


@lean
def _solve(system: Floats, step: Floats) -> float:
    """By Cholesky's factors. The result is the gain that the step promises."""
    n, gain = len(step), 0.0
    for j in range(n + 1):
        for i in range(min(j + 1, n)):
            rest = system[j, i]
            for earlier in range(i):
                rest -= system[j, earlier] * system[i, earlier]
            floor = 1e-13 * system[j, i]
            system[j, i] = math.sqrt(max(rest, floor)) if i == j else rest / system[i, i]
    for j in range(n - 1, -1, -1):
        rest, gain = system[n, j], gain + system[n, j] ** 2 / 2
        for later in range(j + 1, n):
            rest -= system[later, j] * step[later]
        step[j] = rest / system[j, j]
    return gain


@inner
def _descend(signed: Floats, penalty: float, weights: Floats) -> None:
    n, least = len(weights), math.inf
    system, step = np.empty((n + 1, n)), np.zeros(n)
    for _ in range(_MOST_STEPS):
        loss = _derive(signed, weights, penalty, system)
        if loss > least:
            for j in range(n):
                step[j] /= 2
                weights[j] -= step[j]
            continue
        least, gain = loss, _solve(system, step)
        for j in range(n):
            weights[j] += step[j]
        if gain < _LEAST_GAIN:
            break


@kernel
def _fit(signed: Floats, penalty: float) -> Floats:
    weights = np.zeros(signed.shape[1])
    _descend(signed, penalty, weights)
    return weights


def fit_logistic(signed: Floats, penalty: float) -> Floats:
    """The weights, for rows of features and a last 1, each times its label of 1 or -1.

    The loss is the negative log-likelihood, plus `penalty` / 2 times the squared weights.
    """
    return _fit(plain(signed, np.float64), float(penalty))


@kernel
def _test_errors(signed: Floats, penalty: float, start: Floats, masks: Words) -> int:
    train, total = np.empty_like(signed), 0
    for mask in masks:
        size, weights = 0, start.copy()
        for row in range(len(signed)):
            for j in range(len(start)):
                train[size, j] = signed[row, j]
            size += int64(bit_of(mask, row))
        _descend(train[:size], penalty, weights)
        for row in range(len(signed)):
            total += bit_of(mask, row) == 0 and _margin(signed, row, weights) <= 0
    return total


def count_test_errors(signed: Floats, penalty: float, masks: Words) -> int:
    """Of `fit_logistic` on each of these train samples, in all."""
    # The start has seen the test rows. It must not separate them, or a fit could end there.
    start = fit_logistic(signed, max(penalty, 1.0))
    return _test_errors(plain(signed, np.float64), float(penalty), start, plain(masks, np.uint64))

"""Tables of polynomials with positive coefficients, a row each, kept as logarithms.

Nothing is subtracted, so every entry keeps its relative accuracy however small it is.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from dscomb.kernels.hypergeometric import log_binomial
from dscomb.kernels.jit import Floats, Integers, inner, kernel, lean, plain

_LOG_2 = math.log(2)
_NOTHING = -(2**40)  # the exponent of zero
_BIAS = 1023  # of a float's exponent


@kernel
def _log_binomials(sizes: Integers, hits: Integers, l: int, L: int) -> Floats:
    logs = np.empty(len(sizes))
    for i in range(len(sizes)):
        logs[i] = log_binomial(sizes[i], hits[i], l, L)
    return logs


def log_binomials(n: ArrayLike, hits: ArrayLike, l: int, L: int) -> Floats:
    """The chances that `hits` of `n` objects are in train, if each is with chance l / L."""
    shape = np.broadcast_shapes(np.shape(n), np.shape(hits))
    flat = (plain(np.broadcast_to(each, shape).ravel(), np.int64) for each in (n, hits))
    return _log_binomials(next(flat), next(flat), int(l), int(L)).reshape(shape)


@inner
def _split(logs: Floats) -> tuple[Floats, Integers, Integers]:
    """Mantissas, binary exponents, and the span of each row outside which it is zero."""
    mantissas, exponents = np.zeros(logs.shape), np.full(logs.shape, _NOTHING)
    spans = np.zeros((len(logs), 2), np.int64)
    for row in range(len(logs)):
        for i in range(logs.shape[1]):
            if logs[row, i] > -math.inf:
                exponents[row, i] = math.floor(logs[row, i] / _LOG_2)
                mantissas[row, i] = math.exp(logs[row, i] - exponents[row, i] * _LOG_2)
                spans[row, 0], spans[row, 1] = spans[row, 0] if spans[row, 1] else i, i + 1
    return mantissas, exponents, spans


@lean
def _raise_tops(tops: Integers, exponents: Integers, shift: int) -> None:
    for i in range(len(tops)):
        tops[i] = max(tops[i], exponents[i] + shift)


@lean
def _add_scaled(
    sums: Floats, tops: Integers, mantissas: Floats, exponents: Integers, factor: float, shift: int
) -> None:
    for i in range(len(sums)):
        power = np.int64(max(exponents[i] + shift - tops[i] + _BIAS, 0) << 52)
        sums[i] += factor * mantissas[i] * power.view(np.float64)


@kernel
def _sum_products(
    a: Floats, b: Floats, pairs: Integers, ends: Integers, skip: int, out: Floats
) -> None:
    # One pass finds the largest exponent of each sum, and the next adds the terms in its scale.
    factors, shifts, a_spans = _split(a)
    mantissas, exponents, b_spans = _split(b)
    width = out.shape[1]
    for row in range(len(out)):
        tops, sums = np.full(width, 2 * _NOTHING), np.zeros(width)
        for is_adding in range(2):
            for pair in range(ends[row], ends[row + 1]):
                i, j = pairs[0, pair], pairs[1, pair]
                for at in range(a_spans[i, 0], a_spans[i, 1]):
                    start = max(b_spans[j, 0], skip - at)
                    stop = max(min(b_spans[j, 1], skip - at + width), start)
                    here, there = slice(start + at - skip, stop + at - skip), slice(start, stop)
                    if is_adding:
                        terms = mantissas[j, there], exponents[j, there]
                        _add_scaled(sums[here], tops[here], *terms, factors[i, at], shifts[i, at])
                    else:
                        _raise_tops(tops[here], exponents[j, there], shifts[i, at])
        for at in range(width):
            out[row, at] = math.log(sums[at]) + tops[at] * _LOG_2 if sums[at] else -math.inf


def sum_products(
    a: Floats,
    b: Floats,
    rows: tuple[ArrayLike, ArrayLike, ArrayLike],
    degrees: range | None = None,
) -> Floats:
    """For each (i, j, r) of the broadcast `rows`, add `a[i]` times `b[j]` to row r of the result.

    It has only these `degrees`, if they are given. The inner loop runs along `b`.
    """
    i, j, targets = (each.ravel() for each in np.broadcast_arrays(*rows))
    degrees = degrees or range(a.shape[1] + b.shape[1] - 1)
    order, ends = targets.argsort(kind="stable"), np.append(0, np.bincount(targets).cumsum())
    out, pairs = np.empty((len(ends) - 1, len(degrees))), plain([i[order], j[order]], np.int64)
    _sum_products(
        plain(a, float), plain(b, float), pairs, plain(ends, np.int64), degrees.start, out
    )
    return out


def times_each(a: Floats, b: Floats, degrees: range | None = None) -> Floats:
    """Row by row. `b` may have a single row, for all."""
    rows = np.arange(len(a))
    return sum_products(a, b, (rows, rows % len(b), rows), degrees)


def mix_rows(weights: Floats, b: Floats) -> Floats:
    """The matrix product, with weights that are no logarithms."""
    targets, rows = np.indices(weights.shape)
    return sum_products(
        logarithm(weights).reshape(-1, 1), b, (targets * len(b) + rows, rows, targets)
    )


def logarithm(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)

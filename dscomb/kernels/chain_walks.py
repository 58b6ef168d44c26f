"""The law on a direct chain, or on a chain with its negations, by walking away from each candidate.

Among the objects passed, x counts those in train on which the candidate errs, and y those in train
on which it is right. A rival has y - x more train errors, so beating it is a barrier in the (x, y)
plane. A `Cloud` holds the chance of each (x, y) without a barrier crossed, if objects fall in train
independently.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from dscomb.kernels.hypergeometric import log_binomial
from dscomb.kernels.jit import Floats, Integers, inner, int64, kernel, lean
from dscomb.kernels.vectors import Code, Value, aligned_zeros, vector_code

_LANES = 8
_FLOATS = ir.VectorType(ir.DoubleType(), _LANES)
_FAR = 2**40
_TRIM_EVERY = 12  # objects


class Steps(NamedTuple):
    """Step q leads from classifier q to the next; on a cycle, the last one back to the first.

    The learner picks the least `unit * s + offsets[q]`, and a tie counts as `tie`.
    """

    ups: Integers  # objects that become wrong
    downs: Integers
    errors: Integers
    offsets: Integers
    unit: int
    n_objects: int
    train_size: int
    tie: float
    negligible: float  # a cell that can add no more than this to the law is dropped


class Cloud(NamedTuple):
    """The cell (x, y) is at `_origin(cloud, x) + y`. Row x is zero outside `spans[x + 1]`."""

    cells: Floats
    stride: int
    spans: Integers
    rows: Integers  # the first x, and the one after the last
    futures: Floats  # by x, by y and by x + y: the factors of a cap on what a cell can become
    rates: Floats  # the chances of test and of train


@vector_code
def _blend(code: Code, cells: Value, start: Value, stop: Value, shift: Value, rates: Value) -> None:
    """Mix each cell with the one `shift` before it, downwards and in whole vectors."""
    stay, move = (code.broadcast(code.read(ir.DoubleType(), rates, i), _LANES) for i in range(2))
    first, last = (code.and_(at, at.type(-_LANES)) for at in (start, code.sub(stop, stop.type(1))))
    with code.loop(
        code.add(code.ashr(code.sub(last, first), last.type(_LANES.bit_length() - 1)), last.type(1))
    ) as i:
        at = code.sub(last, code.times(i, _LANES))
        moved = code.fmul(move, code.read(_FLOATS, cells, code.sub(at, shift)))
        code.write(code.multiply_add(stay, code.read(_FLOATS, cells, at), moved), cells, at)


@vector_code
def _add_products(
    code: Code, sums: Value, row: Value, a: Value, at: Value, b: Value, bt: Value, count: Value
) -> None:
    """Add a dot product to the lanes of a row of `sums`. It may read up to a vector too far."""
    total = code.variable(code.read(_FLOATS, sums, code.times(row, _LANES)))
    with code.loop(
        code.ashr(code.add(count, count.type(_LANES - 1)), count.type(_LANES.bit_length() - 1))
    ) as i:
        x, y = (code.read(_FLOATS, *start, code.times(i, _LANES)) for start in [(a, at), (b, bt)])
        code.store(code.multiply_add(x, y, code.load(total)), total)
    code.write(code.load(total), sums, code.times(row, _LANES))


@inner
def _new_cloud(steps: Steps, n_x: int, n_y: int) -> Cloud:
    most = steps.train_size + 2 * _TRIM_EVERY
    n_x, n_y = min(n_x, most), min(n_y, most)
    # By Hoeffding's inequality the cells that are kept lie within so many values of y. So rows may
    # overlap in memory, where one of them is zero.
    width = min(n_y, int(math.sqrt(-2 * n_y * math.log(steps.negligible))) + 2 * _TRIM_EVERY)
    stride = (width // _LANES + 3 | 1) * _LANES  # odd, so that rows share no set of the cache
    cells = aligned_zeros(8 * (stride * (n_x + 3) + n_y)).view(np.float64)
    spans, rates = np.zeros((n_x + 2, 2), np.int64), np.empty(2)
    spans[:, 0] = _FAR
    rates[0], rates[1] = 1 - steps.train_size / steps.n_objects, steps.train_size / steps.n_objects
    return Cloud(cells, stride, spans, np.zeros(2, np.int64), np.ones((3, n_x + n_y + 1)), rates)


@lean
def _origin(cloud: Cloud, x: int) -> int:
    return (x + 1) * cloud.stride + _LANES


@lean
def _narrow(cloud: Cloud, x: int, start: int, stop: int) -> None:
    """Make row x zero outside `range(start, stop)`."""
    low, high, origin = cloud.spans[x + 1, 0], cloud.spans[x + 1, 1], _origin(cloud, x)
    while low < min(start, high):
        cloud.cells[np.uint64(origin + low)] = 0
        low += 1
    while high > max(stop, low):
        high -= 1
        cloud.cells[np.uint64(origin + high)] = 0
    cloud.spans[x + 1, 0], cloud.spans[x + 1, 1] = (low, high) if low < high else (_FAR, 0)


@lean
def _pass_object(cloud: Cloud, is_wrong: bool, least: int, most: int) -> None:
    """And then keep y - x from `least` to `most`."""
    cells, stride, spans, rows, _, rates = cloud
    top, bottom, shift = rows[0], rows[1] + is_wrong, stride if is_wrong else 1
    rows[1] = bottom
    for x in range(bottom - 1, top - 1, -1):
        row, origin = np.uint64(x + 1), _origin(cloud, x)
        low, high = spans[row, 0], spans[row, 1]
        if is_wrong:
            low, high = min(low, spans[np.uint64(x), 0]), max(high, spans[np.uint64(x), 1])
        if low >= high:
            continue
        high += not is_wrong
        _blend(cells, origin + low, origin + high, shift, rates)
        if low == x + least - 1 and low + 1 < high:  # as nearly always, so it is worth a shortcut
            cells[np.uint64(origin + low)] = 0
            low += 1
        if high == x + most + 2 and low + 1 < high:
            high -= 1
            cells[np.uint64(origin + high)] = 0
        spans[row, 0], spans[row, 1] = low, high
        if low < x + least or high > x + most + 1:
            _narrow(cloud, x, x + least, x + most + 1)


@lean
def _barrier(steps: Steps, candidate: int, rival: int) -> tuple[int, float]:
    """By how many train errors the candidate must be ahead, and what just so many count for."""
    lead = steps.offsets[candidate] - steps.offsets[rival]
    return -(-lead // steps.unit), 1.0 if lead % steps.unit else steps.tie


@lean
def _weigh_ties(cloud: Cloud, lead: int, weight: float) -> None:
    """Scale the cells whose y - x is `lead`."""
    for x in range(cloud.rows[0], cloud.rows[1] if weight != 1 else 0):
        if cloud.spans[np.uint64(x + 1), 0] <= x + lead < cloud.spans[np.uint64(x + 1), 1]:
            cloud.cells[np.uint64(_origin(cloud, x) + x + lead)] *= weight


@lean
def _fill_chances(
    chances: Floats, start: int, stop: int, n: int, wanted: int, steps: Steps
) -> None:
    """For each count from `start` to `stop`: the chance that `n` objects bring it to `wanted`."""
    L, l = steps.n_objects, steps.train_size
    peak = min(max(wanted - (n + 1) * l // L, start), stop - 1)
    chances[peak] = math.exp(log_binomial(n, wanted - peak, l, L))
    for i in range(peak, stop - 1):
        chances[i + 1] = chances[i] * (
            max(wanted - i, 0) * (L - l) / (max(n - wanted + i + 1, 1) * l)
        )
    for i in range(peak, start, -1):
        chances[i - 1] = chances[i] * (
            max(n - wanted + i, 0) * l / (max(wanted - i + 1, 1) * (L - l))
        )


@lean
def _trim(cloud: Cloud, steps: Steps, n_wrong: int, n_right: int, s: int) -> float:
    """Drop what is negligible at the ends of the rows, and give its weight.

    So many objects are still to come. Unless `s` is negative, the train errors must end at it.
    """
    (top, bottom), futures, spans = (cloud.rows[0], cloud.rows[1]), cloud.futures, cloud.spans
    left, right, lost = _FAR, 0, 0.0
    for x in range(top, bottom):
        left, right = min(left, spans[x + 1, 0]), max(right, spans[x + 1, 1])
    if left < right and s < 0:
        _fill_chances(
            futures[2], top + left, bottom + right - 1, n_wrong + n_right, steps.train_size, steps
        )
    elif left < right:
        _fill_chances(futures[0], top, bottom, n_wrong, s, steps)
        _fill_chances(futures[1], left, right, n_right, steps.train_size - s, steps)
    cloud.rows[0], cloud.rows[1] = bottom, bottom
    for x in range(top, bottom):
        low, high, origin = spans[x + 1, 0], spans[x + 1, 1], _origin(cloud, x)
        for from_above in range(2):
            while low < high:
                y = high - 1 if from_above else low
                weight = cloud.cells[origin + y] * futures[0, x] * futures[1, y] * futures[2, x + y]
                if weight > steps.negligible:
                    break
                lost, low, high = lost + weight, low + 1 - from_above, high - from_above
        _narrow(cloud, x, low, high)
        if low < high:
            cloud.rows[0], cloud.rows[1] = min(cloud.rows[0], x), x + 1
    return lost


@lean
def _walk(cloud: Cloud, steps: Steps, candidate: int, sign: int, s: int) -> float:
    """To one end of a chain or, given the train errors `s`, half way round a cycle."""
    for x in range(cloud.rows[0], cloud.rows[1]):
        _narrow(cloud, x, 0, 0)
    cloud.cells[_origin(cloud, 0)] = 1
    cloud.rows[0], cloud.rows[1], cloud.spans[1, 0], cloud.spans[1, 1] = 0, 1, 0, 1
    D, n_wrong = len(steps.errors), steps.errors[candidate]
    n_steps = D // 2 if s >= 0 else D - 1 - candidate if sign > 0 else candidate
    n_right, lost, q = steps.n_objects - n_wrong, 0.0, candidate
    for taken in range(n_steps):
        wrong, right = (
            (steps.downs[q], steps.ups[q]) if sign > 0 else (steps.ups[q - 1], steps.downs[q - 1])
        )
        q = (q + sign) % D
        least, least_weight = _barrier(steps, candidate, q)
        most, most_weight = _FAR, 1.0
        if s >= 0 and taken < n_steps - 1:  # the negation of the last one is the candidate
            lead, most_weight = _barrier(steps, candidate, (q + D // 2) % D)
            most = steps.train_size - 2 * s - lead
        for i in range(wrong + right):
            # Only what the rest of the step cannot bring back is cut off before its end.
            wrong_left, right_left = max(wrong - i - 1, 0), min(wrong + right - i - 1, right)
            _pass_object(cloud, i < wrong, least - right_left, most + wrong_left)
            n_wrong, n_right = n_wrong - (i < wrong), n_right - (i >= wrong)
            if (n_wrong + n_right) % _TRIM_EVERY == 0:
                lost += _trim(cloud, steps, n_wrong, n_right, s)
                if cloud.rows[0] == cloud.rows[1]:
                    return lost
        _weigh_ties(cloud, least, least_weight)
        _weigh_ties(cloud, most, most_weight)
    return lost


@lean
def _add_multiple(sums: Floats, factor: float, terms: Floats) -> None:
    for i in range(len(terms)):
        sums[i] += factor * terms[i]


@inner
def _join(a: Cloud, b: Cloud, wrong: Floats, right: Floats, n_train: int, sums: Floats) -> None:
    """By the train errors: both sides and the objects that never change fill the train sample."""
    top, bottom, n_y = a.rows[0], a.rows[1], 0
    for x in range(top, bottom):
        n_y = max(n_y, a.spans[x + 1, 1] + len(right))
    low, high = _FAR, 0  # the train objects of side b
    for x in range(b.rows[0], b.rows[1]):
        if b.spans[x + 1, 1]:
            low, high = min(low, x + b.spans[x + 1, 0]), max(high, x + b.spans[x + 1, 1])
    if top == bottom or low >= high:
        return
    spread = np.zeros((bottom - top, n_y))
    line = np.zeros(high - low)
    backwards = np.zeros(high + _LANES)
    for x in range(top, bottom):
        for y in range(a.spans[x + 1, 0], a.spans[x + 1, 1]):
            _add_multiple(spread[x - top, y:], a.cells[_origin(a, x) + y], right)
    for total in range(top, bottom + len(wrong) - 1):
        first = n_train - total - high + 1  # the y that leaves side b its most train objects
        start, stop = max(first, 0), min(first + len(line), n_y)
        if start >= stop:
            continue
        line[:] = 0
        for x in range(max(top, total - len(wrong) + 1), min(bottom, total + 1)):
            _add_multiple(line[start - first :], wrong[total - x], spread[x - top, start:stop])
        for i in range(len(line)):
            backwards[high - 1 - i] = line[i]
        for x in range(b.rows[0], b.rows[1]):
            y, count = b.spans[x + 1, 0], b.spans[x + 1, 1] - b.spans[x + 1, 0]
            if count > 0:
                _add_products(sums, total + x, b.cells, _origin(b, x) + y, backwards, x + y, count)


@kernel
def walk_chain(
    steps: Steps,
    candidates: Integers,
    rows: Integers,
    wrong: Floats,
    right: Floats,
    n_train: int,
    law: Floats,
) -> float:
    """Add each candidate's chances to its row of the `law`, and give the weight that was dropped.

    `wrong` and `right` are the chances of the train counts of the objects that never change, from
    some least counts on. Those leave `n_train` places, and the columns count from them too.
    """
    n_ups = n_downs = 0
    for q in range(len(steps.ups)):
        n_ups, n_downs = n_ups + steps.ups[q], n_downs + steps.downs[q]
    before, after, lost = _new_cloud(steps, n_ups, n_downs), _new_cloud(steps, n_downs, n_ups), 0.0
    sums, whole = np.zeros(law.shape[1] * _LANES), int64(-1)
    for i, candidate in enumerate(candidates):
        lost += _walk(before, steps, candidate, whole, whole) + _walk(
            after, steps, candidate, -whole, whole
        )
        _join(before, after, wrong, right, n_train, sums)
        for at in range(len(sums)):
            law[rows[i], at // _LANES] += sums[at]
            sums[at] = 0
    return lost


@kernel
def walk_cycle(steps: Steps, candidates: Integers, rows: Integers, law: Floats) -> float:
    """As `walk_chain`. A negation's train errors depend on the candidate's, so each has a walk."""
    L, l, D = steps.n_objects, steps.train_size, len(steps.errors)
    cloud, lost = _new_cloud(steps, L, L), 0.0
    for i, candidate in enumerate(candidates):
        m, (lead, _) = steps.errors[candidate], _barrier(steps, candidate, (candidate + D // 2) % D)
        for s in range(max(0, m - L + l), min(m, l, (l - lead) // 2) + 1):
            weight = math.exp(log_binomial(m, s, l, L) + log_binomial(L - m, l - s, l, L))
            if weight > steps.negligible:
                weight = _walk(cloud, steps, candidate, int64(1), s)
                if cloud.spans[s + 1, 0] <= l - s < cloud.spans[s + 1, 1]:
                    law[rows[i], s] += cloud.cells[_origin(cloud, s) + l - s]
            lost += weight
    return lost

"""Deciding the classes of equal rows one by one, and dropping the columns that are out.

A column is out once it cannot catch up with some other. With `n` objects undecided and `r` train
places left, it gains most if the other's own errors go to train and its own errors to test.
"""

from typing import NamedTuple

import numpy as np

from dscomb.kernels.hashing import random_word
from dscomb.kernels.jit import Floats, Integers, Words, int64, kernel, lean
from dscomb.kernels.vectors import popcount

_OUT = 2**40  # the train errors of a column that is out


class Decision(NamedTuple):
    """How many objects of one class are in train. The learner picks the least unit * s + offset."""

    size: int
    wrong: Integers  # by column: 1 if it errs on the class
    later: Words  # by word and column: the errors on the objects that are undecided after the class
    n_later: Integers  # their number
    n_undecided: int
    unit: int
    offsets: Integers
    layers: Integers  # by column, the place of its error count among the distinct ones
    combinations: Floats


class Nodes(NamedTuple):
    """Node i has the live columns `columns[starts[i]:starts[i + 1]]`."""

    starts: Integers
    roots: Integers
    places: Integers  # left in train
    weights: Floats  # partitions of the objects so far
    columns: Integers
    train_errors: Integers


@lean
def _gain(own: int, other: int, n: int, r: int) -> int:
    """From the undecided errors of the column alone, and of the other alone."""
    return min(other, r) - max(0, own - n + r)


@lean
def _common(later: Words, a: np.uint64, b: np.uint64) -> int:
    total, word = popcount(later[0, a] & later[0, b]), 1
    while word < len(later):  # seldom, and so not worth the start of a vector loop
        total, word = total + popcount(later[word, a] & later[word, b]), word + 1
    return int64(total)


@kernel
def branch(decision: Decision, nodes: Nodes, chosen: Integers, out: Nodes, counts: Floats) -> int:
    """Write the children of the chosen nodes to `out`, and give their number.

    A child whose pick is known goes to `counts` instead, by root, layer and train errors.
    """
    size, wrong, later, n_later, n, unit, offsets, layers, combinations = decision
    n_nodes, end = 0, np.uint64(0)
    out.starts[0] = 0
    for node in chosen:
        first = np.uint64(nodes.starts[node])
        last = np.uint64(nodes.starts[node + 1])
        places = nodes.places[node]
        for taken in range(max(0, places - n), min(size, places) + 1):
            r, weight = places - taken, nodes.weights[node] * combinations[size, taken]
            share, least, best = r / max(n, 1), np.inf, first
            for i in range(first, last):  # the column that is best on average is the yardstick
                a = np.uint64(nodes.columns[i])
                s = nodes.train_errors[i] + taken * wrong[a]
                score = unit * (s + share * n_later[a]) + offsets[a]
                best, least = np.uint64(i) if score < least else best, min(score, least)
            b, start = np.uint64(nodes.columns[best]), end
            n_other = n_later[b]
            bar = unit * (nodes.train_errors[best] + taken * wrong[b]) + offsets[b]
            for i in range(first, last):
                a = np.uint64(nodes.columns[i])
                s = nodes.train_errors[i] + taken * wrong[a]
                out.columns[end], out.train_errors[end] = a, s
                common = _common(later, a, b)
                gain = _gain(n_later[a] - common, n_other - common, n, r)
                end += np.uint64(unit * (s - gain) + offsets[a] <= bar)
            if end - start > 1 and 0 < r < n:
                out.roots[n_nodes] = nodes.roots[node]
                out.places[n_nodes] = r
                out.weights[n_nodes] = weight
                n_nodes += 1
                out.starts[n_nodes] = end
                continue
            weight /= end - start  # only ties are left
            for i in range(start, end):
                a, s = np.uint64(out.columns[i]), out.train_errors[i]
                e, root, layer = n_later[a], np.uint64(nodes.roots[node]), np.uint64(layers[a])
                for x in range(max(0, r - n + e), min(e, r) + 1):
                    ways = combinations[e, np.uint64(x)] * combinations[n - e, np.uint64(r - x)]
                    counts[root, layer, np.uint64(s + x)] += weight * ways
            end = start
    return n_nodes


@kernel
def merge_states(
    decision: Decision,
    keys: Integers,
    counts: Floats,
    starts: Integers,
    most_taken: int,
    n: int,
    r: int,
) -> tuple[Integers, Floats]:
    """The states with `r` train places left after a class, from those before it.

    A key has, in equal fields, each column's train errors above the least of a live one, or all
    ones if it is out. `counts` are by state and that least number. The states from `starts[i]` on
    take `most_taken - i` objects of the class.
    """
    D, width = len(decision.wrong), counts.shape[1]
    bits = 63 // D
    out = (1 << bits) - 1
    limits, gaps = np.empty((D, D), np.int64), np.empty(D, np.int64)
    for a in range(D):
        for b in range(D):
            lead = (decision.offsets[b] - decision.offsets[a]) // decision.unit
            common = _common(decision.later, np.uint64(a), np.uint64(b))
            own, other = decision.n_later[a] - common, decision.n_later[b] - common
            limits[a, b] = _gain(own, other, n, r) + lead
    most, n_slots, n_found = starts[-1] - starts[0], 2, 0
    while n_slots < 2 * most:
        n_slots *= 2
    slots = np.full(n_slots, -1, np.int32)
    found = np.empty(most, np.int64)
    sums = np.empty((most, width))
    for group in range(len(starts) - 1):
        taken = most_taken - group
        ways = decision.combinations[decision.size, taken]
        for state in range(starts[group], starts[group + 1]):
            for a in range(D):
                gap = keys[state] >> a * bits & out
                gaps[a] = _OUT if gap == out else gap + taken * decision.wrong[a]
            least, key = _OUT, 0
            for a in range(D):
                is_out = False
                for b in range(D):
                    is_out |= gaps[a] - gaps[b] > limits[a, b]
                gaps[a] = _OUT if is_out else gaps[a]
                least = min(least, gaps[a])
            for a in range(D):
                key |= (out if gaps[a] == _OUT else gaps[a] - least) << a * bits
            slot = int64(random_word(np.uint64(key), np.uint64(0))) & n_slots - 1
            while slots[slot] >= 0 and found[slots[slot]] != key:
                slot = slot + 1 & n_slots - 1
            if slots[slot] < 0:
                slots[slot], found[n_found] = n_found, key
                sums[n_found] = 0
                n_found += 1
            source, target = counts[state], sums[slots[slot], least:]
            for s in range(len(target)):
                target[s] += ways * source[s]
    return found[:n_found], sums[:n_found]

"""The law of a picked rule's *gap*: its test rate of some kind of objects, less its train rate.

The kinds are its errors, the objects other than its covered positives, and its covered negatives.
Masses go into a table. A column is the mean train count, rounded down, less the real one, and a row
is the fraction that rounding took off.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dscomb.kernels.closed_links import COVERED, PINNED_INSIDE, PINNED_OUTSIDE
from dscomb.kernels.closed_sets import Counts, Sites, sweep, sweeping
from dscomb.kernels.hypergeometric import bulk, log_pinned_share
from dscomb.kernels.jit import Floats, int64, kernel, lean

ERRORS, POSITIVES, NEGATIVES = range(3)

# Which kinds count covered negatives, covered positives, uncovered negatives, uncovered positives.
_COUNTED = np.array([[1, 0, 0, 1], [1, 0, 1, 1], [1, 0, 0, 0]])
_ROUNDING = 1e-9  # of a rival's lead, in objects


class Split(NamedTuple):
    L: int
    l: int
    positives: int
    best_negatives: int  # covered by the rule with the fewest errors
    best_positives: int


@lean
def _place(split: Split, table: Floats, count: int) -> tuple[int, int]:
    """The row, and the column at no train objects. With too few rows, a gap is rounded up."""
    whole, rest = divmod(count * split.l, split.L)
    carry, row = divmod(-(-rest * len(table) // split.L), len(table))
    return row, whole + carry + table.shape[1] // 2


@lean
def _spread(size: int, own: int, theirs: int) -> float:
    """Four times a sub-Gaussian variance of the sum of +1 for each of `own` and -1 for each of
    `theirs` that a uniform subset takes. docs/rules.md has the proof.
    """
    if size < 2:
        return 0.0
    return (own + theirs - (own - theirs) ** 2 / size) * (size + math.log(size - 1)) / (size - 1)


@lean
def _chance(lead: float, spread: float) -> float:
    """At least that of making up a rival's expected lead."""
    return math.exp(-2 * (lead - _ROUNDING) ** 2 / spread) if lead > _ROUNDING else 1.0


@kernel
def layer_chances(sites: Sites, marks: Counts, chains: Counts, split: Split) -> Floats:
    """By errors: a cap on the chance that some such rule of the chains does as well in train as
    the best rule.
    """
    (members, ends), chances = sweeping(sites), np.zeros(split.L + 1)
    fewest = split.positives + split.best_negatives - split.best_positives
    for c in range(len(chains)):
        errors, distance = split.positives, split.best_negatives + split.best_positives
        for rule in range(sweep(sites, chains[c], members, ends)):
            for at in range(ends[rule], ends[rule + 1]):
                negatives, positives = sites.counts[members[at], 0], sites.counts[members[at], 1]
                errors += negatives - positives
                distance += (negatives + positives) * (1 - 2 * marks[members[at]])
            theirs = (distance - errors + fewest) // 2
            spread = _spread(split.L, distance - theirs, theirs)
            lead = (errors - fewest) * split.l / split.L
            chances[errors] += _chance(min(lead, 18 * math.sqrt(spread)), spread)  # no underflow
    return chances


@lean
def _sort_out(record: Counts, split: Split, kind: int, sums: Counts) -> None:
    """By whether the kind counts them: all objects, those pinned to train and to test, the free
    ones on which only this rule errs or only the best, and the pinned ones of the last sort.
    """
    for counted in range(2):
        for entry in range(6):
            sums[counted, entry] = 0
    for label in range(2):
        at = 2 * label
        size = record[COVERED + at] + record[COVERED + at + 1]
        for is_outside in range(2):
            pins = (PINNED_OUTSIDE if is_outside else PINNED_INSIDE) + at
            differing, pinned = int64(record[COVERED + at]), record[pins + is_outside]
            if is_outside:
                size = (split.positives if label else split.L - split.positives) - size
                best = split.best_positives if label else split.best_negatives
                differing = best - record[COVERED + at + 1]
            sort = 2 * is_outside + label
            counted, is_error = _COUNTED[kind, sort], _COUNTED[ERRORS, sort]
            sums[counted, 0] += size
            sums[counted, 1 + is_error] += record[pins] + record[pins + 1]
            sums[counted, 4 - is_error] += differing - pinned
            sums[counted, 5] += pinned * (1 - is_error)


@kernel
def add_terms(
    records: Counts, split: Split, kind: int, by_rival: bool, negligible: float, table: Floats
) -> float:
    """Add each rule's SC term, perhaps lowered by its chance against the best rule.

    The result caps the mass that was left out, which is a few times `negligible` for each rule.
    """
    L, l, sums, masses = split.L, split.l, np.empty((2, 6), np.int32), np.empty(split.l + 2)
    lost = 0.0
    for rule in range(len(records)):
        _sort_out(records[rule], split, kind, sums)
        q, r = int64(sums[0, 1] + sums[1, 1]), int64(sums[0, 2] + sums[1, 2])
        if q > l or r > L - l:
            continue
        weight = math.exp(log_pinned_share(float(L), float(l), float(q), float(r)))
        if weight <= negligible:
            lost += max(weight, 1e-300)
            continue
        free = int64(sums[1, 0] - sums[1, 1] - sums[1, 2])
        others = L - q - r - free
        low, high, rest = bulk(L - q - r, free, l - q, negligible / weight, masses)
        lost += weight * rest
        if by_rival:
            spread = _spread(free, int64(sums[1, 3]), int64(sums[1, 4]))
            spread += _spread(others, int64(sums[0, 3]), int64(sums[0, 4]))
            slope = (sums[1, 3] - sums[1, 4]) / max(free, 1)
            other_slope = (sums[0, 3] - sums[0, 4]) / max(others, 1)
            for s in range(low, high):
                lead = s * slope + (l - q - s) * other_slope - sums[0, 5] - sums[1, 5]
                masses[s] *= _chance(lead, spread)
        row, origin = _place(split, table, int64(sums[1, 0]))
        for s in range(low, high):
            column = origin - sums[1, 1] - s
            if column < table.shape[1]:
                table[row, max(column, 0)] += weight * masses[s]
            else:
                lost += weight * masses[s]
    return lost


@kernel
def add_picks(
    sites: Sites,
    chains: Counts,
    split: Split,
    trains: NDArray[np.int16],
    merits: Floats,
    tables: Floats,
) -> None:
    """Add the gaps of the rule with the highest merit, for each column of `trains`.

    That has a row for each object, with its step in the flattened `merits` where it is in train:
    1 for a negative, and a row's length for a positive. The two `tables` start with the positives'.
    """
    n_lanes, width, flat = trains.shape[1], merits.shape[1], merits.ravel()
    steps = np.zeros((len(sites.ranks), n_lanes), np.uint32)
    for site in range(len(steps)):
        for at in range(sites.starts[site], sites.starts[site + 1]):
            for lane in range(n_lanes):
                steps[site, lane] += trains[sites.objects[at], lane]
    (members, ends), places = sweeping(sites), np.empty(n_lanes, np.uint32)
    best, picks = np.zeros(n_lanes), np.zeros((3, n_lanes), np.int64)
    for c in range(len(chains)):
        negatives, positives = 0, 0
        for lane in range(n_lanes):
            places[lane] = 0
        for rule in range(sweep(sites, chains[c], members, ends)):
            before = positives
            for at in range(ends[rule], ends[rule + 1]):
                site = members[at]
                negatives += sites.counts[site, 0]
                positives += sites.counts[site, 1]
                for lane in range(n_lanes):
                    places[lane] += steps[site, lane]
            for lane in range(n_lanes if positives > before else 0):
                if flat[places[lane]] > best[lane]:
                    best[lane], picks[0, lane] = flat[places[lane]], places[lane]
                    picks[1, lane], picks[2, lane] = positives, negatives
    for lane in range(n_lanes):
        (p_train, n_train), p, n = divmod(picks[0, lane], width), picks[1, lane], picks[2, lane]
        for kind in (POSITIVES, NEGATIVES):
            count, s = (n, n_train) if kind == NEGATIVES else (split.L - p, split.l - p_train)
            table = tables[kind - POSITIVES]
            row, origin = _place(split, table, count)
            table[row, min(max(origin - s, 0), table.shape[1] - 1)] += 1 / n_lanes
